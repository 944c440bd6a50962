//! One data set goes from each of the three stores to each of the others.

use std::path::Path;

use serde_json::json;

use super::Postgres;
use crate::{
    cluster::harness::*,
    support::{Deployment, Keyspace, keys, numbered},
};

/// Restores the file, if there is one yet, adds a message for each peer, and backs up again.
fn visit(keyspace: Option<Keyspace>, file: &Path, visits: usize) {
    let mut server: Deployment = unlimited().start_on(1, keyspace);
    if visits > 0 {
        server.stop();
        let restored = server.on_data(&format!("restore --force {}", file.display()));
        assert_eq!(restored.code, Some(0), "{restored:?}");
        server.start_again();
    }
    let mut alice = server.login_with("alice", json!({"start": "now"}));
    for peer in (0..8).map(|number| format!("peer{number}")) {
        assert_eq!(alice.say(&peer, "m0")["seq"], 1);
        assert_eq!(alice.say(&peer, &format!("m{visits}"))["seq"], visits + 1);
        let mut reader = server.login(&peer);
        assert_eq!(keys(&reader.exactly(visits + 1)), numbered(0..visits + 1));
        assert_eq!(keys(&reader.history("alice")), numbered(0..visits + 1));
    }
    server.cli(&format!("backup --force --json {}", file.display())).json();
}

#[test]
#[ignore = "needs NATS and ScyllaDB, and starts PostgreSQL"]
fn backups_move_data_among_a_folder_postgres_and_scylla() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let file = postgres.folder.path().join("backup");
    let route = ["folder", "postgres", "scylla", "folder", "scylla", "postgres", "folder"];
    for (visits, store) in route.into_iter().enumerate() {
        let keyspace = match store {
            "postgres" => Some(postgres.keyspace("primary")),
            "scylla" => Some(Keyspace::empty()),
            _ => None,
        };
        visit(keyspace, &file, visits);
    }
}
