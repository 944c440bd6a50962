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
    Finished, Keyspace, Node, Response, SEARCH_CACHE, Socket,
    process::{isolated, tidings_with_limit},
    run, tidings, wait_for_convergence,
};

pub const JWT_SECRET: &str = "the-token-secret-of-the-black-box-tests";
pub const API_KEY: &str = "the-admin-api-key-of-the-black-box-tests";
/// Enough lanes for conversations to differ in lane and in owner. Each further lane slows the
/// start.
pub const LANES: usize = 4;

/// The quotas that the first release lacks, with limits that no test reaches.
const LATER_QUOTAS: [(&str, &str); 5] = [
    ("storage", "1TiB/s:4000MiB"),
    ("reach", "1000000/s:1000000"),
    ("append", "1000000/s:1000000"),
    ("signal", "1000000/s:1000000"),
    ("report", "1000000/s:1000000"),
];

/// How the servers are started.
#[derive(Clone)]
pub struct Setup {
    flags: Vec<String>,
    variables: Vec<(String, String)>,
    ulimit: Option<String>,
    binary: Option<String>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { flags: Vec::new(), variables: Vec::new(), ulimit: None, binary: None }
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
        let requests = "connect read presence update create membership react receipt typing";
        let raise =
            |setup: Self, action| setup.flags(&format!("--quota {action}=1000000/s:1000000"));
        let later = LATER_QUOTAS.map(|(name, limit)| format!("--quota={name}={limit}")).join(" ");
        requests
            .split(' ')
            .fold(self.flags("--rate 1000000/s --burst 1000000").flags(&later), raise)
    }

    /// Runs the first release, which has fewer quotas.
    pub fn first_release(mut self) -> Self {
        let later = LATER_QUOTAS.map(|(name, _)| format!("--quota={name}="));
        self.flags.retain(|flag| !later.iter().any(|quota| flag.starts_with(quota)));
        self.binary(&super::variable("TIDINGS_TEST_FIRST_RELEASE"))
    }

    /// A cluster keeps its files in S3. One process does if `TIDINGS_TEST_FILES` is `s3`.
    pub fn with_files(self) -> Self {
        let is = |name, value: &str| env::var(name).is_ok_and(|given| given == value);
        if is("TIDINGS_TEST_MODE", "cluster") || is("TIDINGS_TEST_FILES", "s3") {
            self.with_bucket()
        } else {
            self
        }
    }

    /// Keeps files under a new prefix of the test server's bucket.
    pub fn with_bucket(self) -> Self {
        self.env("TIDINGS_S3_URL", &format!("s3://tidings/{:016x}", rand::random::<u64>()))
            .env("TIDINGS_S3_ENDPOINT", &super::variable("TIDINGS_TEST_S3"))
            .env("TIDINGS_S3_ACCESS_KEY_ID", "tidings")
            .env("TIDINGS_S3_SECRET_ACCESS_KEY", "tidings-secret")
    }

    /// The last value of an environment variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Leaves the server to make its own keys.
    pub fn without_keys(self) -> Self {
        self.without("TIDINGS_JWT_SECRET").without("TIDINGS_API_KEY")
    }

    /// Removes an environment variable.
    pub fn without(mut self, variable: &str) -> Self {
        self.variables.retain(|(name, _)| name != variable);
        self
    }

    /// No file can grow past this size.
    pub fn file_limit(self, bytes: u64) -> Self {
        Self { ulimit: Some(format!("-f {}", bytes / 512)), ..self }
    }

    pub fn open_file_limit(self, files: u64) -> Self {
        Self { ulimit: Some(format!("-n {files}")), ..self }
    }

    /// Runs this program instead of the binary under test.
    pub fn binary(self, path: &str) -> Self {
        Self { binary: Some(path.to_owned()), ..self }
    }

    /// The binary with these variables.
    pub fn command(&self) -> Command {
        let mut command = match &self.binary {
            Some(path) => isolated(path),
            None => self.ulimit.as_deref().map_or_else(tidings, tidings_with_limit),
        };
        command.envs(self.variables.iter().cloned());
        command
    }

    /// `tidings serve` with these variables and flags.
    pub fn serve(&self) -> Command {
        let mut command = self.command();
        command.arg("serve").args(&self.flags);
        command
    }

    /// Returns once every node is ready.
    pub fn start(self) -> Deployment {
        match env::var("TIDINGS_TEST_MODE").as_deref() {
            Ok("cluster") => self.start_cluster(),
            Ok("embedded") | Err(_) => self.start_on(1, None),
            Ok(other) => panic!("TIDINGS_TEST_MODE is `embedded` or `cluster`, not {other:?}"),
        }
    }

    pub fn start_cluster(self) -> Deployment {
        self.start_on(2, Some(Keyspace::empty()))
    }

    /// On a keyspace, or else on a new data folder.
    pub fn start_on(self, count: usize, keyspace: Option<Keyspace>) -> Deployment {
        let mut deployment = Deployment {
            nodes: (0..count).map(|_| Node::reserve()).collect(),
            next_node_index: AtomicUsize::new(0),
            setup: self,
            keyspace,
            folder: TempDir::new().unwrap(),
        };
        deployment.start_again();
        deployment
    }
}

/// Dropping it kills the servers, then removes their data.
pub struct Deployment {
    nodes: Vec<Node>,
    next_node_index: AtomicUsize,
    /// Applies from the next start.
    pub setup: Setup,
    keyspace: Option<Keyspace>,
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

    /// Starts the nodes after [`kill`](Self::kill) or [`stop`](Self::stop), with the same ports and
    /// data.
    pub fn start_again(&mut self) {
        for at in 0..self.nodes.len() {
            let mut serve = self.serve();
            serve.envs(self.keyspace.iter().map(|it| (SEARCH_CACHE, it.search_cache(at))));
            self.nodes[at].spawn(serve);
        }
        match self.nodes.as_mut_slice() {
            [only] => only.wait_until_ready(),
            several => wait_for_convergence(several),
        }
    }

    /// `tidings serve` on this deployment's data, with no ports chosen.
    pub fn serve(&self) -> Command {
        let mut serve = self.setup.serve();
        serve.current_dir(self.folder.path());
        match &self.keyspace {
            Some(keyspace) => serve.envs(keyspace.variables()).arg(format!("--lanes={LANES}")),
            None => serve.arg("--data").arg(self.data()),
        };
        serve
    }

    /// `kill -9` for every node.
    pub fn kill(&mut self) {
        self.nodes.iter_mut().for_each(Node::kill);
    }

    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.start_again();
    }

    /// Sends every node a signal by name, and does not wait.
    pub fn signal(&mut self, name: &str) {
        self.nodes.iter_mut().for_each(|node| node.process().signal(name));
    }

    /// Waits until every node has exited with success.
    pub fn wait_for_exit(&mut self) {
        self.nodes.iter_mut().for_each(Node::wait_for_exit);
    }

    /// A graceful stop.
    pub fn stop(&mut self) {
        self.signal("TERM");
        self.wait_for_exit();
    }

    /// Stops the server and asserts that `tidings check` finds no damage. It does nothing in a
    /// cluster, which has no folder to check.
    #[track_caller]
    pub fn stop_and_check(&mut self) {
        if self.keyspace.is_none() {
            self.stop();
            let checked = self.on_data("check");
            assert_eq!(checked.code, Some(0), "{checked:?}");
        }
    }

    pub fn node(&self, turn: usize) -> &Node {
        &self.nodes[turn % self.nodes.len()]
    }

    fn next_node(&self) -> &Node {
        self.node(self.next_node_index.fetch_add(1, Ordering::Relaxed))
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// A client listener. Successive calls go round the nodes.
    pub fn address(&self) -> SocketAddr {
        self.next_node().address()
    }

    pub fn url(&self) -> String {
        format!("ws://{}/v1/ws", self.address())
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.nodes[0].admin_address()
    }

    /// The data folder. A cluster has none.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The folder that holds the whole search index.
    pub fn search_cache(&self) -> PathBuf {
        self.keyspace.as_ref().map_or(self.data().join("search"), Keyspace::search_caches)
    }

    pub fn keyspace(&self) -> &Keyspace {
        self.keyspace.as_ref().unwrap()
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
        self.nodes[0].admin(name, body)
    }

    /// Calls the backend API. Successive calls go round the nodes.
    pub fn call(&self, r#type: &str, body: impl ToString) -> Response {
        self.next_node().api(r#type, &body.to_string())
    }

    /// A call of the backend API that must succeed.
    #[track_caller]
    pub fn api(&self, r#type: &str, body: Value) -> Value {
        let response = self.call(r#type, body);
        assert_eq!(response.status, 200, "{type}: {response:?}");
        response.json()
    }

    /// What an operator sees of the webhooks.
    pub fn webhooks(&self) -> Value {
        self.next_node().webhooks()
    }

    /// Waits until a changed quota applies: at once on one machine, and within a second in a
    /// cluster.
    pub fn wait_for_quota_propagation(&self) {
        if self.node_count() > 1 {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
    }

    /// An admin command, split at spaces, for this deployment.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.setup.command();
        command.current_dir(self.folder.path()).args(arguments.split_whitespace());
        command.arg(format!("--admin=http://{}", self.nodes[0].admin_address()));
        command
    }

    pub fn cli(&self, arguments: &str) -> Finished {
        run(&mut self.command(arguments))
    }

    /// Runs a command that works on the data itself, in the folder that [`cli`](Self::cli) runs in.
    pub fn on_data(&self, arguments: &str) -> Finished {
        run(&mut self.command_on_data(arguments))
    }

    pub fn command_on_data(&self, arguments: &str) -> Command {
        let mut command = self.setup.command();
        command.current_dir(self.folder.path()).args(arguments.split_whitespace());
        match &self.keyspace {
            Some(keyspace) => {
                command.envs(keyspace.variables()).env("TIDINGS_LANES", LANES.to_string())
            }
            None => command.arg("--data").arg(self.data()),
        };
        command
    }

    /// A file in the folder that commands run in.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// One series, labels included, summed over the nodes. Zero if nothing was counted yet.
    pub fn metric(&self, series: &str) -> u64 {
        self.nodes.iter().map(|node| node.metric(series)).sum()
    }

    /// The resident memory of the largest node.
    pub fn resident_bytes(&self) -> u64 {
        self.nodes.iter().map(Node::resident_bytes).max().unwrap()
    }

    /// All that the servers have printed, over all their starts.
    pub fn output(&self) -> String {
        self.nodes.iter().map(Node::output).collect()
    }
}
