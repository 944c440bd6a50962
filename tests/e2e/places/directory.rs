//! `directory.list`, by newest and by trending.

use serde_json::{Value, json};

use super::{act, all_pages, create, each, join, merged, public_room, refuses, update};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Setup, Socket},
};

#[track_caller]
fn entries(socket: &mut Socket, request: Value) -> Value {
    let request = merged(request, json!({"limit": 2}));
    all_pages("conversations", request, |page| socket.ok("directory.list", page))
}

#[track_caller]
fn titles(socket: &mut Socket, request: Value) -> Vec<String> {
    each(&entries(socket, request), "title")
}

/// Each title of this category with its count, such as `Busy 3`.
#[track_caller]
fn trending(socket: &mut Socket, category: &str) -> Vec<String> {
    let found = entries(socket, json!({"sort": "trending", "category": category}));
    let pairs = each(&found, "title").into_iter().zip(each(&found, "active"));
    pairs.map(|(title, active)| format!("{title} {active}")).collect()
}

fn room(server: &Deployment, title: &str, members: &[&str]) -> Chat {
    let fields = json!({"category": "trend", "members": members});
    create(server, "group", merged(public_room(title), fields))
}

fn write(server: &Deployment, user: &str, chat: &Chat) {
    act(server, user, "message.send", chat.with(json!({"body": "hi"})));
}

#[test]
fn the_directory_finds_and_ranks_what_is_listed_also_after_a_crash() {
    let mut server = Deployment::unlimited("");
    it_finds_by_title_and_category(&server);
    trending_counts_each_present_member_once(&server);
    let both = |server: &Deployment| {
        let mut reader = server.login("ann");
        ["new", "trending"].map(|sort| entries(&mut reader, json!({"sort": sort})))
    };
    let before = both(&server);
    server.kill_and_restart();
    assert_eq!([both(&server), both(&server)], [before.clone(), before.clone()]);
    // The members' own marks are kept too, so nobody counts twice.
    let busy = Chat { id: before[1][0]["conversation"].clone(), kind: "group" };
    write(&server, "b", &busy);
    assert_eq!(both(&server), before);
}

fn it_finds_by_title_and_category(server: &Deployment) {
    let [mut ann, mut ben] = login(server, ["ann", "ben"]);
    let mut group =
        |fields| Chat::create(&mut ann, "group", merged(json!({"members": []}), fields));
    let late = group(json!({"title": "Late Café", "join": "open"}));
    let cafe = group(merged(public_room("Café Crème"), json!({"category": "Food", "data": [1]})));
    let club = group(json!({"title": "Book club", "listed": true, "category": "Food for thought"}));
    let news = Chat::create(&mut ann, "channel", json!({"title": "Cafe news", "category": "FOOD"}));
    assert_eq!(titles(&mut ben, json!({})), ["Cafe news", "Book club", "Café Crème"]);
    assert!(join(&mut ben, &cafe));
    assert_eq!(
        entries(&mut ben, json!({"category": "fóod"})),
        json!([
            news.with(json!({"kind": "channel", "title": "Cafe news", "category": "FOOD",
                "members": 1, "active": 0, "joined": false})),
            cafe.with(
                json!({"kind": "group", "title": "Café Crème", "category": "Food", "data": [1],
                "join": "open", "members": 2, "active": 0, "joined": true})
            ),
        ])
    );
    for (request, expected) in [
        (json!({"query": "CAF"}), &["Cafe news", "Café Crème"][..]),
        (json!({"query": "creme c", "sort": "trending"}), &["Café Crème"]),
        (json!({"query": "afe"}), &[]),
        (json!({"query": "book", "category": "food"}), &[]),
    ] {
        assert_eq!(titles(&mut ben, request), expected);
    }

    update(&mut ann, &late, json!({"listed": true}));
    update(&mut ann, &cafe, json!({"listed": false}));
    update(&mut ann, &club, json!({"title": "Film club"}));
    assert_eq!(titles(&mut ben, json!({})), ["Late Café", "Cafe news", "Film club"]);
    assert_eq!(titles(&mut ben, json!({"query": "film"})), ["Film club"]);
    update(&mut ann, &cafe, json!({"listed": true}));
    server.api("conversation.delete", news.with(json!({})));
    let expected = ["Late Café", "Film club", "Café Crème"];
    assert_eq!(titles(&mut ben, json!({})), expected);
    assert_eq!(each(&server.api("directory.list", json!({}))["conversations"], "title"), expected);

    for (field, value) in [("sort", "old"), ("page_token", "?"), ("tenant", "acme")] {
        refuses(&mut ben, "directory.list", json!({field: value}), "bad_request", field);
    }
    refuses(&mut ben, "directory.list", json!({"query": "x".repeat(257)}), "too_large", "query");
}

fn trending_counts_each_present_member_once(server: &Deployment) {
    let [mut flooder, mut reader] = login(server, ["flooder", "reader"]);
    let busy = room(server, "Busy", &["a", "b", "c", "lurker"]);
    let news =
        create(server, "channel", json!({"actor": "a", "title": "News", "category": "trend"}));
    let [flooded, quiet] =
        ["Flooded", "Quiet"].map(|title| room(server, title, &["a", "b", "c", "d", "e"]));
    for chat in [&busy, &news] {
        write(server, "a", chat);
    }
    write(server, "b", &busy);
    act(server, "c", "channel.follow", news.with(json!({})));
    for chat in [&busy, &news] {
        act(server, "c", "message.react", chat.with(json!({"seq": 1, "reaction": "+1"})));
    }
    act(server, "lurker", "receipt.mark", busy.with(json!({"read_seq": 1})));
    server.api("message.send", quiet.with(json!({"body": "from the system"})));
    for _ in 0..4 {
        flooded.refuses(&mut flooder, "message.send", json!({"body": "outside"}), "forbidden");
        assert!(join(&mut flooder, &flooded));
        flooded.say_all(&mut flooder, &["spam"; 20]);
        flooded.react(&mut flooder, 1, "+1", true);
        assert_eq!(trending(&mut reader, "trend"), ["Busy 3", "News 2", "Flooded 1", "Quiet 0"]);
        flooded.remove(&mut flooder, &["flooder"]);
    }
    assert_eq!(trending(&mut reader, "trend"), ["Busy 3", "News 2", "Quiet 0", "Flooded 0"]);

    let fields = json!({"members": ["a", "b"], "title": "Late", "category": "late"});
    let late = create(server, "group", fields);
    write(server, "a", &late);
    for listed in [true, false, true] {
        server.api("conversation.update", late.with(json!({"listed": listed})));
        write(server, "b", &late);
    }
    assert_eq!(trending(&mut reader, "late"), ["Late 1"]);
}

/// A cluster refuses a node whose clock is wrong.
mod embedded {
    use super::*;

    #[test]
    fn a_member_stops_counting_a_week_after_they_last_wrote() {
        const HOUR_MS: u64 = 3_600_000;
        let mut server = Deployment::start();
        let [old, new] = ["Old", "New"].map(|title| room(&server, title, &["a", "b", "c"]));
        ["a", "b", "c"].iter().for_each(|user| write(&server, user, &old));
        let after = |server: &mut Deployment, hours: u64| {
            server.setup =
                Setup::default().flags(&format!("--clock-offset-ms={}", hours * HOUR_MS));
            server.kill_and_restart();
            server.login("reader")
        };
        let mut reader = after(&mut server, 167);
        [("a", &old), ("a", &new), ("b", &new)]
            .iter()
            .for_each(|(user, chat)| write(&server, user, chat));
        assert_eq!(trending(&mut reader, "trend"), ["Old 3", "New 2"]);

        let mut reader = after(&mut server, 169);
        assert_eq!(trending(&mut reader, "trend"), ["New 2", "Old 1"]);
        // Somebody who no longer counts takes nothing away by leaving.
        server.api("member.remove", old.with(json!({"users": ["c"]})));
        write(&server, "b", &old);
        assert_eq!(trending(&mut reader, "trend"), ["New 2", "Old 2"]);
    }
}
