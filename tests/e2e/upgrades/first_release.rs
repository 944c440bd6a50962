//! The first release runs under load and is killed. This build then migrates what it left, is killed
//! partway through, and must still serve all of it.
//!
//! `TIDINGS_TEST_FIRST_RELEASE` is the path of a binary that was built from commit `aeb54ba`.

mod client;
mod rosters;

use std::{
    collections::BTreeSet,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use client::{Chats, Client, contacts};
use serde_json::{Value, json};
use tidings_protocol::limits::CONTACTS_PER_USER;

use super::interrupt::{assert_resumed, kill_partway, migrate_to_the_end};
use crate::support::{Deployment, Keyspace, Receiver, eventually, run};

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

fn is_cluster(server: &Deployment) -> bool {
    server.node_count() > 1
}

fn serve_on_any_port(server: &Deployment) -> Command {
    let mut command = server.serve();
    command.args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    command
}

/// The users with full contact lists, which make the migration long enough to interrupt. A data
/// folder needs more of them, since it is migrated faster.
fn collectors(server: &Deployment) -> impl Iterator<Item = String> {
    (0..if is_cluster(server) { 4 } else { 12 }).map(|number| format!("collector{number}"))
}

/// Returns the clients, with all that they were told before the kill.
fn load_and_kill(server: &mut Deployment) -> Vec<Client> {
    for (turn, collector) in collectors(server).enumerate() {
        let others = (1..CONTACTS_PER_USER).map(|number| format!("known{number}"));
        let requests = others.chain([ERASED.to_owned()]).map(|user| json!({"user": user}));
        server.node(turn).login(&collector).all_ok("contact.add", requests);
    }
    let users: Vec<_> = (0..CLIENTS).map(|number| format!("user{number}")).collect();
    let mut sockets: Vec<_> = (0..CLIENTS).map(|at| server.node(at).login(&users[at])).collect();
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
    thread::scope(|scope| {
        for (client, socket) in clients.iter_mut().zip(sockets) {
            scope.spawn(|| client.work_until_cut_off(socket, &answers));
        }
        let missing = || ANSWERS.saturating_sub(answers.load(Ordering::Relaxed)) as u64;
        let waited = scope.spawn(move || wait_for_zero("answers", missing)).join();
        // Also after a failure, or the clients would never end.
        server.kill();
        waited.unwrap();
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
fn migrate_in_two_runs(server: &mut Deployment) -> usize {
    if !is_cluster(server) {
        let killed_after = kill_partway(&mut serve_on_any_port(server));
        server.start_again();
        return assert_resumed(&server.output(), killed_after);
    }
    // A restore that is declined must leave the tables as the first release knows them.
    server.on_data("restore early.backup").assert_failed(2, "--force");
    let refusal = run(&mut serve_on_any_port(server));
    refusal.assert_failed(1, "Run `tidings migrate`");
    assert!(!refusal.stderr.contains("data migration"), "{refusal:?}");
    let killed_after = kill_partway(&mut server.command_on_data("migrate"));
    run(&mut serve_on_any_port(server)).assert_failed(1, "Run `tidings migrate`");
    let resumed = migrate_to_the_end(&mut server.command_on_data("migrate"));
    server.start_again();
    assert_resumed(&resumed, killed_after)
}

fn check_webhooks(
    server: &Deployment,
    receiver: &Receiver,
    clients: &[Client],
    messages: &[Value],
) {
    let waiting = || {
        let queues = server.node(0).webhooks();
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

fn check_trace(server: &Deployment, message: &Value) {
    let found = server.cli(&format!("trace {} --json", message["id"].as_str().unwrap())).json();
    assert_eq!(found["state"], if message["body"].is_number() { "stored" } else { "edited" });
    for field in ["conversation", "seq", "from"] {
        assert_eq!(found[field], message[field]);
    }
}

fn check_erasure(server: &Deployment) {
    let api = |r#type| server.node(0).api(r#type, &json!({"user": ERASED}).to_string());
    assert_eq!(api("user.erase").status, 200);
    eventually("the user is erased", || api("user.get").json()["erasing"] == false);
    for collector in collectors(server) {
        let left = contacts(server.node(0), &collector);
        assert!(left.len() == CONTACTS_PER_USER - 1 && !left.contains(ERASED), "{collector}");
    }
}

fn upgrade(keyspace: Option<Keyspace>) {
    let receiver = Receiver::start();
    receiver.answer_all(500);
    let setup = receiver.for_webhooks(FLAGS);
    let first_release = setup.clone().first_release();
    let mut server = first_release.start_on(if keyspace.is_some() { 2 } else { 1 }, keyspace);
    server.setup = setup;
    if is_cluster(&server) {
        run(&mut server.command_on_data("migrate")).assert_failed(1, "stop them all first");
        server.cli("backup early.backup --json").json();
    }
    let clients = load_and_kill(&mut server);
    assert!(!receiver.calls().is_empty(), "the first release tried no webhook");
    receiver.answer_all(204);

    let migrated_contacts = migrate_in_two_runs(&mut server);

    let mut messages = Vec::new();
    for (turn, client) in clients.iter().enumerate() {
        messages.extend(client.check(server.node(turn)));
    }
    check_webhooks(&server, &receiver, &clients, &messages);
    [&messages[0], &messages[messages.len() - 1]].iter().for_each(|one| check_trace(&server, one));
    // A contact that reached the tables from a journal only after the migration would be uncounted.
    let owners = collectors(&server).chain(clients.iter().map(|client| client.user.clone()));
    let listed: usize = owners.map(|owner| contacts(server.node(0), &owner).len()).sum();
    assert_eq!(migrated_contacts, listed);
    check_erasure(&server);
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
