//! Entries leave a journal in bounded time, and leave the server's files with it.

use std::{path::PathBuf, process::Command, thread};

use tempfile::TempDir;
use tidings_bus::{Journal, JournalError};
use tidings_schema::Commit;

use crate::{journal::commit, marker::Marker, port::Port, support::*};

const MINUTE: u64 = 60_000_000;

/// An idle lane's commit.
fn tick(minute: u64) -> Commit {
    commit(minute * MINUTE, 0)
}

fn holding(marker: &Marker, minute: u64) -> Commit {
    let mut commit = tick(minute);
    commit.rows[0].value = Some(marker.0.clone().into());
    commit
}

async fn append_and_apply(journal: &dyn Journal, after: u64, commit: Commit) {
    assert_eq!(journal.append(after, &commit).await, Ok(after + 1));
    journal.trim(after + 1);
}

/// A NATS server whose files the test can read.
struct Server {
    folder: TempDir,
    ports: [Port; 3],
}

impl Server {
    fn start() -> Self {
        let server = Self { folder: TempDir::new().unwrap(), ports: Port::reserve_in_a_row() };
        server.run(&format!("start --only nats --nats-port {}", server.ports[0].address.port()));
        server
    }

    fn run(&self, arguments: &str) {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/servers"));
        script.args(arguments.split_whitespace()).arg("--dir").arg(self.folder.path());
        let output = script.output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || thread::panicking(), "{complaint}");
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("nats-1/data")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.run("stop");
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn the_bodies_of_an_idle_lane_leave_the_files_and_the_journal_goes_on() {
    let server = Server::start();
    let cluster = Cluster(options(&format!("nats://{}", server.ports[0].address)));
    let bus = cluster.join(1).await;
    let (journal, [first, second]) = (bus.journal(0), [(); 2].map(|()| Marker::random()));
    assert_eq!(journal.take_over(0).await, Ok(1));
    append_and_apply(&*journal, 1, holding(&first, 0)).await;
    assert!(first.is_in(&server.data()));
    append_and_apply(&*journal, 2, tick(1)).await;
    eventually("a new owner has emptied it", async || !first.is_in(&server.data())).await;

    append_and_apply(&*journal, 3, holding(&second, 2)).await;
    append_and_apply(&*journal, 4, tick(5)).await;
    assert_eq!(journal.next(3, 5).await, Ok(Some((4, holding(&second, 2)))));
    assert!(second.is_in(&server.data()));
    append_and_apply(&*journal, 5, tick(6)).await;
    eventually("it is emptied again", async || !second.is_in(&server.data())).await;
    assert_eq!(journal.next(5, 6).await, Ok(Some((6, tick(6)))));

    // As if owner and server had died between the purge and the append.
    cluster.stream().await.purge().sequence(7).await.unwrap();
    server.run("kill nats 1");
    server.run("revive nats 1");
    let heir = cluster.join(2).await.journal(0);
    assert_eq!(heir.take_over(6).await, Ok(7));
    assert_eq!(heir.append(6, &tick(7)).await, Err(JournalError::Fenced));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn emptying_spares_what_is_not_applied_and_lifts_no_fence() {
    let cluster = Cluster::new();
    let bus = cluster.join(1).await;
    let journal = bus.journal(0);
    assert_eq!(journal.take_over(0).await, Ok(1));
    append_and_apply(&*journal, 1, tick(0)).await;
    assert_eq!(journal.append(2, &tick(0)).await, Ok(3));
    assert_eq!(journal.take_over(2).await, Ok(4));
    append_and_apply(&*journal, 4, tick(10)).await;
    assert_eq!(journal.next(2, 4).await, Ok(Some((3, tick(0)))));

    // A new owner may be reading from an older checkpoint.
    let heir = cluster.join(2).await.journal(0);
    assert_eq!(heir.take_over(4).await, Ok(6));
    assert_eq!(journal.append(5, &tick(20)).await, Err(JournalError::Fenced));
    assert_eq!(heir.next(4, 6).await, Ok(Some((5, tick(10)))));

    let jetstream = cluster.jetstream().await;
    let config = cluster.stream().await.cached_info().config.clone();
    jetstream.delete_stream(cluster.journal_name()).await.unwrap();
    let mut lost = jetstream.create_stream(config).await.unwrap();
    assert_eq!(journal.append(5, &tick(30)).await, Err(JournalError::Fenced));
    assert_eq!(lost.info().await.unwrap().state.last_sequence, 0);
}
