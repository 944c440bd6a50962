//! The manual's `deny` line for keeping strangers apart, against every type of request.

use std::fs;

use serde_json::{Value, json};
use tidings_protocol::request::{Request, Signature};

use super::create;
use crate::{
    conversations::{column, discard_events, drain, login},
    search::{query, until_finds},
    support::{BARRIER, Deployment, assert_error, token},
};

/// In all that Ann and Ben write.
const PRIVATE: &str = "private";

fn with_the_recipe() -> Deployment {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, crate::docs::blocks("docs/backend.md", "toml").concat()).unwrap();
    Deployment::unlimited(&format!("--config {}", file.path().display()))
}

/// What Eve puts in a field to get at Ann. `None` leaves it out.
fn aimed_at_ann(field: &str) -> Option<Value> {
    Some(match field {
        "user" => json!("ann"),
        "users" | "members" => json!(["ann"]),
        "body" | "data" | "title" | "text" | "reason" | "reaction" | "cursor" => json!("from eve"),
        "seq" | "delivered_seq" | "read_seq" => json!(1),
        "role" => json!("member"),
        "offset" | "size" => json!(0),
        "attachment" => json!("6f1c2a3e-8d4b-4c5a-9e7f-0123456789ab"),
        "into_user" => json!("ann"),
        "attachments" | "avatar_attachment" | "content_type" | "into" => return None,
        "mentions" | "thread_seq" | "top_level" | "streaming" | "resolved" | "until"
        | "slow_mode_ms" => return None,
        "state" => json!("online"),
        "seqs" => json!([1]),
        "changes" | "watch" | "accept" => json!(true),
        "prefix" | "query" => json!(""),
        // With an empty query, this finds all that Ann wrote.
        "from" => json!("ann"),
        "before" | "after" | "has" => return None,
        "of" => json!("conversations"),
        "code" => json!("00000000000000"),
        "name" | "status" => json!("from eve"),
        "join" | "post" | "listed" | "category" | "tenant" | "avatar" | "sort" | "expires_at"
        | "max_uses" => return None,
        "around_seq" | "archived" | "unread" | "pinned" | "notify" | "private_data"
        | "reachable_by" => return None,
        "token" => json!(token("eve")),
        "provider" => json!("webpush"),
        "subscription" | "app" | "sandbox" | "push_preview" | "quiet_until" => return None,
        "conversation" | "to" | "key" | "after_key" | "reply_to_seq" | "before_seq"
        | "after_seq" | "limit" | "page_token" | "on" | "muted" | "following" | "history"
        | "external_id" | "managed" | "device" | "start" | "presence" | "read_receipts" => {
            return None;
        }
        new => panic!("say what a stranger would put in the new field `{new}`"),
    })
}

/// The request's fields, once for each way in which it can name a place where Ann is.
fn attempts(signature: &Signature, conversations: &[Value]) -> Vec<Value> {
    let fields = signature.fields.iter().filter_map(|name| Some((*name, aimed_at_ann(name)?)));
    let mut fields = Value::from_iter(fields);
    if signature.r#type == "thread.follow" {
        fields["thread_seq"] = json!(1);
    }
    let places = conversations.iter().map(|id| ("conversation", id.clone()));
    let places = places.chain([("to", json!("ann"))]);
    let placed = places.filter(|(name, _)| signature.fields.contains(name)).map(|(name, value)| {
        let mut fields = fields.clone();
        fields[name] = value;
        fields
    });
    placed.chain([fields.clone()]).collect()
}

/// The types of request by which Eve learns something of Ann, or Ann hears from Eve.
fn leaks(server: &Deployment) -> Vec<&'static str> {
    let shared = json!({"actor": "ann", "title": PRIVATE, "data": PRIVATE});
    let mut group = shared.clone();
    (group["members"], group["history"]) = (json!(["ben"]), json!("all"));
    let chats = [create(server, "group", group), create(server, "channel", shared)];
    let say = |mut fields: Value| {
        (fields["actor"], fields["body"]) = (json!("ann"), json!(PRIVATE));
        server.api("message.send", fields)["conversation"].take()
    };
    let mut places: Vec<_> = chats.iter().map(|chat| say(chat.with(json!({})))).collect();
    places.push(say(json!({"to": "ben"})));
    let room = json!({"actor": "ann", "members": [], "title": PRIVATE, "join": "open", "listed": true, "history": "all"});
    places.push(say(create(server, "group", room).with(json!({}))));
    server.api("profile.set", json!({"actor": "ann", "name": PRIVATE}));
    // Eve owns a group, so that she has somewhere to add Ann.
    places.push(create(server, "group", json!({"actor": "eve", "members": []})).id);
    for user in ["ann", "eve"] {
        server.api("message.send", json!({"actor": user, "to": BARRIER, "body": "may begin"}));
    }
    let [mut ann, mut eve] = login(server, ["ann", "eve"]);
    until_finds(&mut ann, query(PRIVATE), &[PRIVATE; 4]);
    discard_events([&mut ann, &mut eve]);

    let mut found = Vec::new();
    for signature in Request::SIGNATURES {
        let attempts = attempts(signature, &places).into_iter();
        let answers: Vec<_> = attempts.map(|fields| eve.call(signature.r#type, fields)).collect();
        // What Eve has opened may show only when something happens there.
        say(chats[1].with(json!({})));
        let contacts = eve.ok("contact.list", json!({}));
        let seen =
            json!([answers, contacts, drain(&mut eve), Vec::from_iter(eve.presence.drain(..))]);
        let heard = json!([drain(&mut ann), Vec::from_iter(ann.notices.drain(..))]);
        let (seen, heard) = (seen.to_string(), heard.to_string());
        if [PRIVATE, r#""state":"online""#, r#""ben""#].iter().any(|sign| seen.contains(sign))
            || heard.contains(r#""eve""#)
        {
            found.push(signature.r#type);
        }
    }
    found
}

#[test]
fn with_the_recipe_no_request_reaches_a_stranger_or_shows_anything_of_theirs() {
    assert_eq!(leaks(&with_the_recipe()), [""; 0]);
}

/// Shows that the test above can detect a leak.
#[test]
fn without_the_recipe_the_same_requests_do() {
    let found = leaks(&Deployment::unlimited(""));
    let watches = ["conversation.watch", "presence.watch"];
    for r#type in [
        "signal",
        "message.send",
        "message.list",
        "message.search",
        "channel.list",
        "contact.add",
        "directory.list",
        "conversation.join",
        "profile.get",
    ]
    .iter()
    .chain(&watches)
    {
        assert!(found.contains(r#type), "{type} is not among {found:?}");
    }
}

#[test]
fn with_the_recipe_users_have_the_channels_and_contacts_that_the_backend_gives_them() {
    let server = with_the_recipe();
    let [mut ann, _ben] = login(&server, ["ann", "ben"]);
    let events = create(&server, "channel", json!({"title": "News"}));
    server.api("message.send", events.with(json!({"body": "post"})));
    events.refuses(&mut ann, "message.list", json!({}), "forbidden");
    assert_error(&ann.call("channel.list", json!({})), "forbidden", Some("type"));
    server.api("message.list", events.with(json!({"actor": "ann"})));

    server.api("channel.follow", events.with(json!({"actor": "ann"})));
    server.api("contact.add", json!({"actor": "ann", "user": "ben"}));
    assert_eq!(events.ok(&mut ann, "message.list", json!({}))["messages"][0]["body"], "post");
    assert_eq!(events.ok(&mut ann, "conversation.get", json!({}))["title"], "News");
    assert_eq!(ann.ok("channel.list", json!({"following": true}))["channels"][0]["title"], "News");
    while ann.presence_of("ben")["state"] != "online" {}
}

#[test]
fn with_the_recipe_a_watch_does_not_outlast_the_follow_that_allowed_it() {
    let server = with_the_recipe();
    server.api("message.send", json!({"actor": "ann", "to": BARRIER, "body": "may begin"}));
    let [mut ann] = login(&server, ["ann"]);
    let news = create(&server, "channel", json!({"title": "News"}));
    news.refuses(&mut ann, "conversation.watch", json!({}), "forbidden");

    server.api("channel.follow", news.with(json!({"actor": "ann"})));
    news.ok(&mut ann, "conversation.watch", json!({}));
    server.api("message.send", news.with(json!({"body": "for her"})));
    server.api("member.remove", news.with(json!({"users": ["ann"]})));
    server.api("message.send", news.with(json!({"body": PRIVATE})));
    assert_eq!(column(&news.events(&mut ann, 3), "type"), ["membership", "message", "membership"]);
}

#[test]
fn denying_a_way_to_read_a_conversation_denies_watching_it() {
    for denied in ["message.list", "conversation.get", "conversation.watch"] {
        let server = Deployment::with(&format!("--deny {denied}"));
        let news = create(&server, "channel", json!({"title": "News"}));
        let refusal = server.login("eve").call("conversation.watch", news.with(json!({})));
        assert_error(&refusal, "forbidden", Some("type"));
    }
}
