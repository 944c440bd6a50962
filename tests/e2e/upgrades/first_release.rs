//! The first release runs under load and is killed. This build then migrates what it left, is killed
//! partway through, and must still serve all of it.
//!
//! `TIDINGS_TEST_FIRST_RELEASE` is the path of a binary that was built from commit `aeb54ba`.

mod client;

use std::{
    collections::BTreeSet,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use client::{Chats, Client, contacts};
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_protocol::limits::CONTACTS_PER_USER;

use super::interrupt::{assert_resumed, kill_partway, migrate_to_the_end};
use crate::support::{
    Keyspace, LANES, Node, Receiver, Setup, eventually, run, variable, wait_for_convergence,
};

const FLAGS: &str =
    "--webhook-events message,message.edited,message.undelivered --undelivered-after 1s";
const CLIENTS: usize = 4;
/// The first release is killed after this many answers. By then more webhooks wait than its sender
/// holds in memory.
const ANSWERS: usize = 3000;
/// A member of the group who never connects, so every message to the group is undelivered.
const ABSENT: &str = "absent";
/// A contact of every collector, who is erased after the upgrade.
const ERASED: &str = "erased";

/// One node on a data folder, or two on a keyspace.
struct Site {
    nodes: Vec<Node>,
    setup: Setup,
    keyspace: Option<Keyspace>,
    folder: TempDir,
}

impl Site {
    fn on_data(&self, mut command: Command) -> Command {
        match &self.keyspace {
            Some(keyspace) => command.envs(keyspace.variables()).arg(format!("--lanes={LANES}")),
            None => command.arg("--data").arg(self.folder.path().join("data")),
        };
        command
    }

    fn start(&mut self, serve: fn(&Setup) -> Command) {
        for at in 0..self.nodes.len() {
            let command = self.on_data(serve(&self.setup));
            self.nodes[at].spawn(command);
        }
        wait_for_convergence(&mut self.nodes);
    }

    fn serve_on_any_port(&self) -> Command {
        let mut command = self.on_data(self.setup.serve());
        command.args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
        command
    }

    fn migrate(&self) -> Command {
        let mut command = self.setup.command();
        command.arg("migrate");
        self.on_data(command)
    }

    /// The users with full contact lists, which make the migration long enough to interrupt. A data
    /// folder needs more of them, since it is migrated faster.
    fn collectors(&self) -> impl Iterator<Item = String> {
        (0..if self.keyspace.is_some() { 4 } else { 12 }).map(|number| format!("collector{number}"))
    }

    fn node(&self, turn: usize) -> &Node {
        &self.nodes[turn % self.nodes.len()]
    }
}

fn serve_first_release(setup: &Setup) -> Command {
    let (serve, mut command) =
        (setup.serve(), Command::new(variable("TIDINGS_TEST_FIRST_RELEASE")));
    command.args(serve.get_args()).env_clear();
    command.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// Returns the clients, with all that they were told before the kill.
fn load_and_kill(site: &mut Site) -> Vec<Client> {
    for (turn, collector) in site.collectors().enumerate() {
        let others = (1..CONTACTS_PER_USER).map(|number| format!("known{number}"));
        let requests = others.chain([ERASED.to_owned()]).map(|user| json!({"user": user}));
        site.node(turn).login(&collector).all_ok("contact.add", requests);
    }
    let users: Vec<_> = (0..CLIENTS).map(|number| format!("user{number}")).collect();
    let mut sockets: Vec<_> = (0..CLIENTS).map(|at| site.node(at).login(&users[at])).collect();
    let members = [&users[1..], &[ABSENT.to_owned()]].concat();
    let chats = Chats {
        group: sockets[0].ok("group.create", json!({"members": members}))["conversation"].take(),
        channel: sockets[0].ok("channel.create", json!({"title": "News"}))["conversation"].take(),
    };
    for follower in &mut sockets[1..] {
        follower.ok("channel.follow", json!({"conversation": chats.channel}));
    }

    let client = |at: usize| Client::new(&users[at], &users[at ^ 1], &chats, at == 0);
    let (mut clients, answers) = (Vec::from_iter((0..CLIENTS).map(client)), AtomicUsize::new(0));
    site.nodes = thread::scope(|scope| {
        // The nodes are owned here, so that a failure kills them and the clients end too.
        let mut nodes = std::mem::take(&mut site.nodes);
        for (client, socket) in clients.iter_mut().zip(sockets) {
            scope.spawn(|| client.work_until_cut_off(socket, &answers));
        }
        wait_for_zero("answers", || ANSWERS.saturating_sub(answers.load(Ordering::Relaxed)) as u64);
        nodes.iter_mut().for_each(Node::kill);
        nodes
    });
    clients
}

/// Waits for as long as the count keeps changing.
#[track_caller]
fn wait_for_zero(what: &str, count: impl Fn() -> u64) {
    let mut left = count();
    while left > 0 {
        let before = left;
        eventually(&format!("the {before} missing {what} come"), || {
            left = count();
            left != before
        });
    }
}

/// Returns how many contacts the migration read.
fn migrate_in_two_runs(site: &mut Site) -> usize {
    if site.keyspace.is_none() {
        let killed_after = kill_partway(&mut site.serve_on_any_port());
        site.start(Setup::serve);
        return assert_resumed(&site.nodes[0].output(), killed_after);
    }
    run(&mut site.serve_on_any_port()).assert_failed(1, "Run `tidings migrate`");
    let killed_after = kill_partway(&mut site.migrate());
    run(&mut site.serve_on_any_port()).assert_failed(1, "Run `tidings migrate`");
    let resumed = migrate_to_the_end(&mut site.migrate());
    site.start(Setup::serve);
    assert_resumed(&resumed, killed_after)
}

fn check_webhooks(site: &Site, receiver: &Receiver, clients: &[Client], messages: &[Value]) {
    let waiting = || {
        let queues = site.node(0).webhooks();
        assert_eq!(queues["dropped"], 0);
        queues["backlog"].as_u64().unwrap() + queues["unchecked"].as_u64().unwrap()
    };
    wait_for_zero("webhooks", waiting);
    let place = |message: &Value| (message["conversation"].to_string(), message["seq"].as_u64());
    let assert_taken = |r#type: &str, taken: BTreeSet<_>, expected: Vec<&Value>| {
        let missing = expected.iter().filter(|message| !taken.contains(&place(message))).count();
        assert!(missing == 0 && !expected.is_empty(), "{missing} of {} {type}", expected.len());
        println!("All {} {type} webhooks arrived.", expected.len());
    };
    let taken = |r#type| receiver.taken(r#type).iter().map(place).collect();
    assert_taken("message", taken("message"), messages.iter().collect());
    let edited = clients.iter().flat_map(Client::edited_messages);
    assert_taken("message.edited", taken("message.edited"), edited.collect());

    let undelivered = receiver.taken("message.undelivered");
    let to_absent = undelivered.iter().filter(|webhook| webhook["user"] == ABSENT);
    let in_group = messages.iter().filter(|one| one["conversation"] == clients[0].chats.group);
    let to_absent = to_absent.map(|webhook| place(&webhook["message"])).collect();
    assert_taken("message.undelivered", to_absent, in_group.collect());
}

fn check_trace(site: &Site, message: &Value) {
    let mut trace = site.setup.command();
    trace.args(["trace", message["id"].as_str().unwrap(), "--json"]);
    let found = run(trace.arg(format!("--admin=http://{}", site.node(0).admin_address()))).json();
    assert_eq!(found["state"], if message["body"].is_number() { "stored" } else { "edited" });
    for field in ["conversation", "seq", "from"] {
        assert_eq!(found[field], message[field]);
    }
}

fn check_erasure(site: &Site) {
    let api = |r#type| site.node(0).api(r#type, &json!({"user": ERASED}).to_string());
    assert_eq!(api("user.erase").status, 200);
    eventually("the user is erased", || api("user.get").json()["erasing"] == false);
    for collector in site.collectors() {
        let left = contacts(site.node(0), &collector);
        assert!(left.len() == CONTACTS_PER_USER - 1 && !left.contains(ERASED), "{collector}");
    }
}

fn upgrade(keyspace: Option<Keyspace>) {
    let receiver = Receiver::start();
    receiver.answer_all(500);
    let nodes = (0..if keyspace.is_some() { 2 } else { 1 }).map(|_| Node::reserve()).collect();
    let (setup, folder) = (receiver.for_webhooks(FLAGS), TempDir::new().unwrap());
    let mut site = Site { nodes, setup, keyspace, folder };
    site.start(serve_first_release);
    if site.keyspace.is_some() {
        run(&mut site.migrate()).assert_failed(1, "stop them all first");
    }
    let clients = load_and_kill(&mut site);
    assert!(!receiver.calls().is_empty(), "the first release tried no webhook");
    receiver.answer_all(204);

    let migrated_contacts = migrate_in_two_runs(&mut site);

    let mut messages = Vec::new();
    for (turn, client) in clients.iter().enumerate() {
        messages.extend(client.check(site.node(turn)));
    }
    check_webhooks(&site, &receiver, &clients, &messages);
    [&messages[0], &messages[messages.len() - 1]].iter().for_each(|one| check_trace(&site, one));
    // A contact that reached the tables from a journal only after the migration would be uncounted.
    let owners = site.collectors().chain(clients.iter().map(|client| client.user.clone()));
    let listed: usize = owners.map(|owner| contacts(site.node(0), &owner).len()).sum();
    assert_eq!(migrated_contacts, listed);
    check_erasure(&site);
}

#[test]
#[ignore = "needs TIDINGS_TEST_FIRST_RELEASE"]
fn a_data_folder_left_by_kill_9_is_whole_after_an_interrupted_migration() {
    upgrade(None);
}

#[test]
#[ignore = "needs TIDINGS_TEST_FIRST_RELEASE, NATS and a database"]
fn a_keyspace_left_by_kill_9_is_whole_after_an_interrupted_migration() {
    upgrade(Some(Keyspace::unused()));
}
