//! Lists that are long enough for an index, or have lost enough entries for a snapshot.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use serde_json::{Value, json};
use tidings_schema::{format::NEWEST, tables::Table};

use super::{BLOCKS, CONVERSATIONS, Chat, FEED, column, line, login, paged};
use crate::{
    support::{Deployment, Socket, app::finish, eventually, id, now_ms},
    upgrades::data_migrations::{open, write},
};

const SCANS: &str = "tidings_long_list_scans_total";
const SNAPSHOTS: &str = "tidings_list_snapshots_total";
/// They fill two pages of an index.
const GROUPS: usize = 300;

/// A shop that a customer has put in many groups.
struct Shop {
    socket: Socket,
    customer: Socket,
    /// Every conversation that the shop was ever in, with the groups first.
    chats: Vec<Chat>,
}

impl Shop {
    /// The customer writes in the first `asked` of the groups.
    fn open(server: &Deployment, asked: usize) -> Self {
        let [socket, mut customer] = login(server, ["shop", "customer"]);
        let created =
            customer.all_ok("group.create", (0..GROUPS).map(|_| json!({"members": ["shop"]})));
        let chat = |created: &Value| Chat { id: created["conversation"].clone(), kind: "group" };
        let mut shop = Self { socket, customer, chats: created.iter().map(chat).collect() };
        shop.ask(0..asked);
        wait_for_index(server, &mut shop.socket);
        shop
    }

    fn reconnect(&mut self, server: &Deployment) {
        [self.socket, self.customer] = login(server, ["shop", "customer"]);
    }

    fn ask(&mut self, groups: Range<usize>) {
        let sends = self.chats[groups].iter().map(|chat| chat.with(json!({"body": "Hello?"})));
        self.customer.all_ok("message.send", sends);
    }

    fn each(&mut self, groups: Range<usize>, r#type: &str, fields: Value) {
        self.socket.all_ok(r#type, self.chats[groups].iter().map(|chat| chat.with(fields.clone())));
    }

    /// The entries as `conversation.get` gives them, which uses no index.
    fn truth(&mut self) -> Vec<Value> {
        let get = |chat: &Chat| self.socket.request("conversation.get", chat.with(json!({})));
        let references: Vec<_> = self.chats.iter().map(get).collect();
        let answers = references.into_iter().map(|reference| self.socket.answer(reference));
        let found = answers.filter(|answer| answer["code"] != "not_found").map(|mut answer| {
            assert_eq!(answer.as_object_mut().unwrap().remove("type").unwrap(), "ok", "{answer}");
            answer
        });
        found.collect()
    }

    /// Compares pages and totals with the truth, which the list has without the `cleared` groups.
    #[track_caller]
    fn check(&mut self, cleared: Range<usize>, filters: &[Value]) {
        let mut truth = self.truth();
        let cleared = &self.chats[cleared];
        truth.retain(|entry| cleared.iter().all(|chat| chat.id != entry["conversation"]));
        truth.sort_by_key(|entry| entry["conversation"].to_string());
        let unmuted = truth.iter().filter(|entry| entry["muted"] != true);
        let total: u64 = unmuted.map(|entry| entry["unread"].as_u64().unwrap()).sum();
        for filter in filters {
            let admits = |entry: &&Value| {
                let is_on = |field: &str| entry[field] == true || entry[field].as_u64() > Some(0);
                filter.as_object().unwrap().iter().all(|(field, on)| *on == is_on(field))
            };
            let (mut request, mut listed) = (filter.clone(), Vec::new());
            request["limit"] = json!(110);
            loop {
                let page = self.socket.ok("conversation.list", request.clone());
                assert_eq!(page["unread_total"], total, "{filter}");
                listed.extend_from_slice(page["conversations"].as_array().unwrap());
                let Some(token) = page.get("next_page_token") else { break };
                request["page_token"] = token.clone();
            }
            assert!(listed.iter().rev().is_sorted_by_key(|entry| entry["active_at"].as_u64()));
            assert!(listed.iter().rev().filter_map(|entry| entry.get("last")).map(id).is_sorted());
            listed.sort_by_key(|entry| entry["conversation"].to_string());
            let expected: Vec<_> = truth.iter().filter(admits).collect();
            assert_eq!(listed.len(), expected.len(), "{filter}");
            listed.iter().zip(expected).for_each(|(is, should)| assert_eq!(is, should, "{filter}"));
        }
    }

    #[track_caller]
    fn check_all(&mut self) {
        self.check(0..0, &[json!({})]);
    }
}

#[test]
fn an_indexed_list_is_true_before_and_after_each_fold() {
    let server = Deployment::unlimited("");
    let mut shop = Shop::open(&server, GROUPS);
    let scans = server.metric(SCANS);
    let filters = [
        json!({}),
        json!({"archived": true}),
        json!({"pinned": true}),
        json!({"unread": false}),
        json!({"archived": false, "unread": true, "pinned": false}),
    ];
    // Each reading of a long tail asks for a fold.
    let check_twice = |shop: &mut Shop, snapshots, cleared: Range<usize>| {
        shop.check(cleared.clone(), &filters[..1]);
        eventually("the tail is folded", || server.metric(SNAPSHOTS) > snapshots);
        shop.check(cleared, &filters);
    };

    let snapshots = server.metric(SNAPSHOTS);
    shop.ask(0..40);
    shop.each(30..60, "receipt.mark", json!({"read_seq": 1}));
    shop.each(55..65, "conversation.mute", json!({"muted": true}));
    shop.each(60..80, "conversation.preferences", json!({"archived": true}));
    shop.each(75..85, "conversation.preferences", json!({"pinned": true, "private_data": 1}));
    shop.each(90..95, "message.send", json!({"body": "Yes?"}));
    shop.each(95..98, "message.send", json!({"body": "Yes?", "read_seq": 0}));
    shop.each(100..105, "conversation.clear", json!({}));
    shop.each(110..120, "member.remove", json!({"users": ["shop"]}));
    let channel = Chat::channel(&mut shop.customer, "News", [&mut shop.socket]);
    channel.say(&mut shop.customer, "Sale");
    let direct = Chat::direct(&mut shop.customer, "shop", "Hello?");
    shop.chats.extend([channel, direct]);
    check_twice(&mut shop, snapshots, 100..105);

    let snapshots = server.metric(SNAPSHOTS);
    shop.ask(58..70);
    shop.ask(100..103);
    shop.each(45..50, "conversation.mark_unread", json!({"seq": 1}));
    for chat in &shop.chats[5..10] {
        chat.delete(&mut shop.customer, 2);
    }
    server.api("conversation.delete", shop.chats[130].with(json!({})));
    shop.chats[110].add(&mut shop.customer, &["shop"]);
    let crowd: Vec<_> = (0..70).map(|number| format!("guest{number}")).collect();
    shop.chats[140].ok(&mut shop.customer, "member.add", json!({"users": crowd}));
    shop.ask(140..141);
    check_twice(&mut shop, snapshots, 103..105);

    // The large group's message is in no inbox.
    shop.ask(140..142);
    shop.check(103..105, &filters[..1]);
    assert_eq!(server.metric(SCANS), scans);
}

#[test]
fn a_reader_sees_each_write_at_once_while_folds_go_on() {
    let server = Deployment::unlimited("");
    let mut shop = Shop::open(&server, GROUPS);
    let (snapshots, is_over) = (server.metric(SNAPSHOTS), AtomicBool::new(false));
    let Shop { socket, customer, chats } = &mut shop;
    let mut other = server.login_with("customer", json!({"start": "now"}));
    thread::scope(|scope| {
        // Reactions fill the inbox, and change no count.
        scope.spawn(|| {
            for round in (0..2000).take_while(|_| !is_over.load(Relaxed)) {
                chats[round % GROUPS].react(
                    &mut other,
                    1,
                    "+1",
                    (round / GROUPS).is_multiple_of(2),
                );
            }
        });
        let mut sent = 0;
        eventually("three folds are done", || {
            let chat = &chats[sent * 7 % GROUPS];
            chat.say(customer, "Hello?");
            sent += 1;
            let page = socket.ok("conversation.list", json!({"limit": 1}));
            assert_eq!(page["conversations"][0]["conversation"], chat.id);
            assert_eq!(page["unread_total"], GROUPS + sent);
            server.metric(SNAPSHOTS) >= snapshots + 3
        });
        is_over.store(true, Relaxed);
    });
    shop.check_all();
}

#[test]
fn an_index_outlasts_a_crash_and_retention_but_not_a_restore() {
    let mut server = Deployment::unlimited("");
    let mut shop = Shop::open(&server, 10);
    shop.ask(0..3);
    assert_eq!(server.cli("backup b").code, Some(0));
    shop.ask(3..6);

    server.kill_and_restart();
    shop.reconnect(&server);
    shop.check_all();
    assert_eq!(server.metric(SCANS), 0);

    server.stop();
    assert_eq!(server.on_data("restore b --force").code, Some(0));
    server.start_again();
    shop.reconnect(&server);
    shop.check_all();
    assert!(server.metric(SCANS) > 0);
    wait_for_index(&server, &mut shop.socket);

    server.stop();
    server.setup = server.setup.clone().flags("--history-retention 1s");
    server.start_again();
    shop.reconnect(&server);
    // A user's requests would make the sweep rest.
    eventually("retention has removed every message", || {
        server.api("unread.get", json!({"users": ["shop"]}))["users"][0]["unread_total"] == 0
    });
    shop.check_all();
    assert_eq!(server.metric(SCANS), 0);
}

#[test]
fn an_index_that_the_inbox_no_longer_reaches_is_made_again() {
    let mut server = Deployment::unlimited("--inbox-retention 2s");
    let mut shop = Shop::open(&server, 10);
    shop.ask(0..3);
    let sent_ms = now_ms();
    server.stop();
    eventually("the inbox has expired", || now_ms() > sent_ms + 2100);
    server.start_again();
    shop.reconnect(&server);
    shop.check_all();
    assert!(server.metric(SCANS) > 0);
    wait_for_index(&server, &mut shop.socket);
    shop.check_all();
}

#[test]
fn a_damaged_index_gives_no_wrong_answer_and_is_made_again() {
    let mut server = Deployment::unlimited("");
    let mut shop = Shop::open(&server, 10);
    for table in [Table::ListPages, Table::ListPositions, Table::ListIndexes] {
        server.stop();
        let mut rows = finish(async {
            let store = open(&server).await;
            store.backend().scan_table(table, None, 2 * GROUPS).await.unwrap().rows
        });
        assert!(!rows.is_empty(), "{table:?}");
        rows.iter_mut().for_each(|row| row.value = Some(vec![NEWEST, u8::MAX].into()));
        write(&server, &rows);
        server.start_again();
        shop.reconnect(&server);
        // A position is read only for a conversation that has changed.
        shop.ask(0..3);
        shop.check_all();
        assert!(server.metric(SCANS) > 0, "{table:?}");
        wait_for_index(&server, &mut shop.socket);
        shop.check_all();
    }
}

#[test]
fn a_new_user_of_an_erased_name_inherits_no_list() {
    let server = Deployment::unlimited("");
    let mut shop = Shop::open(&server, 10);
    shop.socket.ok("block.add", json!({"user": "mallory"}));
    churn(&server, &mut shop.socket);
    server.api("user.erase", json!({"user": "shop"}));
    let is_erased = || server.api("user.get", json!({"user": "shop"}))["erasing"] == false;
    eventually("the shop is erased", is_erased);

    let list = |r#type| server.api(r#type, json!({"actor": "shop"}));
    assert_eq!(
        list("conversation.list"),
        json!({"conversations": [], "unread_total": 0, "mention_total": 0})
    );
    assert_eq!(list("block.list"), json!({"users": []}));
}

/// Adds and removes contacts until the user's sets have a snapshot.
fn churn(server: &Deployment, socket: &mut Socket) {
    let mut next = 0;
    let snapshots = server.metric(SNAPSHOTS);
    // Each node counts its own lanes' removals.
    while next < 400 * server.node_count() {
        let users = || (next..next + 200).map(|number| json!({"user": format!("gone{number}")}));
        socket.all_ok("contact.add", users());
        socket.all_ok("contact.remove", users());
        next += 200;
    }
    eventually("a snapshot is made", || server.metric(SNAPSHOTS) > snapshots);
}

/// Gives the user an index and a snapshot of their sets.
pub fn make_snapshots(server: &Deployment, user: &str) {
    let [mut socket] = login(server, [user]);
    churn(server, &mut socket);
    socket.all_ok("group.create", (0..GROUPS).map(|_| json!({"members": []})));
    wait_for_index(server, &mut socket);
    socket.close();
}

fn wait_for_index(server: &Deployment, socket: &mut Socket) {
    eventually("the list is read from an index", || {
        let scans = server.metric(SCANS);
        socket.ok("conversation.list", json!({"limit": 1}));
        server.metric(SCANS) == scans
    });
}

#[test]
fn short_lists_are_true_after_many_removals() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let crowd: Vec<_> = (0..70).map(|number| format!("guest{number}")).collect();
    let join = |alice: &mut Socket, bob: &mut Socket, name: &str| {
        alice.ok("contact.add", json!({"user": name}));
        alice.ok("block.add", json!({"user": name}));
        let members = [&crowd[..], &["alice".to_owned()]].concat();
        let group = Chat::create(bob, "group", json!({"title": name, "members": members}));
        [Chat::channel(bob, name, [alice]), group]
    };
    let [kept, left] = ["kept", "left"].map(|name| join(&mut alice, &mut bob, name));
    churn(&server, &mut alice);
    let new = join(&mut alice, &mut bob, "new");
    alice.ok("contact.remove", json!({"user": "left"}));
    alice.ok("block.remove", json!({"user": "left"}));
    left[0].unfollow(&mut alice);
    left[1].remove(&mut bob, &["alice"]);

    let [mut alice] = login(&server, ["alice"]);
    for chat in [&kept, &left, &new].into_iter().flatten() {
        chat.say(&mut bob, "News");
    }
    let told = column(&alice.exactly(4), "conversation");
    let expected = [&kept, &new].into_iter().flatten().map(|chat| line(&chat.id));
    assert_eq!(BTreeSet::from_iter(told), expected.collect());
    let contacts = paged(&mut alice, ("contact.list", "contacts"), json!({"limit": 1}));
    assert_eq!(column(&contacts, "user"), ["kept", "new"]);
    assert_eq!(paged(&mut alice, BLOCKS, json!({"limit": 1})), ["kept", "new"]);
    assert_eq!(paged(&mut alice, FEED, json!({})).len(), 2);
    let unread = paged(&mut alice, CONVERSATIONS, json!({"unread": true}));
    assert_eq!(column(&unread, "title"), ["new", "new", "kept", "kept"]);
}
