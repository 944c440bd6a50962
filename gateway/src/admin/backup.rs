//! A backup, taken while commits go on.
//!
//! A cluster's tables cannot be read at one moment. So the commits that were made during the reading
//! follow, from the journals. Their rows are absolute, so they mend whatever was read half applied.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tidings_bus::messages::lane::HoldJournals;
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::{
    backup::{Block, Encoder, Header},
    row::Row,
    tables,
};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::audit::{Caller, Deed};
use crate::Gateway;

const REMINDER: Duration = Duration::from_millis(500);
/// A reader that has stopped must not hold on to journals and old files for ever.
const READER_PATIENCE: Duration = Duration::from_secs(60);
const JOURNALS_AT_ONCE: usize = 16;

type Pages = mpsc::Sender<Vec<Row>>;

pub fn begin(
    gateway: Arc<Gateway>,
    caller: Caller,
) -> Result<impl Stream<Item = Result<Vec<u8>, Infallible>>, Error> {
    let turn = (gateway.backups.clone().try_acquire_owned())
        .map_err(|_| ErrorCode::Conflict.because("this node is making a backup already"))?;
    let (bytes, mut encoded) = mpsc::channel(1);
    // Also at the start, since a crash would leave no trace of all that was read.
    let audit = move |outcome, why| caller.record(Deed::new("backup", None, why), outcome);
    audit("begun", None);
    tokio::spawn(async move {
        let written = tokio::select! {
            written = write(&gateway, &bytes) => written,
            () = bytes.closed() => None,
        };
        match written.unwrap_or(Err("its reader has gone or stalled".into())) {
            Ok(()) => audit("ok", None),
            Err(why) => {
                tracing::warn!("the backup has failed: {why}");
                audit("failed", Some(why));
            }
        }
        drop(turn);
    });
    Ok(stream::poll_fn(move |cx| encoded.poll_recv(cx)).map(Ok))
}

/// `None` if the reader has gone.
async fn write(gateway: &Gateway, bytes: &mpsc::Sender<Vec<u8>>) -> Option<Result<(), String>> {
    let mut encoder = Encoder::default();
    let mut send =
        async |block| timeout(READER_PATIENCE, bytes.send(encoder.encode(&block))).await.ok()?.ok();
    let (release, lanes) = (gateway.bus.node_info().version, gateway.dataset.lanes);
    send(Block::Header(Header { release, began_at: gateway.clock.now_ms(), lanes })).await?;
    let (pages, mut read) = mpsc::channel(1);
    let forward = async {
        while let Some(rows) = read.recv().await {
            send(Block::Rows(rows)).await.ok_or(())?;
        }
        Ok::<_, ()>(())
    };
    let reading = async {
        tokio::select! {
            outcome = read_all(gateway, pages) => Ok(outcome),
            never = keep_journals(gateway) => match never {},
        }
    };
    let (outcome, ()) = tokio::try_join!(reading, forward).ok()?;
    send(outcome.clone().map_or_else(Block::Failed, |()| Block::End)).await.map(|()| outcome)
}

async fn keep_journals(gateway: &Gateway) -> Infallible {
    while gateway.bus.network().is_some() {
        gateway.bus.publish(HoldJournals).await;
        sleep(REMINDER).await;
    }
    std::future::pending().await
}

async fn read_all(gateway: &Gateway, pages: Pages) -> Result<(), String> {
    if gateway.bus.network().is_some() {
        // For the lanes to hear of it. If one does not, reading its journal fails below.
        sleep(REMINDER).await;
    }
    let applied =
        gateway.store.checkpoints(&gateway.dataset).await.map_err(|cause| cause.to_string())?;
    gateway.store.backend().export(pages.clone()).await.map_err(|cause| cause.to_string())?;
    // Whatever has reached the tables was in a journal first. All ends are taken together, so that
    // the lanes stop at nearly one moment.
    let journals: Vec<_> =
        gateway.dataset.lanes.all().map(|lane| gateway.bus.journal(lane)).collect();
    let ends =
        futures_util::future::try_join_all(journals.iter().map(|journal| journal.last())).await;
    let ends = ends.map_err(|cause| cause.to_string())?;
    let (applied, journals, ends, pages) = (&applied, &journals, &ends, &pages);
    let replay = |lane: u16| async move {
        let at = usize::from(lane);
        let mut after = applied[at].sequence;
        // The journal's own error would advise a reset, which is not called for here.
        let unread = |_| format!("the journal of lane {lane} could not be read; try again");
        while let Some((sequence, mut commit)) =
            journals[at].next(after, ends[at]).await.map_err(unread)?
        {
            commit.rows.push(tables::checkpoint(lane).put(&commit.checkpoint(sequence)));
            drop(pages.send(commit.rows).await);
            after = sequence;
        }
        Ok(())
    };
    let replays: Vec<_> = gateway.dataset.lanes.all().map(replay).collect();
    stream::iter(replays).buffer_unordered(JOURNALS_AT_ONCE).try_collect().await
}
