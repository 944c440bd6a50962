//! A user finds only what they may read at that moment.

use serde_json::{Value, json};

use super::{assert_finds, query, restart, search, until_finds};
use crate::{
    conversations::{Chat, column, login},
    places::tenants::{self, WITH_TENANTS},
    support::{Deployment, Socket, assert_error, eventually},
};

/// The user finds just these at once, whether or not the request names the conversation.
#[track_caller]
fn assert_sees(socket: &mut Socket, chat: &Chat, word: &str, texts: &[&str]) {
    socket.barrier();
    assert_finds(socket, query(word), texts);
    assert_finds(socket, chat.with(query(word)), texts);
}

#[track_caller]
fn assert_shut_out(socket: &mut Socket, chat: &Chat, word: &str, code: &str) {
    socket.barrier();
    assert_finds(socket, query(word), &[]);
    chat.refuses(socket, "message.search", query(word), code);
}

#[test]
fn joining_leaving_clearing_blocking_and_deleting_apply_at_once() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    for (history, on_joining) in [("joined", 1), ("all", 2)] {
        let group = Chat::create(&mut alice, "group", json!({"members": [], "history": history}));
        let texts = ["late", "early"].map(|when| format!("{history} {when}"));
        let texts = texts.each_ref().map(String::as_str);
        group.say(&mut alice, texts[1]);
        until_finds(&mut alice, query(history), &texts[1..]);
        assert_shut_out(&mut bob, &group, history, "not_found");

        group.add(&mut alice, &["bob"]);
        group.say(&mut alice, texts[0]);
        until_finds(&mut alice, query(history), &texts);
        assert_sees(&mut bob, &group, history, &texts[..on_joining]);
        group.remove(&mut alice, &["bob"]);
        assert_shut_out(&mut bob, &group, history, "not_found");
        group.add(&mut alice, &["bob"]);
        assert_sees(&mut bob, &group, history, if history == "all" { &texts } else { &[] });

        server.api("conversation.delete", group.with(json!({})));
        assert_shut_out(&mut alice, &group, history, "not_found");
    }

    let direct = Chat::direct(&mut alice, "bob", "note one");
    until_finds(&mut bob, query("note"), &["note one"]);
    direct.ok(&mut bob, "conversation.clear", json!({}));
    assert_sees(&mut bob, &direct, "note", &[]);
    direct.say(&mut alice, "note two");
    until_finds(&mut alice, query("note"), &["note two", "note one"]);
    assert_sees(&mut bob, &direct, "note", &["note two"]);
    alice.ok("block.add", json!({"user": "bob"}));
    assert_shut_out(&mut bob, &direct, "note", "forbidden");
    assert_sees(&mut alice, &direct, "note", &["note two", "note one"]);
}

#[test]
fn a_channel_or_an_open_group_is_searched_from_outside_only_by_name_and_unless_denied() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let room =
        |history| json!({"members": [], "title": "Room", "join": "open", "history": history});
    let [open, closed] = ["all", "joined"].map(|it| Chat::create(&mut alice, "group", room(it)));
    let channel = Chat::channel(&mut alice, "News", []);
    for (chat, text) in [(&open, "news open"), (&closed, "news closed"), (&channel, "news post")] {
        chat.say(&mut alice, text);
        until_finds(&mut alice, chat.with(query("news")), &[text]);
    }
    assert_finds(&mut bob, open.with(query("news")), &["news open"]);
    assert_finds(&mut bob, channel.with(query("news")), &["news post"]);
    let listing = bob.call("message.list", closed.with(json!({})));
    assert_shut_out(&mut bob, &closed, "news", listing["code"].as_str().unwrap());
    channel.follow(&mut bob);
    assert_sees(&mut bob, &channel, "news", &["news post"]);
    channel.unfollow(&mut bob);
    assert_finds(&mut bob, query("news"), &[]);
    drop((alice, bob));

    restart(&mut server, "--deny channel.browse");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    until_finds(&mut alice, channel.with(query("news")), &["news post"]);
    for chat in [&open, &channel] {
        let listing = bob.call("message.list", chat.with(json!({})));
        assert_shut_out(&mut bob, chat, "news", listing["code"].as_str().unwrap());
    }
    drop((alice, bob));

    for denied in ["message.list", "message.search"] {
        restart(&mut server, &format!("--deny {denied}"));
        let refusal = server.login("alice").call("message.search", query("news"));
        assert_error(&refusal, "forbidden", Some("type"));
        server.api("message.search", json!({"actor": "alice", "query": "news"}));
    }
}

#[test]
fn the_backend_searches_as_a_user_or_as_the_system_in_one_conversation() {
    let server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let group = Chat::group(&mut alice, &[]);
    group.say(&mut alice, "order placed");
    group.add(&mut alice, &["bob"]);
    server.api("message.send", group.with(json!({"body": "order shipped"})));
    let hits = until_finds(&mut alice, query("order"), &["order shipped", "order placed"]);
    assert_eq!((&hits[0]["system"], hits[0].get("from")), (&json!(true), None));

    let bodies = |request: Value| {
        column(server.api("message.search", request)["messages"].as_array().unwrap(), "body")
    };
    assert_eq!(bodies(group.with(query("order"))), ["order shipped", "order placed"]);
    assert_eq!(bodies(json!({"actor": "bob", "query": "order"})), ["order shipped"]);
    assert_eq!(bodies(json!({"actor": "eve", "query": "order"})), [""; 0]);
    let as_eve = group.with(json!({"actor": "eve", "query": "order"}));
    server.call("message.search", as_eve).assert_error(404, "not_found", "");
    let everywhere = server.call("message.search", query("order"));
    assert_eq!(everywhere.status, 400, "{everywhere:?}");
}

#[test]
fn neither_an_answer_nor_a_page_token_tells_of_another_tenant_or_of_hidden_messages() {
    let server = Deployment::unlimited(WITH_TENANTS);
    let [mut ann, mut ben, mut eve] =
        ["acme/ann", "acme/ben", "acm/eve"].map(|user| tenants::login(&server, user));
    let by_one = |text| json!({"query": text, "limit": 1});
    let shared = Chat::group(&mut ann, &[]);
    shared.say_all(&mut ann, &["secret before"; 30]);
    shared.add(&mut ann, &["acme/ben"]);
    shared.say_all(&mut ann, &["secret one", "secret two"]);
    until_finds(&mut ben, query("secret"), &["secret two", "secret one"]);
    let first_page = ben.ok("message.search", by_one("secret"));

    let (private, channel) = (Chat::group(&mut ann, &[]), Chat::channel(&mut ann, "News", []));
    for chat in [&private, &channel] {
        chat.say_all(&mut ann, &["secret hidden"; 30]);
        until_finds(&mut ann, chat.with(query("hidden")), &["secret hidden"; 30]);
    }
    assert_eq!(ben.ok("message.search", by_one("secret")), first_page);
    let next = json!({"query": "secret", "limit": 1, "page_token": first_page["next_page_token"]});
    let last_page = ben.ok("message.search", next);
    assert_eq!(last_page["messages"][0]["body"], "secret one");
    assert_eq!(last_page.get("next_page_token"), None);
    for text in ["before", "hidden", "unwritten"] {
        assert_eq!(ben.ok("message.search", by_one(text)), json!({"messages": []}), "{text}");
    }
    assert_eq!(eve.ok("message.search", by_one("secret")), json!({"messages": []}));
    channel.refuses(&mut eve, "message.search", query("secret"), "not_found");

    // Ann's token gives others only a place from which to go on among their own messages.
    for sort in ["newest", "relevance"] {
        let mut request = json!({"query": "secret", "sort": sort, "limit": 1});
        request["page_token"] =
            ann.ok("message.search", private.with(request.clone()))["next_page_token"].take();
        assert!(request["page_token"].is_string());
        assert_finds(&mut ben, request.clone(), &["secret two", "secret one"]);
        assert_finds(&mut eve, request.clone(), &[]);
        private.refuses(&mut ben, "message.search", request, "not_found");
    }
}

#[test]
fn an_expired_message_is_not_found() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let chat = Chat::direct(&mut alice, "bob", "fleeting");
    until_finds(&mut alice, query("fleeting"), &["fleeting"]);
    drop(alice);
    restart(&mut server, "--history-retention 1s");
    let mut alice = server.login("alice");
    eventually("it is no longer listed", || {
        alice.call("message.list", chat.with(json!({})))["messages"] == json!([])
    });
    assert_eq!(search(&mut alice, query("fleeting")).texts(), [""; 0]);
}
