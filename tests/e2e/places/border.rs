//! Every type of request, tried across the border between two tenants.

use serde_json::{Value, json};
use tidings_protocol::{
    backend::signatures,
    request::{Scope, Signature},
};

use super::{
    act, create, link, merged,
    profiles::frames,
    public_room,
    stored_data::export,
    tenants::{WITH_TENANTS, login, token_of},
};
use crate::{
    conversations::{Chat, drain},
    search::{query, search_until},
    support::{Deployment, PushService, Socket, registration},
};

/// Her tenant's name begins that of the other, so a careless comparison would let her through.
const EVE: &str = "acm/eve";
const FRIEND: &str = "acm/fay";
const ANN: &str = "acme/ann";
/// In all that the other tenant writes.
const PRIVATE: &str = "confidential";

/// These take no `actor`, and no client can make them.
const SYSTEM_ONLY: &str = "\
    conversation.freeze conversation.delete conversation.list_all presence.get unread.get \
    user.get user.kick user.ban user.unban user.revoke user.export user.erase tenant.get \
    tenant.erase";
/// These do not look the conversation up, or only as a hint. So they may succeed for any id.
const TAKE_ANY_ID: [&str; 3] = ["conversation.unwatch", "suggestion.dismiss", "profile.get"];
/// The fields that cannot name anything of another tenant.
const HARMLESS_FIELDS: &str = "\
    accept after_key after_seq archived around_seq avatar before_seq body category changes \
    cursor data delivered_seq device expires_at external_id following history join key limit \
    listed managed max_uses muted name notify of on page_token pinned post prefix presence \
    private_data query reachable_by reaction read_receipts read_seq reply_to_seq role seq seqs \
    sort start state status title unread watch offset reason resolved slow_mode_ms streaming text \
    thread_seq top_level until size content_type provider subscription app sandbox push_preview \
    quiet_until before after has";

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|one| one == word)
}

/// The conversations and invite codes of one side.
struct Places {
    chats: Vec<Chat>,
    /// The file of the first chat's first message, and an unsent upload.
    files: [Value; 2],
    codes: Vec<Value>,
}

/// Well-formed requests of this type that stay within Eve's tenant.
fn at_home(r#type: &str, home: &Places, cursor: &str) -> Vec<Value> {
    let here = |fields| home.chats[0].with(fields);
    vec![match r#type {
        "hello" | "token.refresh" => json!({"token": token_of(EVE)}),
        "ack" => json!({"cursor": cursor}),
        "message.send" => here(json!({"body": "from eve"})),
        "message.edit" => here(json!({"seq": 1, "body": "from eve"})),
        "message.get" => here(json!({"seqs": [1]})),
        "message.append" => here(json!({"seq": 1, "offset": 0, "text": "from eve"})),
        "attachment.create" => here(json!({"name": "from eve", "size": 0})),
        "attachment.get" => here(json!({"seq": 1, "attachment": home.files[0]})),
        "attachment.forward" => {
            here(json!({"seq": 1, "attachment": home.files[0], "into": home.chats[0].id}))
        }
        "thread.follow" => here(json!({"thread_seq": 1})),
        "signal" => here(json!({"data": "from eve"})),
        "message.pin"
        | "message.finish"
        | "message.stop"
        | "message.report"
        | "report.resolve"
        | "message.delete"
        | "conversation.mark_unread" => here(json!({"seq": 1})),
        "message.react" => here(json!({"seq": 1, "reaction": "from eve"})),
        "receipt.mark" => here(json!({"read_seq": 1})),
        "conversation.preferences" => here(json!({"pinned": true})),
        "conversation.update" => here(json!({"title": "from eve"})),
        "member.timeout" | "member.ban" | "member.unban" | "member.add" | "member.remove"
        | "profile.get" => here(json!({"users": [FRIEND]})),
        "member.role" => here(json!({"users": [FRIEND], "role": "admin"})),
        "join_request.answer" => here(json!({"user": FRIEND, "accept": true})),
        "message.list"
        | "typing"
        | "conversation.get"
        | "conversation.watch"
        | "conversation.unwatch"
        | "occupancy.list"
        | "conversation.mute"
        | "conversation.clear"
        | "member.list"
        | "conversation.join"
        | "join_request.list"
        | "invite.create"
        | "invite.list"
        | "channel.follow"
        | "pin.list"
        | "report.list"
        | "restriction.list"
        | "channel.unfollow" => here(json!({})),
        "invite.get" | "invite.accept" | "invite.revoke" => home.codes[0].clone(),
        "group.create" => json!({"members": [FRIEND]}),
        "channel.create" => json!({"title": "from eve"}),
        "profile.set" => json!({"name": "from eve"}),
        "presence.set" => json!({"state": "away"}),
        "presence.watch" | "presence.unwatch" => json!({"users": [FRIEND]}),
        "contact.add" | "contact.remove" | "block.add" | "block.remove" => json!({"user": FRIEND}),
        "settings.set" => json!({"read_receipts": false}),
        "conversation.list" | "invitation.list" | "channel.list" | "feed.list" | "contact.list"
        | "thread.list" | "mention.list" | "block.list" | "settings.get" | "push.list" => json!({}),
        "suggestion.dismiss" => json!({"user": FRIEND}),
        "push.register" => registration("phone"),
        "push.unregister" => json!({"device": "phone"}),
        "directory.list" => return vec![json!({}), json!({"sort": "trending", "query": PRIVATE})],
        "suggestion.list" => return vec![json!({"of": "users"}), json!({"of": "conversations"})],
        "message.search" => return vec![query(PRIVATE), here(query(PRIVATE))],
        "user.suggest" => return vec![json!({"prefix": ""}), json!({"prefix": PRIVATE})],
        new => panic!("the border test does not cover `{new}`; give it a request here"),
    }]
}

/// Each way to point the request across the border, as a field, its value and the refusal.
fn crossings(signature: &Signature, abroad: &Places) -> Vec<(&'static str, Value, &'static str)> {
    let names = [
        (ANN, "forbidden"),
        ("acme/nobody", "forbidden"),
        ("ann", "bad_request"),
        ("acme/", "bad_request"),
    ];
    let of_field = |field: &'static str| {
        let values: Vec<_> = match field {
            "to" | "user" | "into_user" | "from" => {
                names.map(|(name, code)| (json!(name), code)).into()
            }
            "mentions" | "users" | "members" => {
                names.map(|(name, code)| (json!([FRIEND, name]), code)).into()
            }
            "conversation" | "into" => {
                abroad.chats.iter().map(|chat| (chat.id.clone(), "not_found")).collect()
            }
            "code" => abroad.codes.iter().map(|link| (link["code"].clone(), "not_found")).collect(),
            "attachment" | "avatar_attachment" => {
                abroad.files.iter().map(|id| (id.clone(), "not_found")).collect()
            }
            "attachments" => abroad.files.iter().map(|id| (json!([id]), "not_found")).collect(),
            "tenant" => vec![(json!("acme"), "forbidden")],
            "token" if signature.r#type == "push.register" => Vec::new(),
            // A second `hello` is refused whatever its token.
            "token" if signature.r#type == "hello" => vec![(json!(token_of(ANN)), "bad_request")],
            "token" => vec![(json!(token_of("acme/eve")), "unauthorized")],
            _ if is_among(HARMLESS_FIELDS, field) => Vec::new(),
            new => panic!("say whether the new field `{new}` can name something of another tenant"),
        };
        values.into_iter().map(move |(value, code)| (field, value, code))
    };
    signature.fields.iter().copied().flat_map(of_field).collect()
}

/// The request with this field in place of any that it excludes.
fn aimed(signature: &Signature, mut request: Value, field: &str, value: &Value) -> Value {
    let fields = request.as_object_mut().unwrap();
    match (signature.r#type, field) {
        (_, "to") => fields.remove("conversation"),
        (_, "into_user") => fields.remove("into"),
        ("suggestion.dismiss", _) => fields.remove("user"),
        _ => None,
    };
    merged(request, json!({field: value}))
}

/// An id of the same kind that no conversation has.
fn unused_like(id: &Value) -> Value {
    let id = id.as_str().unwrap();
    json!(format!("{}{}", if id.starts_with('0') { '1' } else { '0' }, &id[1..]))
}

/// The answers over Eve's socket and, where that has the request, over the backend API as Eve.
fn ask(
    server: &Deployment,
    eve: &mut Socket,
    signature: &Signature,
    request: &Value,
) -> Vec<Value> {
    let mut answers = vec![eve.call(signature.r#type, request.clone())];
    if signature.scope != Scope::Connection {
        let as_eve = merged(request.clone(), json!({"actor": EVE}));
        answers.push(server.call(signature.r#type, as_eve).json());
    }
    answers
}

#[track_caller]
fn assert_nothing_of_ann(seen: &Value, case: &str) {
    let text = seen.to_string();
    assert!(!text.contains(PRIVATE) && !text.contains("acme"), "{case}: {text}");
}

fn files_in(socket: &mut Socket, chat: &Chat, name: &str) -> [Value; 2] {
    let files = [(); 2].map(|()| {
        chat.ok(socket, "attachment.create", json!({"name": name, "size": 0}))["attachment"].take()
    });
    chat.ok(socket, "message.send", json!({"body": name, "attachments": [files[0]]}));
    files
}

fn places_of_ann(server: &Deployment, ann: &mut Socket) -> Places {
    ann.ok("profile.set", json!({"name": PRIVATE}));
    let group =
        |rules| merged(public_room(PRIVATE), merged(rules, json!({"members": ["acme/ben"]})));
    let rules = [json!({}), json!({"join": "request"}), json!({"join": "invite", "listed": false})];
    let mut chats = Vec::from(rules.map(|rules| Chat::create(ann, "group", group(rules))));
    chats.push(Chat::channel(ann, PRIVATE, []));
    // With two channels, their list has a page token.
    Chat::channel(ann, PRIVATE, []);
    act(server, "acme/cat", "conversation.join", chats[1].with(json!({})));
    let codes = chats.iter().map(|chat| link(ann, chat, json!({}))).collect();
    chats.push(Chat::direct(ann, "acme/ben", PRIVATE));
    let files = files_in(ann, &chats[0], PRIVATE);
    for chat in &chats {
        chat.ok(ann, "message.send", json!({"body": PRIVATE, "mentions": "all"}));
        chat.ok(ann, "message.send", json!({"body": PRIVATE, "thread_seq": 1}));
        chat.ok(ann, "message.pin", json!({"seq": 1}));
        chat.ok(ann, "message.report", json!({"seq": 1, "reason": PRIVATE}));
    }
    search_until(ann, query(PRIVATE), |found| found.hits.len() > 2 * chats.len());
    Places { chats, codes, files }
}

/// All that is stored of both sides.
fn snapshot(server: &Deployment) -> Value {
    let mut exports =
        [ANN, "acme/ben", "acme/cat", "acme/nobody", FRIEND, EVE].map(|user| export(server, user));
    // The URLs of files change with the time.
    exports.iter_mut().for_each(|export| export["files"] = Value::Null);
    // A dismissal takes any id, so that it tells nothing.
    exports[5]["profile"].as_object_mut().unwrap().remove("dismissed_conversations");
    let all = server.api("conversation.list_all", json!({"limit": 200}));
    json!([exports, all, server.api("directory.list", json!({"tenant": "acme"}))])
}

#[test]
fn no_request_crosses_the_border_between_tenants() {
    // Ann answers no ping while Eve is at work.
    let flags = "--open-user-directory --quota guess=1000/s:1000 --idle-timeout 10m";
    let push = PushService::start();
    let server = push.setup(&format!("{WITH_TENANTS} {flags}")).with_files().start();
    let [mut ann, mut eve] = [ANN, EVE].map(|user| login(&server, user));
    let abroad = places_of_ann(&server, &mut ann);
    let own = create(&server, "group", json!({"actor": EVE, "members": [FRIEND]}));
    let files = files_in(&mut eve, &own, "from eve");
    let home = Places { codes: vec![link(&mut eve, &own, json!({}))], chats: vec![own], files };
    ann.barrier();
    let (before, cursor) = (snapshot(&server), ann.cursor());
    let (system, shared): (Vec<_>, Vec<_>) =
        signatures().partition(|one| one.scope == Scope::System);

    for Signature { r#type, .. } in system {
        assert!(is_among(SYSTEM_ONLY, r#type), "the border test does not cover `{type}`");
        assert_eq!(eve.call(r#type, json!({}))["field"], "type");
        server.call(r#type, json!({"actor": EVE})).assert_error(400, "bad_request", "actor");
    }
    let as_viewer = json!({"users": [ANN], "viewer": EVE});
    server.call("presence.get", as_viewer).assert_error(403, "forbidden", "users");

    for signature in &shared {
        let request = at_home(signature.r#type, &home, &cursor).swap_remove(0);
        for (field, value, code) in crossings(signature, &abroad) {
            let mut ask = |value| {
                ask(&server, &mut eve, signature, &aimed(signature, request.clone(), field, &value))
            };
            let answers = ask(value.clone());
            let case = format!("{} with {field} {value}: {answers:?}", signature.r#type);
            if field == "conversation" {
                assert_eq!(answers, ask(unused_like(&value)), "{case}");
            }
            if field != "conversation" || !TAKE_ANY_ID.contains(&signature.r#type) {
                assert!(answers.iter().all(|answer| answer["code"] == code), "{case}");
            }
            assert!(!json!(answers).to_string().contains(PRIVATE), "{case}");
        }
    }
    assert_eq!(snapshot(&server), before);

    // What stays at home shows nothing of the other side, even with a page token from there.
    for signature in &shared {
        for request in at_home(signature.r#type, &home, &cursor) {
            let mut answers = ask(&server, &mut eve, signature, &request);
            let is_well_formed = answers.iter().all(|answer| answer["code"] != "bad_request");
            assert!(is_well_formed || signature.r#type == "hello", "{request}: {answers:?}");
            if signature.fields.contains(&"page_token") {
                let hers = ann.call(signature.r#type, merged(request.clone(), json!({"limit": 1})));
                let request = merged(request, json!({"page_token": hers["next_page_token"]}));
                answers.extend(ask(&server, &mut eve, signature, &request));
            }
            assert_nothing_of_ann(&json!(answers), signature.r#type);
        }
    }

    // A watch that Eve has begun would show only once something happens.
    eve.call("profile.get", json!({"users": [ANN], "watch": true}));
    for chat in &abroad.chats {
        eve.call("conversation.watch", chat.with(json!({})));
        chat.ok(&mut ann, "typing", json!({}));
        chat.ok(&mut ann, "signal", json!({"data": PRIVATE}));
        chat.say(&mut ann, PRIVATE);
    }
    ann.ok("profile.set", json!({"status": PRIVATE}));
    ann.ok("presence.set", json!({"state": "away"}));
    let heard = |socket: &mut Socket| {
        let events = drain(socket);
        json!([
            events,
            Vec::from_iter(socket.notices.clone()),
            frames(socket),
            Vec::from_iter(socket.presence.clone())
        ])
    };
    assert_nothing_of_ann(&heard(&mut eve), "what Eve heard");
    let hers = heard(&mut ann).to_string();
    assert!(
        hers.contains(PRIVATE) && !hers.contains("acm/") && !hers.contains("from eve"),
        "{hers}"
    );
    let resumed = server.login_with(EVE, json!({"token": token_of(EVE), "cursor": cursor}));
    assert_nothing_of_ann(&json!(resumed.events), "a replay from Ann's cursor");
}
