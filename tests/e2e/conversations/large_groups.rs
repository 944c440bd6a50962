//! Groups that are delivered through a log, and those that are crowded too.

use serde_json::{Value, json};

use super::{CONVERSATIONS, Chat, MEMBERS, column, discard_events, drain, lines, login, paged};
use crate::support::{Deployment, Receiver, assert_error, eventually, numbered};

/// A test cluster that several tests share does not add 1,000 within the time that one request has.
pub fn fill(server: &Deployment, group: &Chat, names: std::ops::Range<usize>) {
    for users in numbered(names).chunks(100) {
        server.api("member.add", group.with(json!({"users": users})));
    }
}

#[test]
fn a_message_an_edit_and_a_reaction_take_a_few_rows_whatever_the_size() {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    for size in [65, 1200] {
        let group = Chat::group(&mut alice, &[]);
        fill(&server, &group, 1..size);
        let rows = || server.metric("tidings_rows_total");
        for (r#type, fields) in [
            ("message.send", json!({"body": "a"})),
            ("message.edit", json!({"seq": 1, "body": "b"})),
            ("message.react", json!({"seq": 1, "reaction": "+"})),
        ] {
            let before = rows();
            group.ok(&mut alice, r#type, fields);
            assert!(
                (1..=10).contains(&(rows() - before)),
                "{type} among {size}: {}",
                rows() - before
            );
        }
    }
}

#[test]
fn a_device_that_was_offline_gets_what_a_live_one_got_across_the_crossing() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    bob.barrier();
    let cursor = bob.cursor();
    let group = Chat::group(&mut alice, &[]);
    group.say(&mut alice, "hidden");
    group.add(&mut alice, &["bob"]);
    group.say(&mut alice, "small");
    fill(&server, &group, 0..70);
    group.say(&mut alice, "large");
    group.edit(&mut alice, 1, "still hidden");
    group.react(&mut alice, 2, "+", true);
    group.remove(&mut alice, &["bob"]);
    group.say(&mut alice, "away");
    group.edit(&mut alice, 3, "edited while away");
    group.add(&mut alice, &["bob"]);
    group.say(&mut alice, "back");

    let live = group.events(&mut bob, 8);
    let summary = |events: &[Value]| {
        column(events, "type").join(" ") + " " + &column(events, "body").join(" ")
    };
    assert_eq!(
        summary(&live),
        "membership message membership message reaction membership membership message \
         null small null large null null null back"
    );
    server.kill_and_restart();
    let mut resumed = server.login_with("bob", json!({"cursor": cursor}));
    let replayed = group.events(&mut resumed, 8);
    assert_eq!(
        (column(&replayed, "id"), summary(&replayed)),
        (column(&live, "id"), summary(&live))
    );
    assert_eq!(column(&group.messages(&mut resumed), "body"), ["back"]);
}

#[test]
fn a_crowd_learns_nothing_of_joins_or_of_who_reacted() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob, mut carol] = login(&server, ["alice", "bob", "carol"]);
    let group = Chat::create(&mut alice, "group", json!({"members": ["bob"], "history": "all"}));
    group.say(&mut alice, "hello");
    fill(&server, &group, 0..998);
    group.react(&mut alice, 1, "+", true);
    discard_events([&mut alice, &mut bob]);

    group.add(&mut alice, &["carol", "dave"]);
    group.react(&mut carol, 1, "+", true);
    group.tells(&mut bob, &["reaction seq=1 rev=2 reaction=+ on=true count=2"]);
    group.tells(
        &mut carol,
        &[
            "membership added users=[carol] role=member by=alice last_seq=1",
            "reaction seq=1 rev=2 user=carol reaction=+ on=true count=2",
        ],
    );
    let reactors = |socket| lines(group.messages(socket)[0]["reactions"].as_array().unwrap());
    assert_eq!(reactors(&mut bob), ["users=[alice] reaction=+ count=2"]);
    assert_eq!(reactors(&mut carol), ["users=[alice,carol] reaction=+ count=2"]);

    group.ok(&mut bob, "typing", json!({}));
    assert_eq!(carol.notice("typing")["user"], "bob");
    assert_eq!(group.ok(&mut bob, "member.list", json!({}))["total"], 1002);
    let listed = column(&paged(&mut bob, MEMBERS, group.with(json!({"limit": 200}))), "user");
    assert_eq!(
        (listed.len(), &listed[..2], &listed[1000..]),
        (1002, &["alice", "bob"].map(String::from)[..], &["carol", "dave"].map(String::from)[..])
    );

    // The earliest member succeeds the owner, though the lane holds none of the members.
    group.remove(&mut alice, &["alice"]);
    group.tells(&mut bob, &["membership role users=[bob] role=owner last_seq=1"]);
    group.refuses(&mut alice, "message.list", json!({}), "not_found");
}

#[test]
fn a_deleted_large_group_is_gone_at_once_and_its_name_can_be_used_again() {
    let server = Deployment::unlimited("");
    let mut bob = server.login("bob");
    for size in [100, 1100] {
        let create = json!({"external_id": format!("room-{size}"), "members": ["bob"]});
        let group = Chat {
            id: server.api("group.create", create.clone())["conversation"].take(),
            kind: "group",
        };
        fill(&server, &group, 0..size);
        group.say(&mut bob, "old");
        discard_events([&mut bob]);
        server.api("conversation.delete", group.with(json!({})));
        group.tells(&mut bob, &["conversation.deleted"]);
        group.refuses(&mut bob, "message.list", json!({}), "not_found");
        group.refuses(&mut bob, "message.send", json!({"body": 1}), "not_found");
        assert!(
            paged(&mut bob, CONVERSATIONS, json!({})).iter().all(|entry| entry["kind"] == "direct")
        );

        let again = json!({"external_id": create["external_id"], "members": ["carol"]});
        eventually("it is created again", || server.call("group.create", &again).status == 200);
        server.api("message.send", group.with(json!({"body": "new"})));
        group.tells(&mut bob, &[]);
        let mut carol = server.login("carol");
        assert_eq!(group.roles(&mut carol), "carol:member");
        assert_eq!(column(&group.messages(&mut carol), "body"), ["new"]);
        assert_eq!(group.get(&mut carol)["unread"], 1);
    }
}

#[test]
fn in_a_crowd_only_those_who_ask_are_reported_as_undelivered() {
    let receiver = Receiver::start();
    let flags = "--webhook-events message.undelivered --undelivered-after 200ms";
    let server = receiver.for_webhooks(flags).start();
    let mut alice = server.login("alice");
    let notify = |group: &Chat, user, level| {
        server.api("conversation.preferences", group.with(json!({"actor": user, "notify": level})))
    };
    let reported = |count| {
        eventually("all are checked", || {
            server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
        });
        column(&receiver.wait("message.undelivered", count), "user")
    };
    let group = Chat::group(&mut alice, &["asks", "quiet"]);
    notify(&group, "asks", "all");
    notify(&group, "quiet", "mentions");
    fill(&server, &group, 0..70);
    group.say(&mut alice, "to a large group");
    let first = reported(71);
    assert!(first.len() == 71 && !first.contains(&"quiet".into()), "{first:?}");
    fill(&server, &group, 70..1000);
    notify(&group, "m999", "all");
    group.say(&mut alice, "to a crowd");
    let mut second = reported(73).split_off(71);
    second.sort();
    assert_eq!(second, ["asks", "m999"]);
}

#[test]
fn the_size_at_the_send_decides_who_is_reported_as_undelivered() {
    let receiver = Receiver::start();
    // Without a delay for the check, the group could not change its size in between.
    let flags = "--webhook-events message.undelivered --undelivered-after 5s";
    let server = receiver.for_webhooks(flags).start();
    let mut alice = server.login("alice");
    let (growing, shrinking) = (Chat::group(&mut alice, &["early"]), Chat::group(&mut alice, &[]));
    fill(&server, &shrinking, 0..1000);
    shrinking.say(&mut alice, "to a crowd");
    server.api("member.remove", shrinking.with(json!({"users": ["m0"]})));
    growing.say(&mut alice, "to one");
    fill(&server, &growing, 0..1000);
    let reported = receiver.wait("message.undelivered", 1);
    eventually("all are checked", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
    assert_eq!(receiver.wait("message.undelivered", 1), reported);
    assert_eq!(column(&reported, "user"), ["early"]);
}

#[test]
fn beyond_the_limit_of_large_groups_a_user_is_invited_and_may_still_join() {
    let mut server = Deployment::unlimited("--idle-timeout 10m");
    let [mut alice] = login(&server, ["alice"]);
    let small = Chat::group(&mut alice, &["bob"]);
    let members = [numbered(1..64), vec!["bob".into()]].concat();
    let mut carol = server.login("carol");
    for _ in 0..27 {
        carol.all_ok("group.create", (0..37).map(|_| json!({"members": members})));
    }
    // This makes each lane count afresh. Until then, several may overshoot the limit a little.
    server.kill_and_restart();
    let [mut alice, mut bob, mut carol] = login(&server, ["alice", "bob", "carol"]);
    let create = |title| json!({"members": numbered(100..164), "title": title});
    let [last, over, declined] =
        ["Last", "Over", "Declined"].map(|title| Chat::create(&mut alice, "group", create(title)));
    discard_events([&mut bob]);
    for group in [&last, &over, &over, &declined] {
        group.add(&mut alice, &["bob"]);
    }
    last.tells(&mut bob, &["membership added users=[bob] role=member by=alice last_seq=0"]);
    over.tells(&mut bob, &["conversation.invited by=alice"]);
    over.refuses(&mut bob, "message.list", json!({}), "not_found");
    declined.remove(&mut bob, &["bob"]);
    declined.refuses(&mut bob, "conversation.join", json!({}), "not_found");
    let invitations =
        |bob: &mut _| lines(&paged(bob, ("invitation.list", "invitations"), json!({"limit": 1})));
    assert_eq!(invitations(&mut bob), ["role=member by=alice title=Over"]);

    over.ok(&mut bob, "conversation.join", json!({}));
    over.say(&mut alice, "welcome");
    over.tells(
        &mut bob,
        &[
            "membership added users=[bob] role=member by=bob last_seq=0",
            "message seq=1 from=alice body=welcome",
        ],
    );
    assert_eq!(invitations(&mut bob), [""; 0]);

    // Nobody loses a place when a group grows, but whoever grows it pays.
    let charged = || server.metric("tidings_charged_bytes_total");
    let before = charged();
    small.ok(&mut alice, "member.add", json!({"users": numbered(100..164)}));
    small.say(&mut alice, "still here");
    assert_eq!(column(&small.events(&mut bob, 2), "type"), ["membership", "message"]);
    eventually("she has paid", || charged() >= before + (16 << 20));

    let course = json!({"members": members, "managed": true, "actor": "alice"});
    let course = server.api("group.create", course)["conversation"].take();
    assert_eq!(bob.ok("conversation.get", json!({"conversation": course}))["role"], "member");

    declined.add(&mut alice, &["bob"]);
    assert_eq!(invitations(&mut bob).len(), 1);
    bob.ok("block.add", json!({"user": "alice"}));
    assert_eq!(invitations(&mut bob), [""; 0]);
    assert_error(&carol.call("conversation.join", small.with(json!({}))), "not_found", None);
}

mod embedded {
    use super::*;

    #[test]
    fn endless_removals_from_a_large_group_do_not_reset_a_backlog() {
        let server = Deployment::unlimited("");
        let [mut alice] = login(&server, ["alice"]);
        let members = [numbered(0..64), vec!["bob".into()]].concat();
        let stays = Chat::create(&mut alice, "group", json!({"members": members}));
        let door = Chat::create(&mut alice, "group", json!({"members": numbered(0..64)}));
        stays.say(&mut alice, "first");
        let turn = door.with(json!({"users": ["bob"]}));
        for _ in 0..51 {
            let types = ["member.add", "member.remove"].repeat(200);
            let asked: Vec<_> = types.iter().map(|one| alice.request(one, turn.clone())).collect();
            asked.into_iter().for_each(|one| assert_eq!(alice.answer(one)["type"], "ok"));
            door.add(&mut alice, &["bob"]);
            door.say(&mut alice, "seen");
            door.remove(&mut alice, &["bob"]);
            door.say(&mut alice, "unseen");
            alice.events.clear();
        }
        stays.say(&mut alice, "last");
        stays.remove(&mut alice, &["bob"]);
        let events = drain(&mut server.login("bob"));
        assert_eq!(events.len(), 4 + 51 * 403);
        let bodies: Vec<_> =
            column(&events, "body").into_iter().filter(|body| body != "null").collect();
        assert_eq!(bodies, [&["first"][..], &["seen"; 51], &["last"]].concat());
    }
}
