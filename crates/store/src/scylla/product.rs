//! Which server answers, and whether it is recent enough.

use std::fmt;

use tidings_schema::migrations::Dialect;

#[derive(Clone, Debug)]
pub struct Product {
    pub dialect: Dialect,
    /// `None` if ScyllaDB hides it from a role with few permissions.
    pub version: Option<String>,
}

impl Product {
    pub fn is_too_old(&self) -> bool {
        let mut numbers = (self.version.iter())
            .flat_map(|version| version.split(|c: char| !c.is_ascii_digit()))
            .map_while(|number| number.parse::<u32>().ok());
        let Some(release) = numbers.next().zip(numbers.next()) else { return false };
        match (self.dialect, release) {
            (Dialect::Cassandra, _) => release < (4, 0),
            // Of the releases named by year, 2024.1 is the one made from 5.4.
            (Dialect::Scylla, (2000.., _)) => release < (2024, 1),
            (Dialect::Scylla, _) => release < (5, 4),
        }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.dialect {
            Dialect::Scylla => "ScyllaDB",
            Dialect::Cassandra => "Cassandra",
        })?;
        self.version.iter().try_for_each(|version| write!(f, " {}", version.escape_debug()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_before_cassandra_4_and_scylla_5_4_are_too_old() {
        for (dialect, old, recent) in [
            (Dialect::Cassandra, "3.11.17", "4.0-rc1"),
            (Dialect::Scylla, "5.2.19-0.20240602.b18d9e5d0d96", "5.4.0"),
            (Dialect::Scylla, "4.6.11", "6.0.1"),
            (Dialect::Scylla, "2023.1.9", "2026.2.4-0.20260801.abcdef"),
        ] {
            let is_too_old =
                |version: &str| Product { dialect, version: Some(version.into()) }.is_too_old();
            assert!(is_too_old(old) && !is_too_old(recent), "{old} {recent}");
        }
    }
}
