//! Whether a user may be connected.

use serde::{Deserialize, Serialize};
use tidings_protocol::{UserId, backend::Standing};

/// The end of a ban that has none.
pub const FOR_EVER: u64 = u64::MAX;

/// Times are Unix milliseconds, and zero for never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// A count, so that no clocks need agree on which connections a kick was meant for.
    pub kicks: u64,
    pub banned_until: u64,
    pub revoked_before: u64,
    pub erasing: bool,
    pub erased_at: u64,
}

/// What a connection showed when it was let in.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub issued_at: Option<u64>,
    /// `None` until the user's record has been read.
    pub kicks: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bar {
    Banned,
    Erasing,
    Revoked,
    Kicked,
}

impl Access {
    pub fn bars(&self, pass: Pass, now_ms: u64) -> Option<Bar> {
        let bars = [
            (now_ms < self.banned_until, Bar::Banned),
            (self.erasing, Bar::Erasing),
            (pass.issued_at.unwrap_or(0) < self.revoked_before, Bar::Revoked),
            (pass.kicks.is_some_and(|kicks| kicks < self.kicks), Bar::Kicked),
        ];
        bars.into_iter().find_map(|(holds, bar)| holds.then_some(bar))
    }

    pub fn to_wire(&self, user: UserId, now_ms: u64) -> Standing {
        let (banned, known) = (now_ms < self.banned_until, |time| (time > 0).then_some(time));
        Standing {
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
    fn each_bar_holds_up_to_its_bound() {
        let access = Access { kicks: 2, banned_until: 100, revoked_before: 50, ..Access::default() };
        let bar = |issued_at, kicks, now_ms| access.bars(Pass { issued_at, kicks }, now_ms);
        assert_eq!(bar(Some(50), Some(2), 100), None);
        assert_eq!(bar(Some(50), None, 100), None);
        assert_eq!(bar(Some(50), Some(2), 99), Some(Bar::Banned));
        assert_eq!(bar(Some(49), Some(2), 100), Some(Bar::Revoked));
        assert_eq!(bar(None, Some(2), 100), Some(Bar::Revoked));
        assert_eq!(bar(Some(50), Some(1), 100), Some(Bar::Kicked));
        assert_eq!(Access::default().bars(Pass { issued_at: None, kicks: Some(0) }, 0), None);
    }
}
