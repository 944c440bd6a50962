//! One Tidings service: a process on a data folder, or two nodes of a cluster.

use std::{
    env,
    net::SocketAddr,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Finished, Port, Process, Response, Socket, eventually, get, post,
    process::tidings_with_file_limit, run, tidings,
};

pub const JWT_SECRET: &str = "the-token-secret-of-the-black-box-tests";
pub const API_KEY: &str = "the-admin-api-key-of-the-black-box-tests";

/// How the servers are started.
#[derive(Clone)]
pub struct Setup {
    flags: Vec<String>,
    variables: Vec<(String, String)>,
    file_limit: Option<u64>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { flags: Vec::new(), variables: Vec::new(), file_limit: None }
            .env("TIDINGS_JWT_SECRET", JWT_SECRET)
            .env("TIDINGS_API_KEY", API_KEY)
    }
}

impl Setup {
    /// Adds flags of `tidings serve`, split at spaces.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split_whitespace().map(str::to_owned));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Quotas that no test reaches.
    pub fn unlimited(self) -> Self {
        let raise =
            |setup: Self, action| setup.flags(&format!("--quota {action}=1000000/s:1000000"));
        let setup = self.flags("--rate 1000000/s --burst 1000000");
        [
            "connect",
            "read",
            "presence",
            "update",
            "create",
            "membership",
            "react",
            "receipt",
            "typing",
        ]
        .into_iter()
        .fold(setup, raise)
    }

    /// Leaves the server to make its own keys.
    pub fn without_keys(mut self) -> Self {
        self.variables.retain(|(_, value)| value != JWT_SECRET && value != API_KEY);
        self
    }

    /// No file can grow past this size.
    pub fn file_limit(self, bytes: u64) -> Self {
        Self { file_limit: Some(bytes), ..self }
    }

    /// Returns once every node is ready.
    pub fn start(self) -> Deployment {
        let folder = TempDir::new().unwrap();
        let (count, backend) = match env::var("TIDINGS_TEST_MODE").as_deref() {
            Ok("cluster") => (2, cluster_flags()),
            Ok("embedded") | Err(_) => {
                (1, vec![format!("--data={}", folder.path().join("data").display())])
            }
            Ok(other) => panic!("TIDINGS_TEST_MODE is `embedded` or `cluster`, not {other:?}"),
        };
        let node = |_| Node { clients: Port::reserve(), admin: Port::reserve() };
        let mut deployment = Deployment {
            processes: Vec::new(),
            ended: Vec::new(),
            nodes: (0..count).map(node).collect(),
            turn: AtomicUsize::new(0),
            setup: self,
            backend,
            folder,
        };
        deployment.start_again();
        deployment
    }
}

fn cluster_flags() -> Vec<String> {
    let required = |name| env::var(name).unwrap_or_else(|_| panic!("a cluster run needs {name}"));
    vec![
        format!("--nats={}", required("TIDINGS_TEST_NATS")),
        format!("--scylla={}", required("TIDINGS_TEST_SCYLLA")),
        format!("--keyspace=test_{:016x}", rand::random::<u64>()),
    ]
}

struct Node {
    clients: Port,
    admin: Port,
}

/// Dropping it kills the servers, then removes their data.
pub struct Deployment {
    processes: Vec<Process>,
    /// Kept for their logs.
    ended: Vec<Process>,
    nodes: Vec<Node>,
    turn: AtomicUsize,
    /// Applies from the next start.
    pub setup: Setup,
    backend: Vec<String>,
    folder: TempDir,
}

impl Deployment {
    pub fn start() -> Self {
        Setup::default().start()
    }

    /// With these flags of `tidings serve`.
    pub fn with(flags: &str) -> Self {
        Setup::default().flags(flags).start()
    }

    /// With these flags, and quotas that no test reaches.
    pub fn unlimited(flags: &str) -> Self {
        Setup::default().unlimited().flags(flags).start()
    }

    /// After [`kill`](Self::kill) or [`stop`](Self::stop): the same ports and the same data.
    pub fn start_again(&mut self) {
        assert!(self.processes.is_empty(), "the servers are still running");
        self.processes =
            self.nodes.iter().map(|node| Process::spawn(&mut self.serve(node))).collect();
        for (process, node) in self.processes.iter_mut().zip(&self.nodes) {
            process.line_after("Admin:");
            eventually("the node is ready", || {
                get(node.admin.address, "/readyz", &[]).status == 200
            });
        }
    }

    fn serve(&self, node: &Node) -> Command {
        let mut command = self.setup.file_limit.map_or_else(tidings, tidings_with_file_limit);
        command.current_dir(self.folder.path()).envs(self.setup.variables.iter().cloned());
        command.arg("serve").args(&self.backend).args(&self.setup.flags);
        command.arg(format!("--listen={}", node.clients.address));
        command.arg(format!("--admin-listen={}", node.admin.address));
        command
    }

    /// `kill -9` for every node.
    pub fn kill(&mut self) {
        for process in &mut self.processes {
            assert!(process.is_running(), "a server ended by itself");
            process.kill();
        }
        self.ended.append(&mut self.processes);
    }

    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.start_again();
    }

    /// Sends every node a signal by name, and does not wait.
    pub fn signal(&mut self, name: &str) {
        self.processes.iter_mut().for_each(|process| process.signal(name));
    }

    /// Waits until every node has exited with success.
    pub fn wait_for_exit(&mut self) {
        for process in &mut self.processes {
            assert_eq!(process.wait().code, Some(0));
        }
        self.ended.append(&mut self.processes);
    }

    /// A graceful stop.
    pub fn stop(&mut self) {
        self.signal("TERM");
        self.wait_for_exit();
    }

    fn next_node(&self) -> &Node {
        &self.nodes[self.turn.fetch_add(1, Ordering::Relaxed) % self.nodes.len()]
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// A client listener. Successive calls go round the nodes.
    pub fn address(&self) -> SocketAddr {
        self.next_node().clients.address
    }

    pub fn url(&self) -> String {
        format!("ws://{}/v1/ws", self.address())
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.nodes[0].admin.address
    }

    /// The data folder. A cluster has none.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// A socket that has not said `hello`.
    pub fn socket(&self) -> Socket {
        Socket::open(self.address())
    }

    /// A socket that has said `hello` and is synced.
    #[track_caller]
    pub fn login(&self, user: &str) -> Socket {
        self.login_with(user, json!({}))
    }

    #[track_caller]
    pub fn login_with(&self, user: &str, hello_fields: Value) -> Socket {
        self.socket().login(user, hello_fields)
    }

    /// Calls `POST /v1/admin/NAME` with the API key.
    pub fn admin(&self, name: &str, body: Value) -> Response {
        let key = [("Authorization", &*format!("Bearer {API_KEY}"))];
        post(self.admin_address(), &format!("/v1/admin/{name}"), &key, &body.to_string())
    }

    /// A changed quota applies at once on one machine. A cluster has one second.
    pub fn let_quotas_spread(&self) {
        if self.node_count() > 1 {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
    }

    /// Runs an admin command, split at spaces, against this deployment.
    pub fn cli(&self, arguments: &str) -> Finished {
        let mut command = tidings();
        command.current_dir(self.folder.path()).envs(self.setup.variables.iter().cloned());
        command.args(arguments.split_whitespace());
        run(command.arg(format!("--admin=http://{}", self.admin_address())))
    }

    /// One series, labels included, summed over the nodes. Zero if nothing was counted yet.
    pub fn metric(&self, series: &str) -> u64 {
        let of_node = |node: &Node| {
            let page = get(node.admin.address, "/metrics", &[]);
            assert_eq!(page.status, 200);
            let value =
                page.text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
            value.map_or(0, |value| value.parse::<f64>().unwrap() as u64)
        };
        self.nodes.iter().map(of_node).sum()
    }

    /// Of the largest node.
    pub fn resident_bytes(&self) -> u64 {
        self.processes.iter().map(Process::resident_bytes).max().unwrap()
    }

    /// All that the servers have printed, over all their starts.
    pub fn output(&self) -> String {
        let all = self.ended.iter().chain(&self.processes);
        all.map(|process| process.stdout() + &process.stderr()).collect()
    }
}
