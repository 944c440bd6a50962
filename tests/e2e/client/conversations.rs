//! Groups and channels.

use futures_util::FutureExt;
use serde_json::json;
use tidings_client::{Error, Event, Update};
use tidings_protocol::{
    ErrorCode,
    event::MemberChange,
    request::{ChannelCreate, ChannelFollow, ChannelList, GroupCreate, MessageList},
};

use super::config;
use crate::support::{
    Deployment, Proxy, Traffic,
    app::{App, accepted, finish},
    eventually,
};

fn with_bob() -> GroupCreate {
    GroupCreate::new(vec!["bob".parse().unwrap()])
}

#[track_caller]
fn next_event(app: &mut App) -> Event {
    match app.until(|update| matches!(update, Update::Event(_))) {
        Update::Event(event) => event,
        other => panic!("{other:?}"),
    }
}

#[test]
fn what_happens_in_a_group_arrives_typed() {
    let server = Deployment::start();
    let (mut alice, mut bob) = (App::synced(config(server.url(), "alice")), server.login("bob"));
    let group = finish(alice.client.create_group(with_bob())).unwrap();
    assert_eq!(accepted(vec![alice.client.send_in(group, &json!({"text": "hi"}))]), [1]);
    assert_eq!(alice.texts(1), ["hi"]);

    bob.ok("typing", json!({"conversation": group}));
    alice.until(|update| matches!(update, Update::Typing(typing) if typing.conversation == group && &*typing.user == "bob"));
    let mut event_of = |r#type, mut fields: serde_json::Value| {
        fields["conversation"] = json!(group);
        bob.ok(r#type, fields);
        next_event(&mut alice)
    };
    assert!(
        matches!(event_of("receipt.mark", json!({"read_seq": 1})), Event::Receipt(receipt) if receipt.read_seq == Some(1))
    );
    assert!(
        matches!(event_of("message.react", json!({"seq": 1, "reaction": "+"})), Event::Reaction(reaction) if reaction.count == 1)
    );
    assert!(
        matches!(event_of("message.send", json!({"body": 1})), Event::Message(message) if message.seq == 2)
    );
    assert!(
        matches!(event_of("message.edit", json!({"seq": 2, "body": 2})), Event::Edited(edit) if edit.rev == 1)
    );
    assert!(
        matches!(event_of("message.delete", json!({"seq": 2})), Event::Deleted(deletion) if deletion.rev == 2)
    );
    assert!(
        matches!(event_of("member.remove", json!({"users": ["bob"]})), Event::Membership(left) if left.change == MemberChange::Removed)
    );
}

#[test]
fn a_lost_ok_does_not_double_a_group_or_a_channel() {
    let server = Deployment::start();
    let proxy = Proxy::to(server.address());
    let (alice, mut observer) = (App::synced(config(proxy.url(), "alice")), server.login("alice"));
    let mut listed =
        || observer.ok("conversation.list", json!({}))["conversations"].as_array().unwrap().clone();
    proxy.set(Traffic::DropAnswers);
    let mut group = Box::pin(alice.client.create_group(with_bob()));
    let mut channel = Box::pin(alice.client.create_channel(ChannelCreate::new("News".into())));
    assert!((&mut group).now_or_never().is_none() && (&mut channel).now_or_never().is_none());
    eventually("both are created", || listed().len() == 2);
    proxy.cut();

    let created = [finish(group), finish(channel)].map(|id| json!(id.unwrap()));
    let listed = listed();
    assert_eq!(listed.len(), 2);
    assert!(created.iter().all(|id| listed.iter().any(|entry| entry["conversation"] == *id)));
}

#[test]
fn creating_waits_out_the_quota_and_keeps_a_key_of_the_apps_own() {
    let server = Deployment::with("--quota create=4/s:1");
    let alice = App::synced(config(server.url(), "alice"));
    let create = |key: Option<&str>| {
        let key = key.map(|key| key.parse().unwrap());
        finish(alice.client.create_group(GroupCreate { key, ..with_bob() })).unwrap()
    };
    let [a, b, first, again] = [None, None, Some("trip"), Some("trip")].map(create);
    assert!(a != b && b != first && first == again);
}

#[test]
fn a_follower_gets_posts_and_a_refusal_for_good_is_not_repeated() {
    let server = Deployment::start();
    let [alice, mut bob] = ["alice", "bob"].map(|user| App::synced(config(server.url(), user)));
    let events = finish(alice.client.create_channel(ChannelCreate::new("News".into()))).unwrap();
    finish(bob.client.request_patiently(ChannelFollow::new(events))).unwrap();
    accepted(vec![alice.client.send_in(events, &json!({"text": "Extra!"}))]);
    assert_eq!(bob.texts(1), ["Extra!"]);
    let followed = ChannelList { following: Some(true), ..ChannelList::new() };
    assert_eq!(finish(bob.client.request(followed)).unwrap().channels[0].conversation, events);

    let refusals = [
        finish(bob.client.send_in(events, &1)).err(),
        finish(bob.client.request_patiently(MessageList::new())).err(),
    ];
    let codes = refusals.map(|error| match error {
        Some(Error::Refused(refusal)) => refusal.code,
        other => panic!("not refused: {other:?}"),
    });
    assert_eq!(codes, [ErrorCode::Forbidden, ErrorCode::BadRequest]);
    finish(bob.updates.close()).unwrap();
    assert_eq!(finish(bob.client.create_group(with_bob())), Err(Error::Closed));
}
