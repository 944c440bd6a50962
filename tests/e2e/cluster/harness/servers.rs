//! Servers of a test's own, which it may kill and pause.

use std::{collections::HashMap, fs, process::Command, thread};

use tempfile::TempDir;

use crate::support::{Database, Keyspace, Port, last_lines};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/servers");

/// Stopped when dropped, so make it before the cluster that uses it.
pub struct Servers {
    folder: TempDir,
    exports: HashMap<String, String>,
    ports: [Port; 5],
}

impl Servers {
    /// With these options of `deploy/servers start`.
    pub fn start(options: &str) -> Self {
        let (folder, ports) = (TempDir::new().unwrap(), Port::reserve_in_a_row());
        let mut servers = Self { folder, exports: HashMap::new(), ports };
        let [nats, _, _, cql, _] = servers.ports.each_ref().map(|port| port.address.port());
        let exports = servers.run(&format!("start --nats-port {nats} --cql-port {cql} {options}"));
        let pairs =
            exports.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
        servers.exports = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        servers
    }

    /// Runs a command of the script, such as `kill nats 1`, and returns what it printed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(SCRIPT);
        command.args(arguments.split_whitespace());
        command.arg("--dir").arg(self.folder.path());
        command
    }

    pub fn nats(&self) -> &str {
        &self.exports["TIDINGS_TEST_NATS"]
    }

    pub fn scylla(&self) -> &str {
        &self.exports["TIDINGS_TEST_SCYLLA"]
    }

    /// Changes a node's file of settings, for its next `revive`.
    pub fn reconfigure(&self, file: &str, from: &str, to: &str) {
        let file = self.folder.path().join(file);
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(from, to)).unwrap();
    }

    /// Returns a keyspace on these servers, or in the shared database if they have none.
    pub fn keyspace(&self) -> Keyspace {
        if let Some(scylla) = self.exports.get("TIDINGS_TEST_SCYLLA") {
            return Keyspace::on(self.nats().into(), Database::Scylla(scylla.clone()));
        }
        let mut keyspace = Keyspace::empty();
        keyspace.nats = self.nats().into();
        keyspace
    }

    /// The URLs of the NATS servers' monitoring ports.
    pub fn nats_monitors(&self) -> Vec<String> {
        let port = self.ports[2].address.port();
        let nodes = 1..=self.nats().split(',').count();
        nodes.map(|node| format!("http://127.0.0.{node}:{port}")).collect()
    }

    fn show_logs(&self) {
        let nodes = self.folder.path().read_dir().into_iter().flatten();
        for log in nodes.flatten().map(|node| node.path().join("log")) {
            if let Ok(text) = fs::read_to_string(&log) {
                eprintln!("--- {} ---\n{}", log.display(), last_lines(&text));
            }
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        if thread::panicking() {
            self.show_logs();
        }
        let is_stopped = self.command("stop").status().is_ok_and(|status| status.success());
        assert!(is_stopped || thread::panicking(), "the servers did not stop");
    }
}
