//! Waiting for the index, by what the server's health says of it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tidings_protocol::admin::Search;
use tokio::time::sleep;

use crate::server::Server;

/// The setting `--search`.
pub const SWITCH: &str = "TIDINGS_SEARCH";
const INTERVAL: Duration = Duration::from_millis(100);

/// Waits until the index is ready with exactly so many messages, and has not changed for `still`.
/// A build may take any time, so only one that stands still runs out of patience.
pub async fn wait(server: &Server, messages: u64, still: Duration) -> Result<Search> {
    let (mut last, mut changed) = (None, Instant::now());
    loop {
        let search = server.health()?.search;
        let state = search.as_ref().map(|it| (it.ready, it.messages, it.bytes, it.building));
        if state != last {
            (last, changed) = (state, Instant::now());
        }
        match search {
            Some(search) if search.ready == search.shards && search.messages == messages => {
                if changed.elapsed() >= still {
                    return Ok(search);
                }
            }
            other => ensure!(
                changed.elapsed() < server.time_limit,
                "the index should hold {messages} messages, and stays at {other:?}"
            ),
        }
        sleep(INTERVAL).await;
    }
}

/// Fails if a server that should have search off has an index.
pub fn expect_none(server: &Server) -> Result<()> {
    ensure!(server.health()?.search.is_none(), "search did not turn off");
    Ok(())
}
