//! What only calls between processes do.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all};
use tidings_bus::Unanswered;
use tidings_idgen::Clock;
use tidings_schema::Lanes;

use crate::support::*;

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_late_reply_is_a_timeout_and_goes_to_no_other_call() {
    let cluster = Cluster::new();
    let (here, there) = tokio::join!(cluster.join(1), cluster.join(2));
    let mut requests = serve(&there, &here, 0).await;
    let first = here.call(0, Echo("first".into()), Duration::from_secs(1));
    let (first, late) = tokio::join!(first, requests.next());
    assert_eq!(first, Err(Unanswered::TimedOut));
    let owner = async {
        let (_, responder) = requests.next().await.unwrap();
        late.unwrap().1.reply("late".into());
        responder.reply("right".into());
    };
    let (second, ()) = tokio::join!(here.call(0, Echo("second".into()), TIMEOUT), owner);
    assert_eq!(second, Ok("right".into()));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn calls_that_wait_together_travel_in_one_message() {
    let cluster = Cluster::new();
    let here = cluster.join(1).await;
    let client = cluster.jetstream().await.client();
    let mut wire = client.subscribe(format!("{}.call.>", cluster.0.namespace)).await.unwrap();
    let call = |text: &'static str, timeout| here.call(0, Echo(text.into()), timeout);
    let is_heard = async || call("", Duration::from_millis(100)).await == Err(Unanswered::TimedOut);
    eventually("the wire is tapped", is_heard).await;

    let batch = async {
        loop {
            let count =
                wire.next().await.unwrap().payload.windows(4).filter(|w| w == b"ping").count();
            if count > 0 {
                return count;
            }
        }
    };
    tokio::select! {
        count = batch => assert_eq!(count, 20),
        replies = join_all((0..20).map(|_| call("ping", TIMEOUT))) => panic!("{replies:?}"),
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn namespaces_share_nothing() {
    let (ours, theirs) = (Cluster::new(), Cluster::new());
    let (here, there, stranger) = tokio::join!(ours.join(1), ours.join(2), theirs.join(3));
    let _inbox = serve(&there, &here, 0).await;
    assert_eq!(stranger.call(0, Echo("hi".into()), TIMEOUT).await, Err(Unanswered::NoOwner));
    assert_eq!(stranger.roster().nodes, [node(3)]);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_node_of_an_earlier_generation_is_not_heard_and_is_given_nothing() {
    let cluster = Cluster::new();
    let (here, there) = tokio::join!(cluster.join(1), cluster.join(2));
    let joining = cluster.connect().await.join(node(3), Lanes::ONE, 7, Clock::default());
    let earlier = joining.await.unwrap();
    let mut heard = there.subscribe::<Note>();
    let _inbox = serve(&there, &here, 0).await;
    earlier.publish(Note(3)).await;
    assert_eq!(earlier.call(0, Echo("hi".into()), TIMEOUT).await, Err(Unanswered::NoOwner));
    eventually("a broadcast is heard", async || {
        here.publish(Note(1)).await;
        !heard.is_empty()
    })
    .await;
    assert_eq!(*heard.recv().await.unwrap(), Note(1));
    eventually("the node is seen", async || here.roster().nodes.len() == 3).await;
    assert_eq!(here.roster().nodes[2].roles, []);
}
