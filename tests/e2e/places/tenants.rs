//! A tenant's names, settings, quota and erasure. `border.rs` keeps tenants apart.

use serde_json::{Value, json};

use super::{act, create, each, link, merged, public_room, refuses, set_name, stored_data::export};
use crate::{
    conversations::{Chat, column},
    support::{
        BARRIER, Deployment, Finished, JWT_SECRET, Setup, Socket, assert_error, eventually, now_ms,
        run, sign,
    },
};

pub const WITH_TENANTS: &str = "--tenant-claim org";

/// It has no `iat`, so any revocation covers it.
pub fn token_of(user: &str) -> String {
    let (tenant, subject) = user.split_once('/').unwrap();
    token_with(json!({"org": tenant, "sub": subject}))
}

fn token_with(claims: Value) -> String {
    sign(JWT_SECRET, &merged(claims, json!({"exp": now_ms() / 1000 + 3600})))
}

#[track_caller]
pub fn login(server: &Deployment, user: &str) -> Socket {
    let mut socket = server.login_with(user, json!({"token": token_of(user), "start": "now"}));
    socket.barrier_peer = format!("{}/{BARRIER}", user.split_once('/').unwrap().0);
    socket
}

/// The code with which a `hello` is closed.
#[track_caller]
fn refusal(server: &Deployment, token: &str) -> u16 {
    let mut socket = server.socket();
    assert_eq!(socket.call("hello", json!({"token": token}))["type"], "error");
    socket.close_code()
}

/// Runs a server with these flags on the stopped deployment's data, until it ends by itself.
fn serve_with(server: &mut Deployment, flags: &str) -> Finished {
    server.setup = Setup::default().flags(flags);
    run(server.serve().args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]))
}

#[test]
fn each_tenant_has_its_own_names_ids_and_quota_and_the_data_remembers_the_claim() {
    let mut server = Deployment::with(WITH_TENANTS);
    a_token_needs_a_valid_claim(&server);
    the_longest_names_work(&server);
    the_backend_says_whose_conversation_it_is(&server);
    a_quota_applies_to_each_user_of_a_tenant(&server);

    server.cli("backup b --json").json();
    server.stop();
    serve_with(&mut server, "").assert_failed(2, "--tenant-claim \"org\"");
    server.on_data("restore b --force --json").json();
    serve_with(&mut server, "--tenant-claim team").assert_failed(2, "--tenant-claim \"org\"");
}

fn a_token_needs_a_valid_claim(server: &Deployment) {
    let invalid = [
        json!(null),
        json!(""),
        json!("a/b"),
        json!("t".repeat(65)),
        json!(1.5),
        json!(["a"]),
        json!(true),
    ];
    let others = [json!({"sub": "acme/ann"}), json!({"org": "acme", "sub": "s".repeat(129)})];
    for claims in invalid.map(|org| json!({"org": org, "sub": "ann"})).into_iter().chain(others) {
        assert_eq!(refusal(server, &token_with(claims.clone())), 4500, "{claims}");
    }
    let user_of =
        |token: &str| server.login_with("", json!({"token": token})).welcome["user"].take();
    assert_eq!(user_of(&token_with(json!({"org": 42, "sub": 7}))), "42/7");
    assert_eq!(user_of(&token_with(json!({"org": "Acme", "sub": "acme/ann"}))), "Acme/acme/ann");
    let sign = |user| run(server.setup.command().args(["token", user, "--tenant-claim", "org"]));
    assert_eq!(user_of(sign("acme/ann").stdout.trim()), "acme/ann");
    sign("ann").assert_failed(2, "TENANT/SUBJECT");
    let to_other_case = json!({"to": "acme/ann", "body": "hi"});
    refuses(&mut login(server, "Acme/ann"), "message.send", to_other_case, "forbidden", "to");
}

fn the_longest_names_work(server: &Deployment) {
    let names = ["a", "b"].map(|letter| format!("{}/{}", "t".repeat(64), letter.repeat(128)));
    let [mut first, mut second] = names.each_ref().map(|user| login(server, user));
    first.ok("profile.set", json!({"name": "First"}));
    first.say(&names[1], "hi");
    assert_eq!(second.exactly(1)[0]["from"], names[0]);
    second.ack();
    second.ok("contact.add", json!({"user": names[0]}));
    while second.presence_of(&names[0])["state"] != "online" {}
    let room = Chat::create(&mut first, "group", public_room("Lobby"));
    second.ok("invite.accept", link(&mut first, &room, json!({})));
    assert_eq!(column(&room.members(&mut second), "user"), names);
    assert_eq!(
        each(&second.ok("user.suggest", json!({"prefix": "fir"}))["users"], "user"),
        names[..1]
    );
    // The tenant is no part of the id by which somebody without a name is found.
    assert_eq!(first.ok("user.suggest", json!({"prefix": "ttt"}))["users"], json!([]));
    assert_eq!(export(server, &names[0])["public_profile"]["name"], "First");
    let too_long = json!({"to": format!("{}b", names[1]), "body": "hi"});
    refuses(&mut first, "message.send", too_long, "bad_request", "to");
    let long_key = json!({"to": names[1], "key": "k".repeat(129), "body": "hi"});
    refuses(&mut first, "message.send", long_key, "bad_request", "key");
}

fn the_backend_says_whose_conversation_it_is(server: &Deployment) {
    for (r#type, fields) in [
        ("group.create", json!({"members": []})),
        ("channel.create", json!({"title": "News"})),
        ("channel.list", json!({})),
        ("directory.list", json!({})),
    ] {
        server.call(r#type, fields).assert_error(400, "bad_request", "tenant");
    }
    let order =
        |fields| server.api("group.create", merged(fields, json!({"external_id": "order"})));
    let (one, two) =
        (order(json!({"members": ["one/ann"]})), order(json!({"members": [], "tenant": "two"})));
    assert!(one["conversation"] != two["conversation"] && two["created"] == true);
    let again = order(json!({"members": [], "actor": "one/ben"}));
    assert_eq!(again, json!({"conversation": one["conversation"], "created": false}));
    let news = ["one", "two"].map(|tenant| {
        create(server, "channel", json!({"title": tenant, "key": "same", "tenant": tenant}))
    });
    for (r#type, field) in [("channel.list", "channels"), ("directory.list", "conversations")] {
        assert_eq!(each(&server.api(r#type, json!({"tenant": "two"}))[field], "title"), ["two"]);
    }
    let all = server.api("conversation.list_all", json!({"tenant": "two"}));
    assert_eq!(each(&all["conversations"], "tenant"), ["two", "two"]);

    for mixed in [
        json!({"members": ["one/ann", "two/ann"]}),
        json!({"members": ["one/ann"], "tenant": "two"}),
    ] {
        server.call("group.create", mixed).assert_error(403, "forbidden", "members");
    }
    let add = json!({"conversation": two["conversation"], "users": ["two/ann", "one/ann"]});
    server.call("member.add", add).assert_error(403, "forbidden", "users");
    assert_eq!(server.api("member.list", json!({"conversation": two["conversation"]}))["total"], 0);
    server.api("message.send", news[1].with(json!({"body": "from the system"})));
    server.api("presence.get", json!({"users": ["one/ann", "two/ann"]}));
    // `one/` is where the tenant's own status is stored.
    for user in ["ann", "one/"] {
        server.call("user.ban", json!({"user": user})).assert_error(400, "bad_request", "user");
        server.call("settings.get", json!({"actor": user})).assert_error(
            400,
            "bad_request",
            "actor",
        );
    }
}

fn a_quota_applies_to_each_user_of_a_tenant(server: &Deployment) {
    for change in [
        "set --tenant slow --rate 1/h --burst 2",
        "set --tier gold --rate 1/h --burst 3",
        "assign slow/gold gold",
        "set slow/star --rate 1/h --burst 4",
    ] {
        server.cli(&format!("quota {change} --json")).json();
    }
    server.wait_for_quota_propagation();
    for (user, expected) in
        [("slow/a", 2), ("slow/b", 2), ("slow/gold", 3), ("slow/star", 4), ("slower/a", 20)]
    {
        let mut socket = login(server, user);
        (0..20).for_each(|_| _ = socket.request("message.send", json!({"to": user, "body": 1})));
        let answers = (0..20).map(|_| socket.next_answer());
        let refused: Vec<_> = answers.filter(|answer| answer["type"] != "ok").collect();
        refused.iter().for_each(|answer| assert_error(answer, "rate_limited", None));
        assert_eq!(20 - refused.len(), expected, "{user}");
    }
}

/// Fills a tenant with every kind of data, and returns the code of a link.
fn populate(server: &Deployment, tenant: &str) -> Value {
    let [ann, ben, loner] = ["ann", "ben", "loner"].map(|subject| format!("{tenant}/{subject}"));
    set_name(server, &ann, "Ann");
    set_name(server, &loner, "Loner");
    act(server, &ann, "message.send", json!({"to": ben, "body": "words"}));
    act(server, &ben, "contact.add", json!({"user": ann}));
    let fields = json!({"actor": ann, "external_id": "lobby"});
    let room = create(server, "group", merged(public_room("Lobby"), fields));
    act(server, &ann, "message.send", room.with(json!({"body": "words"})));
    let club = create(server, "group", json!({"members": [], "join": "request", "tenant": tenant}));
    act(server, &ben, "conversation.join", club.with(json!({})));
    create(server, "channel", json!({"title": "Nobody's", "tenant": tenant}));
    server.cli(&format!("quota set --tenant {tenant} --burst 77 --json")).json();
    json!({"code": server.api("invite.create", room.with(json!({})))["code"]})
}

/// What the backend can read of a tenant.
fn contents(server: &Deployment, tenant: &str) -> Value {
    let (of, names) = (json!({"tenant": tenant}), ["ann", "ben", "loner"]);
    let exports = names.map(|subject| {
        let mut export = export(server, &format!("{tenant}/{subject}"));
        export["profile"] = export["profile"]["contacts"].take();
        export
    });
    let lists = ["conversation.list_all", "directory.list", "channel.list"];
    let quotas = each(&server.cli("quota list --json").json()["tenants"], "tenant");
    json!([
        exports,
        lists.map(|r#type| server.api(r#type, of.clone())),
        quotas.contains(&tenant.to_owned())
    ])
}

#[test]
fn erasing_a_tenant_leaves_nothing_of_it_and_all_of_the_others_also_after_a_restore() {
    let mut server = Deployment::unlimited(WITH_TENANTS);
    let (acme, [code, _]) =
        (json!({"tenant": "acme"}), ["acme", "acme2"].map(|tenant| populate(&server, tenant)));
    let (kept, nothing) = (contents(&server, "acme2"), contents(&server, "unused"));
    assert_ne!(contents(&server, "acme"), nothing);
    assert_eq!(server.api("tenant.get", acme.clone()), json!({"tenant": "acme", "erasing": false}));
    server.cli("backup b --json").json();

    let [mut ann, mut idle, mut other] =
        ["acme/ann", "acme/idle", "acme2/idle"].map(|user| login(&server, user));
    assert_eq!(server.api("tenant.erase", acme.clone())["erasing"], true);
    assert_eq!([ann.close_code(), idle.close_code()], [4501, 4501]);
    other.ok("settings.get", json!({}));
    assert_eq!(refusal(&server, &token_of("acme/unseen")), 4501);
    let late = json!({"title": "Late", "tenant": "acme"});
    server.call("channel.create", late).assert_error(403, "forbidden", "tenant");
    server.kill_and_restart();

    let assert_erased = |server: &Deployment| {
        eventually("the erasure ends", || {
            server.api("tenant.get", acme.clone())["erasing"] == false
        });
        assert!(server.api("tenant.get", acme.clone())["erased_at"].is_u64());
        assert_eq!(contents(server, "acme"), nothing);
        assert_eq!(contents(server, "acme2"), kept);
        server.call("invite.get", &code).assert_error(404, "not_found", "code");
        for user in ["acme/ann", "acme/unseen"] {
            assert_eq!(refusal(server, &token_of(user)), 4500);
        }
    };
    assert_erased(&server);
    server.stop();
    assert_eq!(server.on_data("restore b --force --json").json()["must_repeat"], Value::Null);
    server.start_again();
    assert_erased(&server);

    let fresh = token_with(json!({"org": "acme", "sub": "ann", "iat": now_ms() / 1000}));
    let mut ann = server.login_with("", json!({"token": fresh}));
    assert_eq!((ann.events.len(), ann.history("acme/ben").len()), (0, 0));
    let lobby = json!({"members": ["acme/ann"], "external_id": "lobby"});
    assert_eq!(server.api("group.create", lobby)["created"], true);
    server.stop_and_check();
}

#[test]
fn data_that_has_users_cannot_be_given_tenants() {
    let mut server = Deployment::start();
    // Without tenants, a slash means nothing, and a name has only its 128 bytes.
    let mut ann = server.login("acme/ann");
    ann.say("other/ben", "hi");
    let too_long = json!({"to": format!("a/{}", "b".repeat(127)), "body": 1});
    refuses(&mut ann, "message.send", too_long, "bad_request", "to");
    server.call("tenant.erase", json!({"tenant": "acme"})).assert_error(
        400,
        "bad_request",
        "tenant",
    );
    server.stop();
    serve_with(&mut server, WITH_TENANTS).assert_failed(2, "needs new data");
}
