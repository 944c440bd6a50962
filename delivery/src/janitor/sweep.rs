//! Walks through all conversations, and deletes the messages that are past the retention period.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use tidings_bus::{Bus, Role};
use tidings_protocol::{ConversationId, Kind};
use tidings_schema::{ids::kind_of, record::Head, tables};
use tokio::time::{Instant, sleep_until};

use super::{Result, history_changes, purge::purge, retry_forever, submit};
use crate::{features::deletion::Trim, rule::In, service::DeliveryService};

/// The lane whose janitor sweeps the conversations of all lanes.
pub const LANE: u16 = 0;
const LONGEST_PERIOD: Duration = Duration::from_secs(3600);
const CONVERSATIONS_PER_READ: usize = 256;
const CONVERSATIONS_AT_ONCE: usize = 4;

/// The retention period in force, which is that of the node that sweeps, whatever this node was
/// given. While no node sweeps, this node's own setting is the best guess.
pub fn history_retention_ms(bus: &Bus) -> Option<u64> {
    match bus.watch_roster().borrow().owner(Role::Delivery, LANE) {
        Some(sweeper) => sweeper.history_retention_ms,
        None => bus.node_info().history_retention_ms,
    }
}

pub async fn keep_sweeping(delivery: &DeliveryService, retention: Duration) {
    loop {
        let (next, mut after) = (Instant::now() + (retention / 10).min(LONGEST_PERIOD), None);
        loop {
            let read = || async {
                let page = delivery.store.conversations(after, CONVERSATIONS_PER_READ);
                Ok(delivery.store.pacer().step(page).await?)
            };
            let conversations = retry_forever("list the conversations", read).await;
            after = conversations.get(CONVERSATIONS_PER_READ - 1).copied();
            let trims = stream::iter(conversations).for_each_concurrent(
                CONVERSATIONS_AT_ONCE,
                |id| async move {
                    // A failure waits for the next sweep, so that one damaged conversation does not stop the others.
                    if let Err(cause) = trim(delivery, id, retention).await {
                        tracing::warn!(conversation = %id, "cannot delete old messages: {cause}");
                    }
                },
            );
            trims.await;
            if after.is_none() {
                break;
            }
        }
        sleep_until(next).await;
    }
}

async fn trim(
    delivery: &DeliveryService,
    conversation: ConversationId,
    retention: Duration,
) -> Result<()> {
    let kept_from = delivery.clock.now_ms().saturating_sub(retention.as_millis() as u64);
    let find_floor = async {
        let head = delivery.store.state(conversation).await?.head;
        Result::Ok((head, last_before(delivery, conversation, head, kept_from).await?))
    };
    let (head, floor) = delivery.store.pacer().step(find_floor).await?;
    if floor > head.floor {
        submit(delivery, In::new(conversation, Trim { floor })).await?;
    }
    if floor > head.purged {
        purge(delivery, conversation).await?;
    }
    if kind_of(conversation) != Kind::Direct {
        history_changes::expire(delivery, conversation, floor, kept_from).await?;
    }
    Ok(())
}

/// Returns the `seq` of the last message sent before `unix_ms`, or else the floor. Usually few
/// messages have expired, so the search starts with small steps.
async fn last_before(
    delivery: &DeliveryService,
    conversation: ConversationId,
    head: Head,
    unix_ms: u64,
) -> Result<u64> {
    if head.timestamp().unix_ms < unix_ms {
        return Ok(head.seq);
    }
    let (mut old, mut new, mut step) = (head.floor, head.seq + 1, 1);
    while old + 1 < new {
        let probe = (old + step).min(old.midpoint(new));
        let message = delivery.store.get(tables::message(conversation, probe)).await?;
        if message.is_some_and(|message| message.timestamp().unix_ms < unix_ms) {
            (old, step) = (probe, step * 2);
        } else {
            new = probe;
        }
    }
    Ok(old)
}
