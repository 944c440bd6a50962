//! Watches a lane's open streams: closes the abandoned ones, and repeats their text for new gateways.

use std::time::Duration;

use tidings_schema::{
    row::Range,
    stream::OpenStreams,
    tables::{self, STREAM_SHARDS},
};
use tokio::time::{Instant, sleep};

use super::Result;
use crate::{
    actor::Actor,
    client::LaneClient,
    features::{
        Command,
        streams::{CheckStream, ForgetStreams},
    },
    rule::In,
    service::DeliveryService,
};

const LONGEST_PERIOD: Duration = Duration::from_secs(2);
/// A node may be on the roster a moment before its gateway listens, so the text is sent twice.
const REPEATS: u8 = 2;
const COMMANDS_AT_ONCE: usize = 32;

pub async fn keep_watching(delivery: &DeliveryService, lane: u16) {
    let (began, timeout) = (Instant::now(), delivery.stream_timeout);
    let (mut roster, mut repeats) = (delivery.bus.watch_roster(), REPEATS);
    loop {
        if roster.has_changed().unwrap_or(false) {
            roster.mark_unchanged();
            repeats = REPEATS;
        }
        // No author could append while the lane was down, so that time does not count.
        let idle_since_ms = match began.elapsed() >= timeout {
            true => delivery.clock.now_ms().saturating_sub(timeout.as_millis() as u64),
            false => 0,
        };
        match check(delivery, lane, idle_since_ms, repeats > 0).await {
            Ok(()) => repeats = repeats.saturating_sub(1),
            Err(cause) => tracing::debug!(lane, "cannot check the open streams: {cause}"),
        }
        sleep(LONGEST_PERIOD.min(timeout / 4)).await;
    }
}

async fn check(
    delivery: &DeliveryService,
    lane: u16,
    idle_since_ms: u64,
    repeats_text: bool,
) -> Result<()> {
    let DeliveryService { store, clock, bus, dataset, .. } = delivery;
    let lists =
        store.scan(tables::open_streams(lane), Range::first(STREAM_SHARDS as usize)).await?;
    let slots: Vec<_> = lists
        .iter()
        .flat_map(|(_, list)| list)
        .map(|(id, seq)| tables::stream(*id, *seq))
        .collect();
    let (mut rows, mut commands) =
        (store.get_each(slots).await?.into_iter(), Vec::<Command>::new());
    for (shard, list) in lists {
        let mut closed = OpenStreams::new();
        for ((conversation, seq), row) in list.into_iter().zip(&mut rows) {
            match row {
                Ok(None) => _ = closed.insert((conversation, seq)),
                Ok(Some(stream))
                    if repeats_text || stream.is_abandoned(idle_since_ms, clock.now_ms()) =>
                {
                    commands.push(In::new(conversation, CheckStream { seq, idle_since_ms }).into());
                }
                Ok(Some(_)) | Err(_) => {}
            }
        }
        if !closed.is_empty() {
            commands.push(ForgetStreams { lane, shard, streams: closed }.into());
        }
    }
    // These are not paced, because a reader is waiting. Whatever fails is found again in the next round.
    let lanes = LaneClient::new(bus, dataset.lanes);
    for some in commands.chunks(COMMANDS_AT_ONCE) {
        lanes.commit(&Actor::SYSTEM, some.to_vec()).await;
    }
    Ok(())
}
