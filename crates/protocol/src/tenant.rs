//! With `--tenant-claim`, a user's id is `TENANT/SUBJECT`.

use std::{fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Name, UserId,
    limits::{NAME_BYTES, TENANT_BYTES},
    names::parse_str,
};

/// Any text of 1 to 64 bytes without a `/`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Tenant(Name);

impl Tenant {
    /// The tenant of a user. It means something only on a server that has tenants.
    pub fn of(user: &str) -> Option<Self> {
        split(user)?.0.parse().ok()
    }

    pub fn has(&self, user: &str) -> bool {
        split(user).is_some_and(|(tenant, _)| tenant == &**self)
    }

    /// `None` if the subject is empty or too long.
    pub fn user(&self, subject: &str) -> Option<UserId> {
        let user = format!("{}/{subject}", &**self);
        split(&user).and_then(|_| user.parse().ok())
    }

    /// `TENANT/`, under which the tenant's own status is stored. No user has an empty subject.
    pub fn account(&self) -> Name {
        Name::unchecked(&format!("{}/", &**self))
    }

    /// Undoes [`Self::account`].
    pub fn of_account(name: &str) -> Option<Self> {
        name.strip_suffix('/')?.parse().ok()
    }

    pub fn name(&self) -> Name {
        self.0.clone()
    }
}

/// Splits a name that has the form `TENANT/SUBJECT`.
pub fn split(name: &str) -> Option<(&str, &str)> {
    name.split_once('/').filter(|(tenant, subject)| {
        (1..=TENANT_BYTES).contains(&tenant.len()) && (1..=NAME_BYTES).contains(&subject.len())
    })
}

impl FromStr for Tenant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !(1..=TENANT_BYTES).contains(&text.len()) || text.contains('/') {
            return Err(format!("a tenant has 1 to {TENANT_BYTES} bytes, and no `/`"));
        }
        text.parse().map(Self)
    }
}

impl Deref for Tenant {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Tenant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_str(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_has_only_the_users_under_its_whole_name() {
        let acme: Tenant = "acme".parse().unwrap();
        assert!(acme.has("acme/bob") && acme.has("acme/a/b") && acme.has("acme//"));
        for other in ["acme", "acme/", "acme2/bob", "acm/e/bob", "Acme/bob", "/acme/bob"] {
            assert!(!acme.has(other), "{other}");
        }
        assert_eq!(Tenant::of_account(&acme.account()), Some(acme));
        assert_eq!(Tenant::of_account("acme/bob/"), None);
    }

    #[test]
    fn the_subject_keeps_all_its_bytes() {
        let longest: Tenant = "t".repeat(64).parse().unwrap();
        assert_eq!(longest.user(&"s".repeat(128)).unwrap().len(), 193);
        assert!(longest.user(&"s".repeat(129)).is_none() && longest.user("").is_none());
        assert!("t".repeat(65).parse::<Tenant>().is_err());
    }
}
