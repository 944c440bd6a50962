//! Joining an open group, asking to join, and who succeeds an owner.

use serde_json::{Value, json};

use super::{act, all_pages, create, each, join, link, public_room, refuses, update, users};
use crate::{
    conversations::{Chat, column, discard_events, login},
    support::{Deployment, Setup, Socket},
};

fn by_request(members: &[&str]) -> Value {
    json!({"members": members, "join": "request"})
}

/// The user and state of each `join_request` event since the last look.
#[track_caller]
fn requests_told(socket: &mut Socket, group: &Chat) -> Vec<String> {
    let events =
        group.events(socket, 0).into_iter().filter(|event| event["type"] == "join_request");
    let text = |event: &Value, field: &str| event[field].as_str().unwrap().to_owned();
    events.map(|event| format!("{} {}", text(&event, "user"), text(&event, "state"))).collect()
}

#[track_caller]
fn waiting(server: &Deployment, group: &Chat) -> Vec<String> {
    let call = |page| server.api("join_request.list", page);
    each(&all_pages("requests", group.with(json!({"limit": 2})), call), "user")
}

#[track_caller]
fn owners(server: &Deployment, group: &Chat) -> Vec<String> {
    let page = server.api("member.list", group.with(json!({"limit": 200})));
    let members = each(&page["members"], "user").into_iter().zip(each(&page["members"], "role"));
    members.filter(|(_, role)| role == "owner").map(|(user, _)| user).collect()
}

#[test]
fn users_walk_into_an_open_group_and_ask_to_join_another() {
    let server = Deployment::with("--quota reach=1/h:5");
    anybody_joins_an_open_group(&server);
    admins_answer_requests(&server);

    let [mut pest] = login(&server, ["pest"]);
    let clubs = [(); 6].map(|()| create(&server, "group", by_request(&[])));
    clubs[..5].iter().for_each(|club| assert!(!join(&mut pest, club)));
    clubs[5].refuses(&mut pest, "conversation.join", json!({}), "rate_limited");
    assert_eq!(waiting(&server, &clubs[5]), [""; 0]);
}

fn anybody_joins_an_open_group(server: &Deployment) {
    let [mut host, mut guest] = login(server, ["host", "guest"]);
    let room = Chat::create(&mut host, "group", json!({"members": [], "join": "open"}));
    room.say(&mut host, "before");
    assert!(join(&mut guest, &room) && join(&mut guest, &room));
    room.tells(&mut guest, &["membership added users=[guest] role=member by=guest last_seq=1"]);
    room.say(&mut guest, "after");
    assert_eq!(column(&room.messages(&mut guest), "body"), ["after"]);
    room.remove(&mut host, &["guest"]);
    assert!(join(&mut guest, &room));

    room.remove(&mut guest, &["guest"]);
    server.api("conversation.freeze", room.with(json!({})));
    let listed = create(server, "group", json!({"members": [], "title": "T", "listed": true}));
    for closed in [&room, &listed, &Chat::channel(&mut host, "News", [])] {
        closed.refuses(&mut guest, "conversation.join", json!({}), "forbidden");
    }
    for hidden in [Chat::group(&mut host, &[]), Chat::direct(&mut host, "other", "hi")] {
        hidden.refuses(&mut guest, "conversation.join", json!({}), "not_found");
    }
    assert_eq!(room.roles(&mut host), "host:owner");
}

fn admins_answer_requests(server: &Deployment) {
    let [mut owner, mut admin, mut member, mut zoe] =
        login(server, ["owner", "admin", "member", "zoe"]);
    let club = Chat::create(&mut owner, "group", by_request(&["admin", "member"]));
    club.appoint(&mut owner, &["admin"], "admin");
    let answer = |user: &str, accept: bool| club.with(json!({"user": user, "accept": accept}));
    assert!(!join(&mut zoe, &club) && !join(&mut zoe, &club));
    for user in ["yan", "xia", "wim"] {
        act(server, user, "conversation.join", club.with(json!({})));
    }
    assert_eq!(waiting(server, &club), ["zoe", "yan", "xia", "wim"]);
    assert_eq!(club.ok(&mut admin, "join_request.list", json!({"limit": 1}))["total"], 4);
    assert_eq!(club.get(&mut zoe)["requested"], true);
    for socket in [&mut member, &mut zoe] {
        club.refuses(socket, "join_request.list", json!({}), "forbidden");
        club.refuses(socket, "join_request.answer", answer("zoe", true), "forbidden");
        club.refuses(socket, "member.remove", json!({"users": ["yan", "zoe"]}), "forbidden");
    }
    refuses(&mut admin, "join_request.answer", answer("nobody", true), "not_found", "user");

    admin.ok("join_request.answer", answer("zoe", false));
    assert_eq!(club.get(&mut zoe).get("requested"), None);
    refuses(&mut owner, "join_request.answer", answer("zoe", true), "not_found", "user");
    assert!(!join(&mut zoe, &club));
    club.remove(&mut zoe, &["zoe"]);
    assert!(!join(&mut zoe, &club));
    owner.ok("join_request.answer", answer("zoe", true));
    club.add(&mut owner, &["yan"]);
    act(server, "xia", "invite.accept", link(&mut owner, &club, json!({})));
    assert_eq!(waiting(server, &club), ["wim"]);

    let own = ["pending", "declined", "pending", "withdrawn", "pending", "accepted"];
    let own = own.map(|state| format!("zoe {state}"));
    assert_eq!(requests_told(&mut zoe, &club), own);
    assert_eq!(requests_told(&mut member, &club), [""; 0]);
    let told = requests_told(&mut admin, &club);
    assert_eq!(told[..4], ["zoe pending", "yan pending", "xia pending", "wim pending"]);
    assert_eq!(told[4..], [&own[1..], &["yan accepted".into(), "xia accepted".into()]].concat());
    assert_eq!(requests_told(&mut owner, &club), told);
    assert_eq!(
        club.roles(&mut zoe),
        "admin:admin member:member owner:owner xia:member yan:member zoe:member"
    );
}

#[test]
fn nobody_succeeds_to_an_open_group_merely_by_having_joined_it() {
    let server = Deployment::unlimited("");
    let [mut owner] = login(&server, ["owner"]);
    // The second is stored as a large group.
    for fields in [json!({"members": [], "join": "open"}), public_room("Lobby")] {
        let successor = |owner: &mut Socket, then: &dyn Fn(&mut Socket, &Chat)| {
            let room = Chat::create(owner, "group", fields.clone());
            for user in users("walker", 4) {
                act(&server, &user, "conversation.join", room.with(json!({})));
            }
            then(owner, &room);
            room.remove(owner, &["owner"]);
            discard_events([owner]);
            (owners(&server, &room), room)
        };
        let (none, room) = successor(&mut owner, &|owner, room| {
            act(&server, "holder", "invite.accept", link(owner, room, json!({})));
            update(owner, room, json!({"join": "invite"}));
        });
        assert_eq!(none, [""; 0]);
        server.api("member.role", room.with(json!({"users": ["walker001"], "role": "owner"})));
        assert_eq!(owners(&server, &room), ["walker001"]);
        let appointed =
            successor(&mut owner, &|owner, room| room.appoint(owner, &["walker002"], "admin"));
        assert_eq!(appointed.0, ["walker002"], "{fields}");
        let added = successor(&mut owner, &|owner, room| room.add(owner, &["added"]));
        assert_eq!(added.0, ["added"], "{fields}");
    }
}

/// A cluster refuses a node whose clock is wrong.
mod embedded {
    use super::*;

    #[test]
    fn a_thousand_requests_may_wait_and_each_for_thirty_days() {
        const DAY_MS: u64 = 86_400_000;
        let mut server = Deployment::unlimited("");
        let club = create(&server, "group", by_request(&[]));
        let ask = |server: &Deployment, user: &str| {
            server.call("conversation.join", club.with(json!({"actor": user})))
        };
        let total = |server: &Deployment| {
            server.api("join_request.list", club.with(json!({})))["total"].take()
        };
        std::thread::scope(|scope| {
            for some in users("u", 1000).chunks(50).map(<[_]>::to_vec) {
                let server = &server;
                scope.spawn(move || {
                    some.iter().for_each(|user| assert_eq!(ask(server, user).status, 200))
                });
            }
        });
        ask(&server, "late").assert_error(409, "limit_reached", "");
        for (days, expected) in [(29, 1000), (30, 0)] {
            server.setup = Setup::default().flags(&format!("--clock-offset-ms={}", days * DAY_MS));
            server.kill_and_restart();
            assert_eq!(total(&server), expected);
        }
        let answer = club.with(json!({"user": "u000", "accept": true}));
        server.call("join_request.answer", answer).assert_error(404, "not_found", "user");
        assert_eq!(server.api("user.export", json!({"user": "u000"})).get("join_requests"), None);
        assert_eq!(ask(&server, "late").status, 200);
        assert_eq!(waiting(&server, &club), ["late"]);
    }
}
