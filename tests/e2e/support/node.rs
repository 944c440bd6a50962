//! One `tidings serve` process, on ports that it keeps across restarts.

use std::{net::SocketAddr, process::Command};

use serde_json::{Value, json};

use super::{API_KEY, Port, Process, Response, Socket, eventually, get, post};

pub struct Node {
    clients: Port,
    admin: Port,
    /// One for each start, the latest last. The earlier ones are kept for their logs.
    runs: Vec<Process>,
    is_started: bool,
}

impl Node {
    pub fn reserve() -> Self {
        let (clients, admin) = (Port::reserve(), Port::reserve());
        Self { clients, admin, runs: Vec::new(), is_started: false }
    }

    /// Runs a `tidings serve` command on this node's ports, and does not wait.
    pub fn spawn(&mut self, mut serve: Command) {
        assert!(!self.is_started, "the server is still running");
        self.is_started = true;
        serve.arg(format!("--listen={}", self.clients.address));
        serve.arg(format!("--admin-listen={}", self.admin.address));
        self.runs.push(Process::spawn(&mut serve));
    }

    /// True until the test kills the node or waits for its exit, even if it ends by itself.
    pub fn is_started(&self) -> bool {
        self.is_started
    }

    pub fn process(&mut self) -> &mut Process {
        self.runs.last_mut().unwrap()
    }

    #[track_caller]
    pub fn wait_until_listening(&mut self) {
        self.process().line_after("Admin:");
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        self.wait_until_listening();
        eventually("the node is ready", || self.readiness().status == 200);
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        assert!(self.process().is_running(), "a server ended by itself");
        self.process().kill();
        self.is_started = false;
    }

    /// Waits until the node has exited with success.
    #[track_caller]
    pub fn wait_for_exit(&mut self) {
        assert_eq!(self.process().wait().code, Some(0));
        self.is_started = false;
    }

    pub fn address(&self) -> SocketAddr {
        self.clients.address
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.admin.address
    }

    pub fn readiness(&self) -> Response {
        get(self.admin.address, "/readyz", &[])
    }

    #[track_caller]
    pub fn login(&self, user: &str) -> Socket {
        self.login_with(user, json!({}))
    }

    #[track_caller]
    pub fn login_with(&self, user: &str, hello_fields: Value) -> Socket {
        Socket::open(self.address()).login(user, hello_fields)
    }

    /// Calls `POST /v1/admin/NAME` with the API key.
    pub fn admin(&self, name: &str, body: Value) -> Response {
        let key = [("Authorization", &*bearer())];
        post(self.admin.address, &format!("/v1/admin/{name}"), &key, &body.to_string())
    }

    /// Calls the backend API with the API key.
    pub fn api(&self, r#type: &str, body: &str) -> Response {
        post(self.admin.address, &format!("/v1/api/{type}"), &[("Authorization", &bearer())], body)
    }

    pub fn webhooks(&self) -> Value {
        get(self.admin.address, "/v1/admin/webhooks", &[("Authorization", &bearer())]).json()
    }

    pub fn health(&self) -> Value {
        get(self.admin.address, "/v1/admin/health", &[("Authorization", &bearer())]).json()
    }

    /// One series, labels included. Zero if nothing was counted yet.
    pub fn metric(&self, series: &str) -> u64 {
        let page = get(self.admin.address, "/metrics", &[]);
        assert_eq!(page.status, 200);
        let value = page.text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0, |value| value.parse::<f64>().unwrap() as u64)
    }

    pub fn resident_bytes(&self) -> u64 {
        self.runs.last().unwrap().resident_bytes()
    }

    /// All that the node has printed, over all its starts.
    pub fn output(&self) -> String {
        self.runs.iter().map(|process| process.stdout() + &process.stderr()).collect()
    }
}

/// Waits until the started nodes are ready, know just each other, and agree on the owners. Being
/// ready is not enough: a dead node keeps its shards for a few seconds.
#[track_caller]
pub fn wait_for_convergence(nodes: &mut [Node]) {
    let mut started: Vec<_> = nodes.iter_mut().filter(|node| node.is_started).collect();
    started.iter_mut().for_each(|node| node.wait_until_ready());
    eventually("the nodes agree", || {
        let views: Vec<_> = started.iter().map(|node| owners(&node.health())).collect();
        views.iter().all(|view| view.len() == started.len() && *view == views[0])
    });
}

fn owners(health: &Value) -> Vec<[Value; 3]> {
    let nodes = health["nodes"].as_array().unwrap().iter();
    nodes.map(|node| ["name", "lanes", "shards"].map(|field| node[field].clone())).collect()
}

fn bearer() -> String {
    format!("Bearer {API_KEY}")
}
