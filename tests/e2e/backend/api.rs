//! Requests over HTTP, as an actor and as the system.

use serde_json::{Value, json};
use tidings_protocol::{backend::signatures, request::Scope};

use super::{create, history, list};
use crate::{
    conversations::{Chat, discard_events, line, lines, login, unread_total},
    support::{API_KEY, Deployment, eventually, get, id, post},
};

#[test]
fn an_actor_gets_over_http_what_they_get_on_a_socket_and_pays_for_it() {
    let server = Deployment::with("--quota react=1/h:1");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let as_alice = |r#type, mut fields: Value| {
        fields["actor"] = json!("alice");
        server.call(r#type, fields)
    };
    let send = json!({"to": "bob", "key": "k", "body": "hi"});
    let sent = as_alice("message.send", send.clone()).json();
    assert!(id(&sent) > 1 << 53);
    assert_eq!(alice.ok("message.send", send), sent, "one key, whatever it comes on");
    assert_eq!(lines(&bob.exactly(1)), ["key=k message seq=1 from=alice to=bob body=hi"]);
    let group = create(&server, "group", json!({"actor": "alice", "members": ["bob"]}));
    let channel = create(&server, "channel", json!({"actor": "alice", "title": "News"}));
    channel.say(&mut alice, "post");
    for (r#type, fields) in [
        ("contact.add", json!({"user": "carol"})),
        ("block.add", json!({"user": "mallory"})),
        ("settings.set", json!({"read_receipts": false})),
        ("conversation.mute", group.with(json!({}))),
        ("typing", group.with(json!({}))),
        ("message.react", json!({"to": "bob", "seq": 1, "reaction": "+1"})),
    ] {
        assert_eq!(as_alice(r#type, fields).status, 200, "{type}");
    }
    assert_eq!(bob.notice("typing")["user"], "alice");
    alice.barrier();
    for (r#type, fields) in [
        ("message.list", json!({"to": "bob"})),
        ("conversation.list", json!({})),
        ("conversation.get", group.with(json!({}))),
        ("member.list", group.with(json!({}))),
        ("channel.list", json!({"following": true})),
        ("feed.list", json!({})),
        ("contact.list", json!({})),
        ("block.list", json!({})),
        ("settings.get", json!({})),
    ] {
        assert_eq!(as_alice(r#type, fields.clone()).json(), alice.ok(r#type, fields), "{type}");
    }

    let stranger = group.with(json!({"actor": "mallory", "body": "hi"}));
    server.call("message.send", stranger).assert_error(404, "not_found", "");
    let throttled = as_alice("message.react", json!({"to": "bob", "seq": 1, "reaction": "+2"}));
    throttled.assert_error(429, "rate_limited", "");
    let seconds: u64 = throttled.headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert_eq!(seconds, throttled.json()["retry_after_ms"].as_u64().unwrap().div_ceil(1000));
}

#[test]
fn the_system_needs_no_membership_and_no_quota() {
    let server = Deployment::with("--rate 1/h --burst 50");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let group = Chat::group(&mut alice, &["bob"]);
    group.say(&mut bob, "mine");
    bob.ok("settings.set", json!({"read_receipts": false}));
    bob.ok("block.add", json!({"user": "alice"}));
    discard_events([&mut alice, &mut bob]);
    let system = |r#type, fields| server.api(r#type, group.with(fields));

    let shipped = json!({"body": "shipped", "key": "s"});
    assert_eq!(system("message.send", shipped.clone()), system("message.send", shipped));
    system("message.edit", json!({"seq": 1, "body": "edited"}));
    system("message.delete", json!({"seq": 1}));
    system("conversation.update", json!({"title": "Order"}));
    system("member.add", json!({"users": ["carol"], "role": "admin"}));
    system("member.role", json!({"users": ["alice"], "role": "member"}));
    system("member.remove", json!({"users": ["carol"]}));
    let events = group.events(&mut bob, 7);
    assert_eq!(line(&events[0]), "key=s message seq=2 system=true body=shipped");
    assert_eq!(
        lines(&events[2..]),
        [
            "message.deleted seq=1 rev=2",
            "conversation.updated title=Order",
            "membership added users=[carol] role=admin last_seq=2",
            "membership role users=[alice] role=member last_seq=2",
            "membership removed users=[carol] last_seq=2",
        ]
    );
    assert_eq!(
        history(&server, &group),
        ["seq=1 rev=2 from=bob deleted=true", "key=s seq=2 system=true body=shipped"]
    );
    assert_eq!(system("conversation.get", json!({}))["last"]["body"], "shipped");
    let members = system("member.list", json!({}));
    assert_eq!(
        line(&list(&members["members"])[1]),
        "user=bob role=member delivered_seq=1 read_seq=1"
    );
    group.refuses(&mut bob, "message.edit", json!({"seq": 2, "body": "lost"}), "forbidden");

    // Past any user's quota, and into the user's conversation with themselves.
    (0..60).for_each(|number| _ = server.api("message.send", json!({"to": "bob", "body": number})));
    assert_eq!(line(&bob.take_events(60)[59]), "message seq=60 system=true to=bob body=59");
    assert_eq!(unread_total(&mut bob), 61);
    assert_eq!(
        server.api("message.list", json!({"to": "bob", "limit": 1}))["messages"][0]["seq"],
        60
    );

    let direct = Chat::direct(&mut bob, "dave", "hi");
    server.api("message.send", direct.with(json!({"body": "be kind"})));
    assert_eq!(history(&server, &direct)[1], "seq=2 system=true body=be kind");
    assert_eq!(list(&server.api("member.list", direct.with(json!({})))["members"]).len(), 2);
    server.call("member.add", direct.with(json!({"users": ["eve"]}))).assert_error(
        403,
        "forbidden",
        "",
    );

    let channel = create(&server, "channel", json!({"title": "Status"}));
    channel.follow(&mut alice);
    server.api("message.send", channel.with(json!({"body": "all well"})));
    assert_eq!(channel.events(&mut alice, 2)[1]["body"], "all well");
    assert_eq!(
        lines(list(&server.api("channel.list", json!({}))["channels"])),
        ["title=Status followers=1 following=false"]
    );
}

#[test]
fn presence_and_unread_counts_are_looked_up_for_many_users_at_once() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    bob.ok("settings.set", json!({"presence": "nobody"}));
    let mut users: Vec<_> = (0..1000).map(|number| format!("user{number}")).collect();
    users.splice(..2, ["alice".into(), "bob".into()]);
    let states = |fields| {
        crate::conversations::column(
            &list(&server.api("presence.get", fields)["users"])[..3],
            "state",
        )
    };
    eventually("both are online", || {
        states(json!({"users": users})) == ["online", "online", "offline"]
    });
    eventually("Bob is hidden", || {
        states(json!({"users": users, "viewer": "alice"})) == ["online", "offline", "offline"]
    });

    let (group, channel) =
        (Chat::group(&mut alice, &["bob", "user2"]), Chat::channel(&mut alice, "News", [&mut bob]));
    group.say_all(&mut alice, &["one", "two", "three"]);
    group.delete(&mut alice, 2);
    channel.say(&mut alice, "post");
    Chat::direct(&mut alice, "bob", "muted").ok(&mut bob, "conversation.mute", json!({}));
    let totals = server.api("unread.get", json!({"users": users}));
    let totals = lines(list(&totals["users"]));
    assert_eq!(totals.len(), 1000);
    assert_eq!(
        totals[..4],
        [
            "mention_total=0 unread_total=0 user=alice",
            "mention_total=0 unread_total=3 user=bob",
            "mention_total=0 unread_total=2 user=user2",
            "mention_total=0 unread_total=0 user=user3"
        ]
    );

    users.push("one too many".into());
    for r#type in ["presence.get", "unread.get"] {
        server.call(r#type, json!({"users": users})).assert_error(409, "limit_reached", "users");
    }
}

#[test]
fn a_bad_call_gets_a_status_and_names_its_field_and_changes_nothing() {
    let server = Deployment::start();
    let mut bob = server.login("bob");
    let (admin, nowhere) = (server.admin_address(), "00000000-0000-8000-8000-000000000001");
    let key = [("Authorization", &*format!("Bearer {API_KEY}"))];
    let send = r#"{"to":"bob","body":1}"#;
    for headers in [&[][..], &[("Authorization", "Bearer wrong")], &[("Authorization", API_KEY)]] {
        let refused = post(admin, "/v1/api/message.send", headers, send);
        refused.assert_error(401, "unauthorized", "");
        assert_eq!(refused.headers["www-authenticate"], "Bearer");
    }
    post(server.address(), "/v1/api/message.send", &key, send).assert_error(404, "not_found", "");
    get(admin, "/v1/api/message.send", &key).assert_error(405, "bad_request", "");
    for r#type in ["message.sned", "hello", "presence.watch", "%ff"] {
        server.call(r#type, "{}").assert_error(404, "not_found", "type");
    }
    server.call("message.send?actor=alice", send).assert_error(400, "bad_request", "");
    let nested = format!(r#"{{"to":"bob","body":{}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    for broken in ["", "{", "[]", "null", &nested] {
        server.call("message.send", broken).assert_error(400, "bad_request", "");
    }
    server.call("message.send", json!({"to": "bob", "body": "x".repeat(40_000)})).assert_error(
        413,
        "too_large",
        "body",
    );
    server.call("message.send", " ".repeat(256 * 1024 + 1)).assert_error(413, "too_large", "");
    for (r#type, body, field) in [
        ("message.send", json!({"to": "bob", "body": 1, "acter": "alice"}), "acter"),
        ("message.send", json!({"to": "bob", "body": 1, "actor": null}), "actor"),
        ("message.send", json!({"to": "bob", "body": 1, "actor": ""}), "actor"),
        ("message.send", json!({"to": "bob", "body": 1, "type": "message.send"}), "type"),
        ("message.send", json!({"to": 7, "body": 1}), "to"),
        ("message.send", json!({"to": "bob"}), "body"),
        ("message.send", json!({"body": 1}), "conversation"),
        ("conversation.list", json!({}), "actor"),
        ("channel.list", json!({"following": true}), "actor"),
        ("group.create", json!({"members": ["bob"], "external_id": "a", "key": "b"}), "key"),
        ("group.create", json!({"members": ["bob"], "managed": "yes"}), "managed"),
        ("group.create", json!({"members": ["bob"], "external_id": null}), "external_id"),
        ("conversation.freeze", json!({"conversation": "order-7"}), "conversation"),
        ("user.ban", json!({"user": "bob", "actor": "alice"}), "actor"),
        ("user.ban", json!({"user": "bob", "until": 1_800_000_000}), "until"),
        ("user.export", json!({"user": "bob", "page_token": "x"}), "page_token"),
    ] {
        server.call(r#type, body).assert_error(400, "bad_request", field);
    }
    for signature in signatures().filter(|signature| signature.scope != Scope::Connection) {
        server.call(signature.r#type, r#"{"nonsense":1}"#).assert_error(
            400,
            "bad_request",
            "nonsense",
        );
    }
    for r#type in [
        "conversation.freeze",
        "conversation.delete",
        "conversation.get",
        "message.list",
        "member.list",
    ] {
        server.call(r#type, json!({"conversation": nowhere})).assert_error(404, "not_found", "");
    }
    for r#type in tidings_protocol::backend::SystemRequest::TYPES {
        crate::support::assert_error(
            &bob.call(r#type, json!({"user": "bob"})),
            "bad_request",
            Some("type"),
        );
    }
    bob.exactly(0);
    assert_eq!(server.api("user.get", json!({"user": "bob"}))["banned"], false);
}
