//! What is particular to PostgreSQL. Each test starts its own, with `deploy/postgres`.

mod failover;
mod moving;
mod starting;
mod storage;

use std::{fs, process::Command, thread};

use tempfile::TempDir;

use super::harness::{Cluster, Servers, unlimited};
use crate::support::{Database, Keyspace, Port, last_lines};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/postgres");

/// Stopped when dropped, so make it before the cluster that uses it.
struct Postgres {
    folder: TempDir,
    /// Of the primary, the replica and PgBouncer.
    ports: [Port; 3],
    exports: String,
    nats: Servers,
}

impl Postgres {
    /// With these options of `deploy/postgres start`.
    fn start(options: &str) -> Self {
        let (folder, ports) = (TempDir::new().unwrap(), Port::reserve_in_a_row());
        let nats = Servers::start("--only nats");
        let mut postgres = Self { folder, ports, exports: String::new(), nats };
        let port = postgres.ports[0].address.port();
        postgres.exports = postgres.run(&format!("start --port {port} {options}"));
        postgres
    }

    /// Runs a command of the script, such as `kill primary`.
    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        self.script(arguments.split_whitespace()).unwrap()
    }

    #[track_caller]
    fn sql(&self, node: &str, statement: &str) -> String {
        self.script(["sql", node, statement]).unwrap()
    }

    fn script<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String, String> {
        let mut command = Command::new(SCRIPT);
        let output = command.args(arguments).arg("--dir").arg(self.folder.path()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Changes a setting of the primary, and waits until it applies.
    fn set(&self, name: &str, value: &str) {
        self.sql("primary", &format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.sql("primary", "SELECT pg_reload_conf()");
        crate::support::eventually(name, || self.sql("primary", &format!("SHOW {name}")) == value);
    }

    /// A URL that lists these of `primary`, `replica` and `pgbouncer`.
    fn url(&self, nodes: &str) -> String {
        let names = ["primary", "replica", "pgbouncer"];
        let port = |node| &self.ports[names.iter().position(|name| *name == node).unwrap()];
        let hosts: Vec<_> = nodes.split(' ').map(|node| port(node).address.to_string()).collect();
        format!("postgres://tidings@{}/tidings", hosts.join(","))
    }

    /// With no node yet.
    fn cluster(&self, nodes: &str) -> Cluster {
        Cluster::new(self.keyspace(nodes), unlimited())
    }

    fn keyspace(&self, nodes: &str) -> Keyspace {
        Keyspace::on(self.nats.nats().into(), Database::Postgres(self.url(nodes)))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        for node in ["primary", "replica", "pgbouncer"].iter().filter(|_| thread::panicking()) {
            if let Ok(log) = fs::read_to_string(self.folder.path().join(node).join("log")) {
                eprintln!("--- {node} ---\n{}", last_lines(&log));
            }
        }
        assert!(self.script(["stop"]).is_ok() || thread::panicking(), "PostgreSQL did not stop");
    }
}
