//! A cluster whose nodes a test starts, stops and kills one by one.

mod direct;
mod load;
mod senders;
mod servers;

use std::{
    ops::{Index, IndexMut},
    path::PathBuf,
    process::Command,
    sync::{RwLock, RwLockReadGuard, RwLockWriteGuard},
};

pub use direct::{all_rows, dataset};
pub use load::{Load, SendInterval, lane_of};
pub use senders::Senders;
use serde_json::{Value, json};
pub use servers::Servers;

use crate::support::{
    Finished, Keyspace, LANES, Node, SEARCH_CACHE, Setup, Socket, eventually, run,
    wait_for_convergence,
};

pub const ALL_ROLES: &str = "";
pub const GATEWAY: &str = "--roles gateway";
pub const DELIVERY: &str = "--roles delivery";
pub const PRESENCE: &str = "--roles presence";
pub const OWNER: &str = "--roles delivery,presence";

static MACHINE: RwLock<()> = RwLock::new(());

/// For a test that asserts a time: no other test of this module runs until it is dropped.
pub fn alone() -> RwLockWriteGuard<'static, ()> {
    MACHINE.write().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// For every other test.
pub fn with_others() -> RwLockReadGuard<'static, ()> {
    MACHINE.read().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub fn unlimited() -> Setup {
    Setup::default().unlimited()
}

/// Indexing gives a node. Node 0 is called `n0`, and so on.
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// Applies from the next start.
    pub setup: Setup,
    pub keyspace: Keyspace,
}

impl Cluster {
    /// With no node yet.
    pub fn new(keyspace: Keyspace, setup: Setup) -> Self {
        let mut setup = setup.env("TIDINGS_LANES", &LANES.to_string());
        for (name, value) in keyspace.variables() {
            setup = setup.env(name, value);
        }
        Self { nodes: Vec::new(), setup, keyspace }
    }

    /// On the shared servers, with one node for each set of flags.
    pub fn start(setup: Setup, nodes: &[&str]) -> Self {
        Self::new(Keyspace::empty(), setup).with(nodes)
    }

    /// Starts the nodes together, and waits until they agree on the owners.
    pub fn with(mut self, nodes: &[&str]) -> Self {
        nodes.iter().for_each(|flags| _ = self.add(flags));
        self.wait_for_convergence();
        self
    }

    /// Starts a new node without waiting for it, and returns its index.
    pub fn add(&mut self, flags: &str) -> usize {
        self.nodes.push(Node::reserve());
        self.start_again(self.nodes.len() - 1, flags);
        self.nodes.len() - 1
    }

    /// Restarts a node without waiting for it.
    pub fn start_again(&mut self, node: usize, flags: &str) {
        let mut serve = self.setup.serve();
        serve.arg(format!("--node-name=n{node}")).args(flags.split_whitespace());
        serve.env(SEARCH_CACHE, self.search_cache(node));
        self.nodes[node].spawn(serve);
    }

    pub fn search_cache(&self, node: usize) -> PathBuf {
        self.keyspace.search_cache(node)
    }

    #[track_caller]
    pub fn wait_for_convergence(&mut self) {
        wait_for_convergence(&mut self.nodes);
    }

    /// The `lanes` or the `shards` of a node, as node 0 sees it.
    pub fn owned(&self, node: usize, what: &str) -> Vec<u64> {
        let health = self[0].health();
        let mut nodes = health["nodes"].as_array().unwrap().iter();
        let entry = nodes.find(|entry| entry["name"] == format!("n{node}"));
        entry.map_or(Vec::new(), |entry| serde_json::from_value(entry[what].clone()).unwrap())
    }

    /// The node that owns the most `lanes` or `shards`, apart from node 0.
    pub fn busiest(&self, what: &str) -> usize {
        let busiest = (1..self.nodes.len()).max_by_key(|node| self.owned(*node, what).len());
        busiest.filter(|node| !self.owned(*node, what).is_empty()).unwrap()
    }

    /// A graceful stop.
    pub fn stop(&mut self, node: usize) {
        self[node].process().signal("TERM");
        self[node].wait_for_exit();
    }

    /// The binary with the cluster's settings and these arguments, split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.setup.command();
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs an admin command against a node.
    pub fn cli(&self, node: usize, arguments: &str) -> Finished {
        run(self.command(arguments).arg(format!("--admin=http://{}", self[node].admin_address())))
    }
}

/// Waits until `/readyz` refuses with a problem that has these words.
#[track_caller]
pub fn until_unready(node: &Node, words: &str) {
    eventually(&format!("/readyz says {words:?}"), || {
        let answer = node.readiness();
        answer.status == 503 && answer.json()["problems"].to_string().contains(words)
    });
}

/// Watches the users, and returns how each is shown now.
#[track_caller]
pub fn states(watcher: &mut Socket, users: &[String]) -> Vec<Value> {
    let mut shown = watcher.ok("presence.watch", json!({"users": users}));
    shown["users"].as_array_mut().unwrap().iter_mut().map(|user| user["state"].take()).collect()
}

/// Returns once all the users show as online, with no update left to take.
#[track_caller]
pub fn watch_online(watcher: &mut Socket, users: &[String]) {
    eventually("all are online", || states(watcher, users).iter().all(|state| state == "online"));
    watcher.presence.clear();
}

impl Index<usize> for Cluster {
    type Output = Node;

    fn index(&self, node: usize) -> &Node {
        &self.nodes[node]
    }
}

impl IndexMut<usize> for Cluster {
    fn index_mut(&mut self, node: usize) -> &mut Node {
        &mut self.nodes[node]
    }
}
