//! Restarts, dead links and close codes.

use std::time::Duration;

use serde_json::json;
use tidings_client::{Config, Error, Update};
use tidings_protocol::{
    PresenceState, close,
    limits::CONNECTIONS_PER_USER,
    request::{
        ConversationUnwatch, ConversationWatch, PresenceSet, PresenceUnwatch, PresenceWatch,
        ProfileGet,
    },
};

use super::{config, is_connected, is_disconnected};
use crate::support::{
    Deployment, Port, Proxy, Traffic,
    app::{App, accepted, finish},
    numbered, token,
};

fn is_online(user: &str) -> impl Fn(&Update) -> bool {
    move |update| matches!(update, Update::Presence(of) if &*of.user == user && of.state == PresenceState::Online)
}

#[test]
fn a_crash_in_the_middle_of_a_burst_loses_and_doubles_nothing() {
    let mut server = Deployment::with("--rate 500/s --burst 100");
    let alice = App::synced(config(server.url(), "alice"));
    let mut bob = App::synced(config(server.url(), "bob"));
    let mut sends = alice.queue("bob", &numbered(0..600));
    let mut received = bob.texts(50);
    server.kill();
    sends.extend(alice.queue("bob", &numbered(600..700)));
    server.start_again();

    assert_eq!(accepted(sends), Vec::from_iter(1..=700));
    received.extend(bob.texts(650));
    assert_eq!(received, numbered(0..700));
}

#[test]
fn watches_and_presence_state_survive_a_restart() {
    let mut server = Deployment::start();
    let mut alice = App::synced(config(server.url(), "alice").watch("bob").watch("dave"));
    let users = |user: &str| vec![user.parse().unwrap()];
    finish(alice.client.request(PresenceWatch::new(users("carol")))).unwrap();
    finish(alice.client.request(PresenceUnwatch::new(users("dave")))).unwrap();
    finish(alice.client.request(PresenceSet::new(PresenceState::Away))).unwrap();
    server.kill_and_restart();
    alice.until(is_connected);

    let mut dave = server.login("dave");
    let mut seen = dave.ok("presence.watch", json!({"users": ["alice"]}))["users"][0].take();
    if seen["state"] == "offline" {
        seen = dave.presence_of("alice");
    }
    assert_eq!(seen["state"], "away");
    for user in ["bob", "carol"] {
        let _socket = server.login(user);
        alice.until(is_online(user));
    }
    assert_eq!(alice.count(is_online("dave")), 0);
}

#[test]
fn conversation_watches_are_restored_unless_they_were_ended_or_are_refused() {
    let mut server = Deployment::start();
    let mut bob = App::synced(config(server.url(), "bob"));
    let [kept, ended, deleted] = ["kept", "ended", "deleted"].map(|title| {
        let mut created = server.api("channel.create", json!({"title": title}));
        let conversation = serde_json::from_value(created["conversation"].take()).unwrap();
        finish(bob.client.request(ConversationWatch { conversation, to: None })).unwrap();
        conversation
    });
    finish(bob.client.request(ConversationUnwatch { conversation: ended, to: None })).unwrap();
    server.api("conversation.delete", json!({"conversation": deleted}));
    server.kill_and_restart();

    let mut outcomes = [(); 2].map(|()| {
        match bob.until(|one| matches!(one, Update::WatchRestored(_) | Update::WatchLost { .. })) {
            Update::WatchRestored(conversation) => (true, Some(conversation)),
            Update::WatchLost { conversation, .. } => (false, Some(conversation)),
            other => panic!("{other:?}"),
        }
    });
    outcomes.sort();
    assert_eq!(outcomes, [(false, deleted), (true, kept)]);
    for (conversation, text) in [(ended, "unwatched"), (kept, "watched")] {
        server.api("message.send", json!({"conversation": conversation, "body": {"text": text}}));
    }
    assert_eq!(bob.texts(1), ["watched"]);
}

#[test]
fn watched_profiles_and_who_is_online_come_again_after_a_restart() {
    let mut server = Deployment::start();
    let room = json!({"actor": "ann", "members": ["bob", "cy"]});
    let conversation =
        serde_json::from_value(server.api("group.create", room)["conversation"].take()).unwrap();
    let name = |server: &Deployment, user, name| {
        server.api("profile.set", json!({"actor": user, "name": name}))
    };
    name(&server, "ann", "Ann");
    let mut bob = App::synced(config(server.url(), "bob"));
    let users = ["ann", "cy"].map(|user| user.parse().unwrap()).to_vec();
    let found =
        finish(bob.client.request(ProfileGet { users, conversation, watch: Some(true) })).unwrap();
    assert_eq!(found.profiles.len(), 1);
    finish(bob.client.request(ConversationWatch { conversation, to: None })).unwrap();
    server.kill_and_restart();

    let is_named = |update: &Update, user: &str, name: Option<&str>| matches!(update, Update::Profile(one) if &*one.user == user && one.name.as_deref() == name);
    bob.until(
        |update| matches!(update, Update::Occupancy(now) if Some(now.conversation) == conversation),
    );
    bob.until(|update| is_named(update, "ann", Some("Ann")));
    bob.until(|update| is_named(update, "cy", None));
    name(&server, "cy", "Cy");
    bob.until(|update| is_named(update, "cy", Some("Cy")));
    let _ann = server.login("ann");
    bob.until(|update| matches!(update, Update::Occupancy(now) if now.online == 2));
}

#[test]
fn a_silent_link_is_noticed_and_what_it_swallowed_arrives() {
    let server = Deployment::with("--heartbeat 200ms");
    let proxy = Proxy::to(server.address());
    let mut bob = App::synced(config(proxy.url(), "bob"));
    proxy.set(Traffic::Discard);
    server.login("alice").say_all("bob", &numbered(0..20));
    bob.until(is_disconnected);
    proxy.cut();
    assert_eq!(bob.texts(20), numbered(0..20));
}

#[test]
fn clients_spread_out_from_their_first_retry() {
    let mut server = Deployment::start();
    let first = Duration::from_secs(2);
    let connect =
        |user: &String| App::synced(Config::new(server.url(), token(user)).backoff(first, first));
    let mut apps: Vec<_> = numbered(0..100).iter().map(connect).collect();
    server.kill_and_restart();

    let mut quarters = [0; 4];
    for app in &mut apps {
        let Update::Disconnected { retry_in, .. } = app.until(is_disconnected) else { continue };
        quarters[(retry_in.div_duration_f64(first) * 4.0) as usize] += 1;
        app.until(is_connected);
    }
    // An even spread fails this about once in fifteen million runs.
    assert!(quarters.iter().all(|clients| *clients >= 5), "{quarters:?}");
}

#[test]
fn an_evicted_client_stays_away() {
    let server = Deployment::unlimited("");
    let mut oldest = App::synced(config(server.url(), "bob"));
    let _newer: Vec<_> = (0..CONNECTIONS_PER_USER).map(|_| server.login("bob")).collect();
    let Update::Closed(cause) = oldest.until(|_| true) else { panic!("{:?}", oldest.seen) };
    assert!(matches!(cause, Error::ClosedByServer { code: close::EVICTED, .. }), "{cause}");
    assert!(finish(oldest.updates.next()).is_none());
    assert_eq!(finish(oldest.client.send("alice", &1)), Err(cause));
}

#[test]
fn connect_fails_with_its_first_attempt_and_start_keeps_trying() {
    let unused = Port::reserve();
    let error = |url: String| finish(config(url, "alice").connect()).err();
    assert!(matches!(error(format!("ws://{}/v1/ws", unused.address)), Some(Error::Network(_))));
    assert!(matches!(error("no url".into()), Some(Error::Invalid(_))));

    let mut server = Deployment::start();
    server.kill();
    let (client, _) = finish(async { config(server.url(), "alice").start() }).unwrap();
    let sending = client.send("bob", &1);
    server.start_again();
    assert_eq!(accepted(vec![sending]), [1]);
}
