//! How many replicas a keyspace gets, and whether it has enough.

use tidings_protocol::admin::{Problem, Severity};

use super::ScyllaOptions;
use crate::DatabaseError;

/// The fewest replicas that keep a quorum when a node is lost.
const SAFE_REPLICAS: usize = 3;

/// Chooses a new keyspace's replication factor. Except on loopback, more nodes may be about to
/// join, so the current count says nothing about the size of the database.
pub fn choose(
    options: &ScyllaOptions,
    datacenter: &str,
    nodes: usize,
    is_on_loopback: bool,
) -> Result<usize, DatabaseError> {
    let has = format!("{} has {nodes} in {datacenter}", options.server());
    match options.replication {
        Some(asked) if asked <= nodes => Ok(asked),
        None if is_on_loopback || nodes >= SAFE_REPLICAS => Ok(nodes.min(SAFE_REPLICAS)),
        Some(asked) => Err(DatabaseError::Misconfigured(format!(
            "--replication {asked} needs as many nodes, and {has}. Add nodes, or lower it"
        ))),
        None => Err(DatabaseError::Misconfigured(format!(
            "a new keyspace gets {SAFE_REPLICAS} replicas, which need as many nodes, and {has}. Start again \
             when all have joined, or give --replication {nodes} if there will be no more"
        ))),
    }
}

/// Warns if the keyspace has fewer replicas than it should, and the data center has nodes for more.
pub fn shortfall(options: &ScyllaOptions, replicas: usize, nodes: usize) -> Option<Problem> {
    let wanted = options.replication.unwrap_or(0).max(SAFE_REPLICAS).min(nodes);
    (replicas < wanted).then(|| Problem {
        severity: Severity::Warning,
        nodes: Vec::new(),
        what: format!(
            "the keyspace {} has replication {replicas}, though the database has {nodes} nodes",
            options.keyspace
        ),
        remedy: format!(
            "Raise it to {wanted} by the steps under \"Adding replicas\" in docs/scylla.md. \
             ALTER KEYSPACE alone can make stored rows read as missing."
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asking(replication: Option<usize>) -> ScyllaOptions {
        ScyllaOptions { replication, ..ScyllaOptions::default() }
    }

    #[test]
    fn fewer_than_three_replicas_are_inferred_only_on_loopback() {
        let chosen = |asked, is_on_loopback| {
            [1, 2, 3, 5].map(|nodes| choose(&asking(asked), "dc", nodes, is_on_loopback).ok())
        };
        assert_eq!(chosen(None, true), [1, 2, 3, 3].map(Some));
        assert_eq!(chosen(None, false), [None, None, Some(3), Some(3)]);
        for is_on_loopback in [false, true] {
            assert_eq!(chosen(Some(1), is_on_loopback), [Some(1); 4]);
            assert_eq!(chosen(Some(5), is_on_loopback), [None, None, None, Some(5)]);
        }
        let refusal = choose(&asking(None), "dc", 1, false).unwrap_err().to_string();
        assert!(refusal.contains("--replication 1"), "{refusal}");
    }

    #[test]
    fn a_keyspace_is_short_of_replicas_only_if_there_are_nodes_for_more() {
        for (asked, replicas, nodes, is_short) in [
            (None, 1, 1, false),
            (None, 1, 2, true),
            (Some(1), 1, 3, true),
            (None, 2, 3, true),
            (None, 3, 9, false),
            (Some(5), 3, 9, true),
        ] {
            let problem = shortfall(&asking(asked), replicas, nodes);
            assert_eq!(problem.is_some(), is_short, "{asked:?} {replicas} {nodes}");
        }
    }
}
