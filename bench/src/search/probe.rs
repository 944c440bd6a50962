//! Sends words that no other message has, and times how long each takes to be found.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tidings_protocol::{
    Json,
    request::{MessageSearch, MessageSend},
};
use tokio::time::sleep;

use crate::{requester::Requester, server::Server, timings::Timings, wire::User};

/// The gaps vary, so that probes do not fall in step with the index's writes.
const GAP: Range<Duration> = Duration::from_millis(100)..Duration::from_millis(400);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Sends probes for `duration`, and at least one. Each time runs from writing the send.
pub async fn run(server: &Server, [user, peer]: [User; 2], duration: Duration) -> Result<Timings> {
    let mut prober = Requester::connect(server, user).await?;
    let (mut random, mut times) = (SmallRng::seed_from_u64(0), Timings::default());
    let (mut next, mut waiting) = (Instant::now(), VecDeque::new());
    let end = next + duration;
    while next <= end || !waiting.is_empty() {
        if next <= end.min(Instant::now()) {
            // The generated words have no digits.
            let word = format!("probe{:016x}0", random.random::<u64>());
            let body = Json::parse(format!(r#"{{"text":"{word}"}}"#))?;
            let send = MessageSend { to: Some(peer.id()?), ..MessageSend::new(body) };
            let written = Instant::now();
            waiting.push_back((word, prober.call(send).await?.id, written));
            next += random.random_range(GAP);
        }
        // A conversation is indexed in order, so only the oldest probe is worth a search.
        while let Some((word, id, written)) = waiting.front() {
            let hits = prober.call(MessageSearch::new(word.clone())).await?.messages;
            if hits.is_empty() {
                ensure!(written.elapsed() < server.time_limit, "{word} was never found");
                break;
            }
            times.record(written.elapsed());
            ensure!(hits.iter().map(|hit| hit.message.id).eq([*id]), "{word} found other messages");
            waiting.pop_front();
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(times)
}
