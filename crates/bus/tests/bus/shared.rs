//! What both buses do alike. Each case gets two ends: one bus twice, or two nodes on NATS.

use bytes::Bytes;
use futures_util::future::join_all;
use tidings_bus::{Bus, Unanswered};

use crate::support::*;

macro_rules! on_both_buses {
    ($($case:ident),* $(,)?) => {
        mod in_process {
            $(#[tokio::test]
            async fn $case() {
                let bus = tidings_bus::Bus::in_process(super::node(1));
                super::$case(bus.clone(), bus).await;
            })*
        }
        mod on_nats {
            $(#[tokio::test]
            #[ignore = "needs NATS"]
            async fn $case() {
                let cluster = super::Cluster::new();
                let (here, there) = tokio::join!(cluster.join(1), cluster.join(2));
                super::$case(here, there).await;
            })*
        }
    };
}

on_both_buses!(
    calls_arrive_in_order_and_each_gets_its_own_reply,
    large_calls_and_replies_pass_together,
    a_call_and_its_reply_may_be_larger_than_a_message_of_nats,
    a_broadcast_may_be_larger_than_a_message_of_nats,
    a_shard_that_nobody_serves_has_no_owner,
    a_dropped_request_has_no_owner,
    every_subscriber_hears_each_broadcast_once_and_in_order,
    shards_are_held_until_the_stop,
);

async fn calls_arrive_in_order_and_each_gets_its_own_reply(here: Bus, there: Bus) {
    let mut requests = serve(&there, &here, 3).await;
    let texts: Vec<_> = (0..5000).map(|number| Bytes::from(format!("{number}"))).collect();
    // Unconstrained, so that the calls are made in the order of the list.
    let calls = texts.iter().map(|text| here.call(3, Echo(text.clone()), TIMEOUT));
    let calls = tokio::task::unconstrained(join_all(calls));
    let owner = async {
        let mut waiting = Vec::new();
        for text in &texts {
            let (Echo(heard), responder) = requests.next().await.unwrap();
            assert_eq!(heard, text);
            waiting.push((heard, responder));
        }
        waiting.into_iter().rev().for_each(|(heard, responder)| responder.reply(heard));
    };
    let (replies, ()) = tokio::join!(calls, owner);
    assert_eq!(replies, texts.iter().cloned().map(Ok).collect::<Vec<_>>());
}

async fn large_calls_and_replies_pass_together(here: Bus, there: Bus) {
    let mut requests = serve(&there, &here, 0).await;
    let calls = (0..5).map(|fill| here.call(0, Echo(vec![fill; 400 << 10].into()), TIMEOUT));
    let owner = async {
        for _ in 0..5 {
            let (Echo(heard), responder) = requests.next().await.unwrap();
            responder.reply(vec![heard[0]; 900 << 10].into());
        }
    };
    let (replies, ()) = tokio::join!(join_all(calls), owner);
    for (reply, fill) in replies.into_iter().zip(0..) {
        assert!(reply.unwrap() == vec![fill; 900 << 10]);
    }
}

async fn a_call_and_its_reply_may_be_larger_than_a_message_of_nats(here: Bus, there: Bus) {
    let mut requests = serve(&there, &here, 0).await;
    let texts = [1, (1 << 20) - 8, 1 << 20, 3 << 20, 2].map(patterned);
    let calls = texts.iter().map(|text| here.call(0, Echo(text.clone()), TIMEOUT));
    let owner = async {
        for text in &texts {
            let (Echo(heard), responder) = requests.next().await.unwrap();
            assert!(heard == text, "{} bytes came for {}", heard.len(), text.len());
            responder.reply(heard);
        }
    };
    let (replies, ()) = tokio::join!(join_all(calls), owner);
    assert!(replies == texts.map(Ok));
    assert_eq!(here.call(1, Echo(patterned(3 << 20)), TIMEOUT).await, Err(Unanswered::NoOwner));
}

async fn a_broadcast_may_be_larger_than_a_message_of_nats(here: Bus, there: Bus) {
    let mut heard = there.subscribe::<Echo>();
    eventually("the far end listens", async || {
        here.publish(Echo(Bytes::new())).await;
        !heard.is_empty()
    })
    .await;
    let texts = [3 << 20, 1].map(patterned);
    for text in &texts {
        here.publish(Echo(text.clone())).await;
    }
    for text in texts {
        let mut next = Bytes::new();
        while next.is_empty() {
            next = heard.recv().await.unwrap().0.clone();
        }
        assert!(next == text, "{} bytes came for {}", next.len(), text.len());
    }
}

async fn a_shard_that_nobody_serves_has_no_owner(here: Bus, there: Bus) {
    let mut requests = serve(&there, &here, 1).await;
    let call = |shard| here.call(shard, Echo("hi".into()), TIMEOUT);
    let owner = async { requests.next().await.unwrap().1.reply("ho".into()) };
    let (before, served, after, ()) = tokio::join!(call(2), call(1), call(2), owner);
    assert_eq!(served, Ok("ho".into()));
    assert_eq!([before, after], [Err(Unanswered::NoOwner), Err(Unanswered::NoOwner)]);
}

async fn a_dropped_request_has_no_owner(here: Bus, there: Bus) {
    let mut requests = serve(&there, &here, 0).await;
    let call = here.call(0, Echo("hi".into()), TIMEOUT);
    let (reply, ()) = tokio::join!(call, async { drop(requests.next().await) });
    assert_eq!(reply, Err(Unanswered::NoOwner));
}

async fn every_subscriber_hears_each_broadcast_once_and_in_order(here: Bus, there: Bus) {
    let mut subscribers = [&here, &there, &there].map(Bus::subscribe::<Note>);
    eventually("the far end listens", async || {
        here.publish(Note(0)).await;
        !subscribers[2].is_empty()
    })
    .await;
    for round in [1..100, 100..200] {
        for number in round.clone() {
            here.publish(Note(number)).await;
        }
        for subscriber in &mut subscribers {
            let mut heard = Vec::new();
            while heard.len() < round.len() {
                let note = tokio::time::timeout(TIMEOUT, subscriber.recv()).await.unwrap();
                heard.extend(Some(note.unwrap().0).filter(|number| *number > 0));
            }
            assert_eq!(heard, round.clone().collect::<Vec<_>>());
        }
    }
}

async fn shards_are_held_until_the_stop(here: Bus, there: Bus) {
    let ends = [&here, &there].map(Shards::own);
    eventually("every shard is held", async || {
        (&ends[0].held() | &ends[1].held()).len() == usize::from(SHARDS)
    })
    .await;
    for end in ends {
        end.stop.cancel();
        end.reach(0).await;
    }
}
