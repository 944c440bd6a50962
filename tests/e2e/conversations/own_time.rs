//! Messages with a time of their own. No request sets one, so these tests hand commands to the lanes.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidings_bus::{Bus, Nats, NatsOptions, Node, Role};
use tidings_delivery::{
    DeliveryService,
    command::{Actor, Command, In, LaneClient, Outcome},
    features::messages::SendMessage,
};
use tidings_idgen::Clock;
use tidings_protocol::{ConversationId, Error};
use tidings_schema::tables;
use tidings_store::{Embedded, Store};
use tokio_util::sync::CancellationToken;

use crate::support::{Deployment, Socket, app::finish, eventually, now_ms};

const YEAR_MS: u64 = 365 * 86_400_000;

/// Early in that year.
const fn year(year: u64) -> u64 {
    (year - 1970) * YEAR_MS + YEAR_MS / 4
}

fn message(conversation: &Value, at: u64) -> Command {
    let conversation: ConversationId = serde_json::from_value(conversation.clone()).unwrap();
    let send = SendMessage {
        body: serde_json::from_str(&at.to_string()).unwrap(),
        key: None,
        digest: rand::random(),
        after: None,
        reply_to_seq: None,
        read_seq: None,
        fingerprint: [0; 8],
        names_peer: false,
        may_start_direct: false,
        thread_seq: None,
        mentions: None,
        is_streaming: false,
        is_unchecked: false,
        uploads: None,
        own_time: Some(at),
    };
    In::new(conversation, send).into()
}

/// Commits as Alice: through NATS in a cluster, and otherwise with lanes of its own on the folder.
fn import(server: &mut Deployment, commands: Vec<Command>) -> Vec<Result<Outcome, Error>> {
    let (actor, clock) = (Actor::backend(Some("alice".parse().unwrap())), Clock::default());
    let node = |roles| Node {
        id: 1,
        name: "import".into(),
        version: "0".into(),
        roles,
        ..Node::default()
    };
    if server.node_count() > 1 {
        let keyspace = server.keyspace();
        let (name, urls) = (&keyspace.name, keyspace.nats.split(',').map(Into::into).collect());
        return finish(async {
            let store = keyspace.store().await;
            let lanes = store.get(tables::dataset()).await.unwrap().unwrap().lanes;
            let generation = store.fence().await.unwrap().generation;
            let nats = NatsOptions { urls, namespace: name.clone(), ..Default::default() };
            let nats = Nats::connect(nats).await.unwrap();
            let bus = nats.join(node(Vec::new()), lanes, generation, clock).await.unwrap();
            let results = LaneClient::new(&bus, lanes).commit(&actor, commands).await;
            bus.leave().await;
            results
        });
    }
    server.stop();
    let results = finish(async {
        let store = Store::new(Embedded::open(&server.data(), clock).unwrap());
        let dataset = store.get(tables::dataset()).await.unwrap().unwrap();
        let (bus, lanes) = (Bus::in_process(node(Role::ALL.into())), dataset.lanes);
        let service = Arc::new(DeliveryService::standalone(
            &bus,
            &store,
            dataset,
            clock,
            Duration::from_secs(3600),
        ));
        let stop = CancellationToken::new();
        let serving = bus.own(Role::Delivery, lanes, stop.clone(), |lease| service.serve(lease));
        let committing = async {
            let _stop = stop.clone().drop_guard();
            LaneClient::new(&bus, lanes).commit(&actor, commands).await
        };
        let ((), results) = tokio::join!(serving, committing);
        // The janitor holds the folder's lock until it ends, a moment after its lane.
        while Arc::strong_count(&service) > 1 {
            tokio::task::yield_now().await;
        }
        store.backend().close().await;
        results
    });
    server.start_again();
    results
}

/// One field of every item of a list, read one item to a page.
fn page_through(socket: &mut Socket, r#type: &str, items: &str, field: &str) -> Vec<Value> {
    let (mut all, mut fields) = (Vec::new(), json!({"limit": 1}));
    loop {
        let mut page = socket.ok(r#type, fields);
        all.extend(page[items].as_array().unwrap().iter().map(|item| item[field].clone()));
        match page["next_page_token"].take() {
            Value::Null => return all,
            token => fields = json!({"limit": 1, "page_token": token}),
        }
    }
}

#[test]
fn lists_and_retention_go_by_a_messages_own_time() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let [early, late, live] = ["early", "late", "live"]
        .map(|title| alice.ok("channel.create", json!({"title": title}))["conversation"].take());
    let post = |socket: &mut Socket, channel: &Value| {
        socket.ok("message.send", json!({"conversation": channel, "body": 0}))["at"].take()
    };
    let now = post(&mut alice, &live);

    // By id, `early` is now the latest conversation, and its posts are the newest.
    let posts = [(&late, 2019), (&late, 2024), (&early, 2015), (&early, 2021)];
    let commands = posts.map(|(channel, when)| message(channel, year(when)));
    assert!(import(&mut server, commands.into()).iter().all(Result::is_ok));
    let refused = [message(&late, year(2023)), message(&late, now_ms() + YEAR_MS)];
    for result in import(&mut server, refused.into()) {
        assert_eq!(result.unwrap_err().field.as_deref(), Some("at"));
    }

    let mut alice = server.login("alice");
    let at = |when| json!(year(when));
    assert_eq!(
        page_through(&mut alice, "conversation.list", "conversations", "active_at"),
        [now.clone(), at(2024), at(2021)]
    );
    assert_eq!(
        page_through(&mut alice, "feed.list", "messages", "at"),
        [now.clone(), at(2024), at(2021), at(2019), at(2015)]
    );
    alice.ok("message.edit", json!({"conversation": late, "seq": 2, "body": "edited"}));
    let later = post(&mut alice, &early);
    assert_eq!(
        page_through(&mut alice, "conversation.list", "conversations", "active_at"),
        [later.clone(), now.clone(), at(2024)]
    );

    let since_2022 = format!("--history-retention {}s", (now_ms() - year(2022)) / 1000);
    server.setup = server.setup.clone().flags(&since_2022);
    server.kill_and_restart();
    let mut alice = server.login("alice");
    eventually("the posts from before 2022 are gone", || {
        page_through(&mut alice, "feed.list", "messages", "at")
            == [later.clone(), now.clone(), at(2024)]
    });
}
