//! Who joined, left or renamed among the messages of one page.

use std::ops;

use tidings_protocol::{EventId, History, HistoryChange, Kind, frame::encode, limits::PAGE_ITEMS};
use tidings_schema::permission::Operation;
use tidings_schema::{
    row::Range,
    tables::{self, HISTORY_BUCKET},
};
use tidings_store::{Result, Store};

use crate::{budget::Budget, conversation_access::ConversationAccess};

/// A change can name a thousand users, so the small ones say little of the next one's size.
const CHANGES_PER_READ: usize = 32;

/// Returns the changes that follow the messages `seqs`, oldest first, and whether older ones did not
/// fit. The page that begins the readable history also has those before its first message.
pub async fn among(
    store: &Store,
    access: &ConversationAccess,
    seqs: &ops::Range<u64>,
) -> Result<(Vec<HistoryChange>, bool)> {
    let readable = access.readable();
    let begins_history = seqs.start == readable.start && (!seqs.is_empty() || readable.is_empty());
    let (first, mut end) = (seqs.start - u64::from(begins_history), seqs.end);
    let (mut changes, mut budget) = (Vec::new(), Budget::new(PAGE_ITEMS));
    // A group's changes name its members, whom an outsider may not list.
    let is_hidden = access.kind == Kind::Group && access.check(Operation::SeeMembers).is_err();
    if access.kind == Kind::Direct || is_hidden || first >= end {
        return Ok((changes, false));
    }
    let since = visible_since(store, access).await?;
    let mut is_full = false;
    while first < end && !is_full {
        let start = first.max((end - 1) / HISTORY_BUCKET * HISTORY_BUCKET);
        let mut through = Some(tables::change_place(end - 1, EventId(u64::MAX)));
        while let Some(high) = through.filter(|_| !is_full) {
            let low = tables::change_place(start, EventId::default());
            let range = Range::last(CHANGES_PER_READ).from(low).through(high);
            let mut rows =
                store.scan(tables::history_changes(access.conversation, start), range).await?;
            rows.retain(|(_, change)| change.id >= since);
            through = rows.get(CHANGES_PER_READ - 1).and_then(|(place, _)| place.checked_sub(1));
            for change in rows.into_iter().map(|(_, change)| change.into_wire()) {
                is_full |= !budget.admits(encode(&change).len());
                changes.extend((!is_full).then_some(change));
            }
        }
        end = start;
    }
    changes.reverse();
    Ok((changes, is_full))
}

/// The reader is shown no change from before this event.
async fn visible_since(store: &Store, access: &ConversationAccess) -> Result<EventId> {
    let info = store.get(tables::info(access.conversation)).await?.unwrap_or_default();
    let member = access.membership.as_ref();
    let joined = member.filter(|_| info.history == History::Joined).map(|member| member.joined);
    let cleared = member.and_then(|member| member.preferences.cleared);
    Ok(info.recreated.max(joined.max(cleared).unwrap_or_default()))
}
