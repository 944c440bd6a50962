//! Whether a user may be connected.

use serde::{Deserialize, Serialize};
use tidings_protocol::{UserId, backend::UserStatus};

/// The `banned_until` of a permanent ban.
pub const FOR_EVER: u64 = u64::MAX;

/// Times are Unix milliseconds, and zero for never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// Counts the changes, so that a delayed update cannot undo a later one.
    pub version: u64,
    /// Kicks are counted instead of timed, so that clocks need not agree on which connections to close.
    pub kicks: u64,
    pub banned_until: u64,
    pub revoked_before: u64,
    pub erasing: bool,
    pub erased_at: u64,
}

/// One connection's state for checking it against its user's [`Access`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AccessCheck {
    pub issued_at: Option<u64>,
    /// The `version` and `kicks` of the latest record that it was checked against.
    checked: Option<(u64, u64)>,
}

impl AccessCheck {
    pub fn new(issued_at: Option<u64>) -> Self {
        Self { issued_at, checked: None }
    }

    /// Returns why the connection must close, if it must. Kicks before its first check do not count.
    pub fn check(&mut self, access: &Access, now_ms: u64) -> Option<AccessDenial> {
        let (version, kicks) = self.checked.unwrap_or((access.version, access.kicks));
        if access.version < version {
            return None;
        }
        self.checked = Some((access.version, access.kicks));
        let denials = [
            (now_ms < access.banned_until, AccessDenial::Banned),
            (access.erasing, AccessDenial::Erasing),
            (self.issued_at.unwrap_or(0) < access.revoked_before, AccessDenial::Revoked),
            (kicks < access.kicks, AccessDenial::Kicked),
        ];
        denials.into_iter().find_map(|(holds, denial)| holds.then_some(denial))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessDenial {
    Banned,
    Erasing,
    Revoked,
    Kicked,
}

impl Access {
    /// Adds what the erasure of the user's tenant means for them.
    pub fn within(self, tenant: &Self) -> Self {
        Self {
            erasing: self.erasing || tenant.erasing,
            revoked_before: self.revoked_before.max(tenant.revoked_before),
            erased_at: self.erased_at.max(tenant.erased_at),
            ..self
        }
    }

    /// Whether no token lets the user in.
    pub fn shuts_out(&self, now_ms: u64) -> bool {
        AccessCheck::new(Some(u64::MAX)).check(self, now_ms).is_some()
    }

    pub fn to_wire(&self, user: UserId, now_ms: u64) -> UserStatus {
        let (banned, known) = (now_ms < self.banned_until, |time| (time > 0).then_some(time));
        UserStatus {
            user,
            banned,
            banned_until: Some(self.banned_until).filter(|until| banned && *until != FOR_EVER),
            revoked_before: known(self.revoked_before),
            erasing: self.erasing,
            erased_at: known(self.erased_at),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_denial_holds_up_to_its_bound() {
        let access =
            Access { kicks: 2, banned_until: 100, revoked_before: 50, ..Access::default() };
        let denial = |issued_at, now_ms| AccessCheck::new(issued_at).check(&access, now_ms);
        assert_eq!(denial(Some(50), 100), None);
        assert_eq!(denial(Some(50), 99), Some(AccessDenial::Banned));
        assert_eq!(denial(Some(49), 100), Some(AccessDenial::Revoked));
        assert_eq!(denial(None, 100), Some(AccessDenial::Revoked));
        assert_eq!(AccessCheck::new(None).check(&Access::default(), 0), None);
    }

    #[test]
    fn only_what_comes_after_a_connection_closes_it() {
        let after = |version, kicks, banned_until| Access {
            version,
            kicks,
            banned_until,
            ..Access::default()
        };
        let mut connection = AccessCheck::default();
        assert_eq!(connection.check(&after(3, 1, 0), 0), None);
        assert_eq!(connection.check(&after(2, 1, FOR_EVER), 0), None);
        assert_eq!(connection.check(&after(4, 2, 0), 0), Some(AccessDenial::Kicked));
    }

    #[test]
    fn a_ban_is_shown_and_shuts_out_until_it_ends_and_a_revocation_never_does() {
        let at = |banned_until, now_ms| {
            let access = Access { banned_until, revoked_before: 1, ..Access::default() };
            let shown = access.to_wire("a".parse().unwrap(), now_ms);
            assert_eq!((shown.revoked_before, shown.erased_at), (Some(1), None));
            (access.shuts_out(now_ms), shown.banned, shown.banned_until)
        };
        assert_eq!(at(100, 99), (true, true, Some(100)));
        assert_eq!(at(100, 100), (false, false, None));
        assert_eq!(at(FOR_EVER, 100), (true, true, None));
    }
}
