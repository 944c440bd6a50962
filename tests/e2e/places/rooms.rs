//! A group's rules, what outsiders see and watch, and `conversation.list_all`.

use serde_json::{Value, json};

use super::{all_pages, create, each, join, list, merged, public_room, refuses, sorted, update};
use crate::{
    conversations::{Chat, column, discard_events, line, lines, login},
    support::{Deployment, Socket, eventually},
};

#[track_caller]
fn watch(socket: &mut Socket, chat: &Chat) {
    socket.barrier();
    chat.ok(socket, "conversation.watch", json!({}));
}

#[test]
fn a_groups_rules_decide_who_finds_reads_and_writes_in_it() {
    let server = Deployment::unlimited("");
    the_backend_lists_all_conversations(&server);
    rules_are_shown_and_checked(&server);
    only_admins_post_announcements(&server);
    outsiders_see_what_the_rules_allow(&server);
}

fn the_backend_lists_all_conversations(server: &Deployment) {
    let [mut ann] = login(server, ["ann"]);
    let direct = Chat::direct(&mut ann, "ben", "hi");
    let fields = json!({"members": ["ann", "ben"], "external_id": "e", "category": "Talk"});
    let room = create(server, "group", merged(public_room("Lobby"), fields));
    room.say(&mut ann, "hi");
    let (news, gone) = (Chat::channel(&mut ann, "News", []), Chat::group(&mut ann, &[]));
    server.api("conversation.delete", gone.with(json!({})));
    let groups: Vec<_> = (0..6).map(|_| Chat::group(&mut ann, &["ben"])).collect();

    let all = |request| {
        all_pages("conversations", request, |page| server.api("conversation.list_all", page))
    };
    let ids = groups.iter().chain([&direct, &room, &news]).map(|chat| line(&chat.id));
    let ids = sorted(ids.collect());
    for limit in [1, 2, 9, 200] {
        assert_eq!(sorted(each(&all(json!({"limit": limit})), "conversation")), ids);
    }
    let of_kind = |kind| lines(list(&all(json!({"kind": kind, "limit": 3}))));
    assert_eq!(of_kind("direct"), ["members=2 users=[ann,ben] last_seq=1"]);
    assert_eq!(of_kind("channel"), ["members=1 last_seq=0 title=News"]);
    let listed = all(json!({"kind": "group", "limit": 3}));
    let entry = list(&listed).iter().find(|entry| entry["conversation"] == room.id).unwrap();
    let expected = json!({"kind": "group", "title": "Lobby", "external_id": "e", "join": "open",
        "listed": true, "category": "Talk", "members": 2, "last_seq": 1,
        "active_at": entry["active_at"]});
    assert_eq!((list(&listed).len(), entry), (7, &room.with(expected)));
    for (field, value) in [("page_token", "?"), ("kind", "room"), ("tenant", "acme")] {
        let refusal = server.call("conversation.list_all", json!({field: value}));
        refusal.assert_error(400, "bad_request", field);
    }
    refuses(&mut ann, "conversation.list_all", json!({}), "bad_request", "type");
}

fn rules_are_shown_and_checked(server: &Deployment) {
    let [mut owner, mut member] = login(server, ["owner", "member"]);
    let rules = |of: &Value| json!(["join", "post", "listed", "category"].map(|name| &of[name]));
    let group = Chat::group(&mut owner, &["member"]);
    discard_events([&mut member]);
    for (fields, code, field) in [
        (json!({"listed": true}), "bad_request", "title"),
        (json!({"listed": true, "title": " "}), "bad_request", "title"),
        (json!({"join": "free"}), "bad_request", "join"),
        (json!({"post": "owners"}), "bad_request", "post"),
        (json!({"join": "open", "category": "x".repeat(65)}), "too_large", "category"),
    ] {
        refuses(&mut owner, "conversation.update", group.with(fields.clone()), code, field);
        refuses(&mut owner, "group.create", merged(fields, json!({"members": []})), code, field);
    }
    group.refuses(&mut member, "conversation.update", json!({"join": "open"}), "forbidden");
    assert_eq!(rules(&group.get(&mut member)), json!([null, null, null, null]));

    let all =
        json!({"title": "T", "join": "request", "post": "admins", "listed": true, "category": "C"});
    update(&mut owner, &group, all.clone());
    update(&mut owner, &group, all.clone());
    assert_eq!(Vec::from_iter(group.events(&mut member, 1).iter().map(rules)), [rules(&all)]);
    let entries = member.ok("conversation.list", json!({}))["conversations"].take();
    let entry = list(&entries).iter().find(|entry| entry["conversation"] == group.id).unwrap();
    assert_eq!(rules(entry), rules(&all));
    refuses(
        &mut owner,
        "conversation.update",
        group.with(json!({"title": ""})),
        "bad_request",
        "title",
    );
    update(
        &mut owner,
        &group,
        json!({"join": "invite", "post": "members", "listed": false, "category": ""}),
    );
    group.tells(&mut member, &["conversation.updated by=owner title=T"]);

    let news = Chat::create(&mut owner, "channel", json!({"title": "News", "category": "C"}));
    assert_eq!(news.get(&mut member)["category"], "C");
    for field in ["join", "post", "listed"] {
        let fields = news.with(json!({field: all[field]}));
        refuses(&mut owner, "conversation.update", fields, "bad_request", field);
    }
    let managed = json!({"members": [], "managed": true});
    let open = merged(managed.clone(), json!({"join": "open"}));
    server.call("group.create", open).assert_error(400, "bad_request", "join");
    let managed = create(server, "group", managed);
    let open = managed.with(json!({"join": "request"}));
    server.call("conversation.update", open).assert_error(400, "bad_request", "join");
    server.call("invite.create", managed.with(json!({}))).assert_error(403, "forbidden", "");

    owner.ok("group.create", json!({"members": [], "key": "k", "join": "open"}));
    refuses(&mut owner, "group.create", json!({"members": [], "key": "k"}), "conflict", "key");
}

fn only_admins_post_announcements(server: &Deployment) {
    let [mut boss, mut clerk] = login(server, ["boss", "clerk"]);
    let group = Chat::group(&mut boss, &["clerk"]);
    group.say(&mut clerk, "while all may");
    update(&mut boss, &group, json!({"post": "admins"}));
    group.say(&mut boss, "announcement");
    for r#type in ["message.send", "message.edit", "typing"] {
        group.refuses(&mut clerk, r#type, json!({"seq": 1, "body": "no"}), "forbidden");
    }
    group.react(&mut clerk, 2, "+1", true);
    assert_eq!(column(&group.messages(&mut clerk), "body"), ["while all may", "announcement"]);
    group.appoint(&mut boss, &["clerk"], "admin");
    group.say(&mut clerk, "as an admin");
}

fn outsiders_see_what_the_rules_allow(server: &Deployment) {
    let [mut host, mut guest] = login(server, ["host", "guest"]);
    let previews = [
        ("conversation.get", json!({})),
        ("occupancy.list", json!({})),
        ("conversation.watch", json!({})),
    ];
    let reads = [("message.list", json!({"changes": true})), ("message.get", json!({"seqs": [1]}))];
    let members_only = [
        ("member.list", json!({})),
        ("message.send", json!({"body": "in"})),
        ("message.react", json!({"seq": 1, "reaction": "+1"})),
        ("message.delete", json!({"seq": 1})),
        ("receipt.mark", json!({"read_seq": 1})),
        ("typing", json!({})),
        ("conversation.mute", json!({})),
        ("conversation.update", json!({"title": "Mine"})),
        ("member.add", json!({"users": ["guest"]})),
        ("member.remove", json!({"users": ["lurker"]})),
        ("invite.create", json!({})),
        ("invite.list", json!({})),
        ("join_request.list", json!({})),
        ("channel.follow", json!({})),
    ];
    for (rules, may_preview, may_read) in [
        (json!({"history": "all"}), false, false),
        (json!({"history": "all", "listed": true}), true, false),
        (json!({"history": "all", "join": "request"}), true, false),
        (json!({"join": "open"}), true, false),
        (json!({"history": "all", "join": "open"}), true, true),
    ] {
        let fields = merged(json!({"members": ["lurker"], "title": "Room"}), rules.clone());
        let group = Chat::create(&mut host, "group", fields);
        group.say(&mut host, "words");
        guest.barrier();
        let refusal = if may_preview { "forbidden" } else { "not_found" };
        for (requests, is_allowed) in
            [(&previews[..], may_preview), (&reads, may_read), (&members_only, false)]
        {
            for (r#type, fields) in requests {
                let answer = guest.call(r#type, group.with(fields.clone()));
                let (case, text) = (format!("{rules} {type}: {answer}"), answer.to_string());
                assert_eq!(answer["code"].as_str(), (!is_allowed).then_some(refusal), "{case}");
                assert!(
                    !text.contains("lurker") && (may_read || !text.contains("words")),
                    "{case}"
                );
            }
        }
        if may_preview {
            let entry = group.get(&mut guest);
            let shown = (entry.get("role"), &entry["members"], &entry["readable"]);
            assert_eq!(shown, (None, &json!(2), &json!(may_read)), "{entry}");
        }
        group.say(&mut host, "more");
        assert_eq!(group.events(&mut guest, may_read.into()).len(), usize::from(may_read));
    }
}

#[test]
fn an_outsiders_watch_ends_when_the_group_closes_or_is_deleted() {
    let server = Deployment::unlimited("--idle-timeout 10m");
    a_watcher_hears_of_messages_but_not_of_members(&server);
    a_watch_does_not_carry_over_to_a_new_group_of_the_same_id(&server, false);
    a_watch_does_not_carry_over_to_a_new_group_of_the_same_id(&server, true);
    a_slow_watcher_gets_nothing_from_after_the_closing(&server);
}

fn a_watcher_hears_of_messages_but_not_of_members(server: &Deployment) {
    let [mut ann, mut eve, mut ben] = login(server, ["ann", "eve", "ben"]);
    let room = Chat::create(&mut ann, "group", json!({"members": [], "history": "all"}));
    room.say(&mut ann, "earlier");
    update(&mut ann, &room, json!({"join": "open"}));
    watch(&mut eve, &room);
    assert_eq!(column(&room.messages(&mut eve), "body"), ["earlier"]);
    assert!(join(&mut ben, &room));
    room.ok(&mut ben, "typing", json!({}));
    room.say(&mut ann, "helo");
    room.ok(&mut ben, "receipt.mark", json!({"read_seq": 2}));
    room.edit(&mut ann, 2, "hello");
    room.react(&mut ben, 2, "+1", true);
    room.appoint(&mut ann, &["ben"], "admin");
    room.delete(&mut ann, 1);
    update(&mut ann, &room, json!({"join": "request"}));
    room.say(&mut ann, "secret");
    assert_eq!(
        column(&room.events(&mut eve, 5), "type"),
        ["message", "message.edited", "reaction", "message.deleted", "conversation.updated"]
    );
    assert!(!eve.frame_types.contains(&"typing".to_owned()));
    room.refuses(&mut eve, "message.list", json!({}), "forbidden");

    update(&mut ann, &room, json!({"join": "open"}));
    room.tells(&mut eve, &[]);
    watch(&mut eve, &room);
    room.say(&mut ann, "outside");
    assert!(join(&mut eve, &room));
    update(&mut ann, &room, json!({"join": "invite"}));
    room.say(&mut ann, "inside");
    room.remove(&mut ann, &["eve"]);
    room.say(&mut ann, "secret");
    assert_eq!(
        column(&room.events(&mut eve, 5), "type"),
        ["message", "membership", "conversation.updated", "message", "membership"]
    );
}

/// Posts until the queue of a reader who has stopped overflows, and returns the last `seq`.
fn post_until_overflow(server: &Deployment, author: &mut Socket, room: &Chat) -> u64 {
    let overflows = || server.metric("tidings_queue_overflows_total");
    let (before, body, mut last) = (overflows(), "x".repeat(30_000), 0);
    eventually("a queue overflows", || {
        last = room.say_all(author, &[&body; 10])[9]["seq"].as_u64().unwrap();
        room.events(author, 10);
        overflows() > before
    });
    last
}

/// How many messages a slow reader gets first depends on what its buffers held.
#[track_caller]
fn assert_watch_ends_with(watcher: &mut Socket, room: &Chat, r#type: &str) {
    let events = room.events(watcher, 1);
    let leaks = lines(&events).into_iter().filter(|line| line.contains("secret"));
    assert_eq!(Vec::from_iter(leaks.map(|line| line.replace("xx", ""))), [""; 0]);
    assert_eq!(events.last().unwrap()["type"], r#type);
}

fn a_watch_does_not_carry_over_to_a_new_group_of_the_same_id(server: &Deployment, is_slow: bool) {
    let [mut ann, mut eve] = login(server, ["ann", "eve"]);
    let same = json!({"external_id": format!("slow: {is_slow}"), "members": ["ann"]});
    let room = create(server, "group", merged(public_room("Lobby"), same.clone()));
    watch(&mut eve, &room);
    if is_slow {
        post_until_overflow(server, &mut ann, &room);
    }
    server.api("conversation.delete", room.with(json!({})));
    eventually("the id is free", || server.call("group.create", &same).status == 200);
    room.say(&mut ann, "secret");
    assert_watch_ends_with(&mut eve, &room, "conversation.deleted");
    room.refuses(&mut eve, "conversation.get", json!({}), "not_found");
}

fn a_slow_watcher_gets_nothing_from_after_the_closing(server: &Deployment) {
    let [mut ann, mut eve] = login(server, ["ann", "eve"]);
    let room = Chat::create(&mut ann, "group", public_room("Lobby"));
    watch(&mut eve, &room);
    let last = post_until_overflow(server, &mut ann, &room);
    room.add(&mut ann, &["secret member"]);
    room.edit(&mut ann, last - 1, "edited in the open");
    update(&mut ann, &room, json!({"join": "invite"}));
    room.say(&mut ann, "secret message");
    room.edit(&mut ann, last, "secret edit");
    room.edit(&mut ann, last - 1, "secret second edit");
    room.react(&mut ann, last - 2, "secret reaction", true);
    update(&mut ann, &room, json!({"title": "secret title"}));

    assert_watch_ends_with(&mut eve, &room, "conversation.updated");
}
