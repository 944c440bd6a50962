//! The numbered CQL migrations in `cql/`, and the record of which data migrations are done.
//!
//! A released CQL file never changes: add the next one. The data migrations themselves, which
//! rewrite rows, are in the crate `tidings-migrations`.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Eq)]
pub struct Migration {
    pub version: u16,
    /// The file's name without `.cql`.
    pub name: &'static str,
    /// A build can run on a keyspace that has this migration if it knows at least this version.
    pub oldest_compatible: u16,
    cql: &'static str,
}

macro_rules! migrations {
    ($($version:literal $name:literal, oldest_compatible: $oldest:literal;)*) => {
        /// Oldest first.
        pub const ALL: &[Migration] = &[$(Migration {
            version: $version,
            name: $name,
            oldest_compatible: $oldest,
            cql: include_str!(concat!("../cql/", $name, ".cql")),
        }),*];
    };
}

// A migration that only adds to the schema keeps the `oldest_compatible` of the one before it, so
// that `tidings migrate` can run while nodes of the previous release serve. The first release
// refuses every later migration.
migrations! {
    1 "0001_tables", oldest_compatible: 1;
    2 "0002_tombstone_gc", oldest_compatible: 2;
    3 "0003_change_log", oldest_compatible: 2;
    4 "0004_large_groups", oldest_compatible: 2;
    5 "0005_list_index", oldest_compatible: 2;
    6 "0006_people_and_places", oldest_compatible: 2;
    7 "0007_threads_and_moderation", oldest_compatible: 2;
    8 "0008_files", oldest_compatible: 2;
    9 "0009_push", oldest_compatible: 2;
}

/// Whether these pending migrations lock out a build that can run on the keyspace without them.
pub fn lock_out_running_builds(pending: &[Migration]) -> bool {
    pending
        .first()
        .zip(pending.last())
        .is_some_and(|(next, last)| last.oldest_compatible >= next.version)
}

/// Which data migrations the data has had. The first release stored none, which the default describes.
///
/// Older builds read this record to learn whether they may run, so its fields never change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataVersion {
    /// How many steps are done.
    pub done: u16,
    /// A build can run on the data if it knows at least this many steps.
    pub oldest_compatible: u16,
    /// The next step's progress, once it has stored a batch.
    pub current: Option<StepProgress>,
    /// The first finished step that skipped damaged rows. A restore runs it again.
    pub first_incomplete: Option<u16>,
    /// The highest write timestamp used so far. A resumed run stays above it, whatever its clock says.
    pub stamp: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepProgress {
    /// Where the next batch starts, in the step's own encoding.
    pub position: Bytes,
    /// How many rows the step has read.
    pub read: u64,
    /// How many damaged rows, or ranges of rows, it has skipped.
    pub damaged: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Scylla,
    Cassandra,
}

impl Migration {
    /// A statement ends with the line that ends in `;`. `keyspace` is inserted as it is.
    pub fn statements(&self, keyspace: &str, dialect: Dialect) -> Vec<String> {
        let lines: Vec<_> = (self.cql.lines().map(str::trim))
            .map(|line| match line.strip_prefix("-- scylla: ") {
                Some(option) if dialect == Dialect::Scylla => option,
                _ => line,
            })
            .filter(|line| !line.is_empty() && !line.starts_with("--"))
            .collect();
        lines
            .split_inclusive(|line| line.ends_with(';'))
            .map(|lines| lines.join(" ").replace("{keyspace}", keyspace))
            .collect()
    }
}

/// The value of `{tombstone_gc}` in a CQL file. Either mode keeps a tombstone for ten days, to outlast late
/// writes. With several replicas it also waits for a repair, since one may have missed the deletion.
pub fn tombstone_gc(replicas: usize) -> &'static str {
    if replicas > 1 {
        "{'mode': 'repair', 'propagation_delay_in_seconds': '864000'}"
    } else {
        "{'mode': 'timeout'}"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        row::PartType,
        tables::{Buckets, Shape, Table},
    };

    fn statements(dialect: Dialect) -> Vec<String> {
        ALL.iter().flat_map(|migration| migration.statements("k", dialect)).collect()
    }

    /// The columns and key that the store's statements count on.
    fn definition(shape: &Shape) -> String {
        let cql_type = |r#type, id| match r#type {
            PartType::None => None,
            PartType::Number => Some("bigint"),
            PartType::Text => Some("text"),
            PartType::Id => Some(id),
        };
        let (owner, item) = (shape.owner.name, shape.item.name);
        let mut columns = format!("{owner} {}", cql_type(shape.owner.r#type, "uuid").unwrap());
        let mut key = owner.to_owned();
        if shape.buckets != Buckets::None {
            columns += ", bucket int";
            key = format!("({owner}, bucket)");
        }
        if let Some(r#type) = cql_type(shape.item.r#type, "blob") {
            columns += &format!(", {item} {type}");
            key += &format!(", {item}");
        }
        format!("k.{} ( {columns}, record blob, PRIMARY KEY ({key}) )", shape.name)
    }

    #[test]
    fn the_cql_creates_exactly_the_tables_and_describes_each() {
        let statements = statements(Dialect::Cassandra);
        let mut created: Vec<_> = (statements.iter())
            .filter_map(|statement| statement.strip_prefix("CREATE TABLE IF NOT EXISTS "))
            .map(|table| table.split(" WITH comment = '").next().unwrap())
            .collect();
        for expected in Table::ALL.iter().map(|table| definition(table.shape())) {
            let found = created.iter().position(|table| *table == expected);
            created.remove(found.unwrap_or_else(|| panic!("cql/ lacks {expected} WITH comment")));
        }
        assert!(created.is_empty(), "the catalog lacks {created:?}");
    }

    #[test]
    fn every_statement_is_whole_and_safe_to_repeat() {
        for statement in [Dialect::Scylla, Dialect::Cassandra].into_iter().flat_map(statements) {
            assert!(statement.ends_with(';'), "{statement}");
            assert!(
                statement.starts_with("ALTER TABLE k.") && statement.contains(" WITH ")
                    || statement.starts_with("CREATE TABLE IF NOT EXISTS k."),
                "{statement}"
            );
        }
    }

    #[test]
    fn only_scylla_is_told_when_to_collect_tombstones_and_of_every_table() {
        let all = statements(Dialect::Scylla);
        for table in Table::ALL {
            let name = format!(" k.{} ", table.shape().name);
            let cql: String = all.iter().filter(|one| one.contains(&name)).cloned().collect();
            let is_short_lived = cql.contains("gc_grace_seconds");
            let mode = if is_short_lived { "{'mode': 'timeout'}" } else { "{tombstone_gc}" };
            assert!(cql.contains(&format!("tombstone_gc = {mode}")), "{cql}");
        }
        assert!(!statements(Dialect::Cassandra).concat().contains("tombstone_gc"));
    }

    #[test]
    fn a_single_replica_never_gets_the_repair_mode_which_would_give_it_no_grace() {
        let is_repair = |replicas| tombstone_gc(replicas).contains("'repair'");
        assert_eq!([1, 2, 3].map(is_repair), [false, true, true]);
    }

    #[test]
    fn a_migration_never_readmits_a_build_that_an_earlier_one_locked_out() {
        assert!(ALL.is_sorted_by_key(|migration| migration.oldest_compatible));
        assert!(ALL.iter().all(|migration| migration.oldest_compatible <= migration.version));
    }

    #[test]
    fn every_file_is_listed_under_its_number() {
        for (migration, version) in ALL.iter().zip(1..) {
            assert_eq!(migration.version, version);
            assert!(migration.name.starts_with(&format!("{version:04}_")));
        }
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cql")).unwrap();
        assert_eq!(files.count(), ALL.len());
    }
}
