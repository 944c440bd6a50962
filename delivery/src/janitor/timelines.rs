//! Removes an erased user from the messages and reports that their timelines point at, and then
//! empties the timelines.

use tidings_protocol::{EventId, UserId};
use tidings_schema::{record::Pointer, row::Range, tables::Timeline};

use super::{
    Result,
    erase_rows::{empty, erase_from_revisions},
    submit_all,
};
use crate::{
    actor::Actor,
    features::{Command, mentions::EraseMention, reports::EraseFromReport},
    rule::In,
    service::DeliveryService,
};

const ENTRIES_AT_ONCE: usize = 256;

/// No lane has made an id above `last`.
pub async fn erase(delivery: &DeliveryService, user: &UserId, last: EventId) -> Result<()> {
    for era in 0..=Timeline::era(last) {
        for timeline in Timeline::ALL {
            let mut after = None;
            loop {
                let page = Range::first(ENTRIES_AT_ONCE).above(after);
                let entries = delivery.store.scan(timeline.partition(user, era), page).await?;
                after = entries.get(ENTRIES_AT_ONCE - 1).map(|(id, _)| *id);
                follow(delivery, user, timeline, entries).await?;
                if after.is_none() {
                    break;
                }
            }
            empty(delivery, timeline.partition(user, era).key).await?;
        }
    }
    Ok(())
}

async fn follow(
    delivery: &DeliveryService,
    user: &UserId,
    timeline: Timeline,
    entries: Vec<(EventId, Pointer)>,
) -> Result<()> {
    let command = |&(id, Pointer { conversation, seq }): &(EventId, Pointer)| -> Option<Command> {
        let user = user.clone();
        match timeline {
            Timeline::Mentions => Some(In::new(conversation, EraseMention { user, seq }).into()),
            Timeline::Reports => Some(EraseFromReport { user, conversation, report: id }.into()),
            Timeline::Threads => None,
        }
    };
    submit_all(delivery, &Actor::SYSTEM, entries.iter().filter_map(command).collect()).await?;
    if let Timeline::Mentions = timeline {
        for (_, Pointer { conversation, seq }) in entries {
            erase_from_revisions(delivery, user, conversation, vec![seq]).await?;
        }
    }
    Ok(())
}
