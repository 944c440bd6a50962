//! A keyspace's name, and whether this build can run on the migrations that it has had.

use tidings_schema::migrations::{self, Migration};

use super::DatabaseError::{self, Incompatible, Misconfigured};

pub struct Keyspace<'a> {
    pub name: &'a str,
    /// The name of its database in error messages.
    pub server: String,
}

/// A keyspace's latest migration. The default is that of an absent keyspace.
#[derive(Clone, Copy, Default)]
pub struct Applied {
    pub version: usize,
    /// A build can run on the keyspace if it knows at least this version.
    pub oldest_compatible: usize,
}

impl Keyspace<'_> {
    /// The database keeps the names that begin with `reserved` for itself.
    pub fn check_name(name: &str, reserved: &str) -> Result<(), DatabaseError> {
        let is_plain = name.len() <= 48
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
        if is_plain && !name.starts_with(reserved) {
            return Ok(());
        }
        Err(Misconfigured(format!(
            "--keyspace {name:?} is not allowed: use 1 to 48 of a-z, 0-9 and _, \
             starting with a letter and not with {reserved:?}"
        )))
    }

    pub fn pending(&self, applied: Applied) -> Result<&'static [Migration], DatabaseError> {
        match migrations::ALL.get(applied.version..) {
            Some(pending) => Ok(pending),
            None if applied.oldest_compatible <= migrations::ALL.len() => Ok(&[]),
            None => Err(self.too_new(applied)),
        }
    }

    pub fn check_not_newer(&self, applied: Applied) -> Result<(), DatabaseError> {
        if applied.version > migrations::ALL.len() { Err(self.too_new(applied)) } else { Ok(()) }
    }

    pub fn check_up_to_date(&self, applied: Applied) -> Result<(), DatabaseError> {
        let Some(next) = self.pending(applied)?.first() else { return Ok(()) };
        Err(Incompatible(format!(
            "the keyspace {} in {} lacks migration {}. Run `tidings migrate`, \
             or correct --keyspace",
            self.name, self.server, next.name
        )))
    }

    fn too_new(&self, applied: Applied) -> DatabaseError {
        Incompatible(format!(
            "a newer Tidings migrated the keyspace {} in {} to version {}, and this \
             one knows only {}. Upgrade it, or choose another --keyspace",
            self.name,
            self.server,
            applied.version,
            migrations::ALL.len()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_carry_a_statement() {
        let is_allowed = |name| Keyspace::check_name(name, "system").is_ok();
        let (longest, too_long) = ("a".repeat(48), "a".repeat(49));
        for name in ["tidings", "table", "a_1", &longest] {
            assert!(is_allowed(name), "{name}");
        }
        for name in ["", "A", "1a", "a\"", "a;b", "a.b", "é", "system_auth", &too_long] {
            assert!(!is_allowed(name), "{name}");
        }
    }
}
