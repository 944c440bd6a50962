use std::{
    future::pending,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::join_all;
use tidings_bus::NatsError;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use crate::support::*;

#[tokio::test]
#[ignore = "needs NATS"]
async fn holders_take_turns_even_when_one_outlasts_the_expiry() {
    let (cluster, is_busy) = (Cluster::new(), AtomicBool::new(false));
    let hold = async |ms| {
        let work = async {
            assert!(!is_busy.swap(true, SeqCst));
            sleep(Duration::from_millis(ms)).await;
            is_busy.store(false, SeqCst);
            ms
        };
        cluster.connect().await.exclusively(work).await.unwrap()
    };
    let latecomer = async {
        eventually("the lock is held", async || is_busy.load(SeqCst)).await;
        join_all([50, 51, 52, 53].map(hold)).await
    };
    assert_eq!(tokio::join!(hold(6500), latecomer), (6500, vec![50, 51, 52, 53]));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn the_lock_of_a_dead_holder_expires() {
    let cluster = Cluster::new();
    let (dying, next) = tokio::join!(cluster.connect(), cluster.connect());
    let (holding, is_holding) = oneshot::channel();
    let work = async {
        holding.send(()).unwrap();
        pending::<()>().await;
    };
    tokio::select! {
        outcome = dying.exclusively(work) => panic!("{outcome:?}"),
        _ = is_holding => {}
    }
    assert_eq!(timeout(TIMEOUT, next.exclusively(async { 7 })).await, Ok(Ok(7)));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn work_stops_when_the_lock_cannot_be_renewed() {
    let cluster = Cluster::new();
    let work = async {
        let bucket = format!("{}-lock", cluster.0.namespace);
        cluster.jetstream().await.delete_key_value(bucket).await.unwrap();
        sleep(TIMEOUT).await;
    };
    let outcome = cluster.connect().await.exclusively(work).await;
    assert!(matches!(&outcome, Err(NatsError::Unreachable(why)) if why.contains("keep the lock")));
}
