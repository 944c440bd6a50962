//! The spans of logs that a user read once and no longer does.
//!
//! Others can add any number of these, by adding the user to a large group and removing them again.
//! So a catch-up that meets too many goes in legs, and holds only the spans that each leg needs.

use tidings_protocol::{EventId, UserId};
use tidings_schema::{Cursor, row::Range, tables};
use tidings_store::{Result, Store};

use crate::hub::FollowSpan;

/// Each leg reads all later spans again, so legs are long.
const SPANS_PER_LEG: usize = 10_000;

/// Returns the spans that ended after `cursor`. With an id, only those that began by then.
pub async fn read(
    store: &Store,
    user: &UserId,
    cursor: &Cursor,
) -> Result<(Vec<FollowSpan>, Option<EventId>)> {
    let (mut spans, mut leg_end, mut after) = (Vec::new(), None, Some(cursor.lowest()));
    while after.is_some() {
        let rows =
            store.scan(tables::ended_spans(user), Range::first(SPANS_PER_LEG).above(after)).await?;
        after = rows.get(SPANS_PER_LEG - 1).map(|(left, _)| *left);
        for (left, one) in rows {
            if !cursor.has_seen(left) && leg_end.is_none_or(|end| one.joined <= end) {
                let (channel, joined, hidden_seq) = (one.conversation, one.joined, one.hidden_seq);
                spans.push(FollowSpan {
                    channel,
                    joined,
                    left: Some(left),
                    hidden_seq,
                    is_outside: false,
                });
                leg_end = leg_end.or((spans.len() == SPANS_PER_LEG).then_some(left));
            }
        }
    }
    Ok((spans, leg_end))
}
