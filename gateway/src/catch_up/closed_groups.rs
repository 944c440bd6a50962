//! A replay gives each message as it is now. So an outsider who has fallen behind gets no more
//! messages of a group once it is closed, or they would see its later edits.

use futures_util::try_join;
use tidings_protocol::{Kind, UserId};
use tidings_schema::{room::Exposure, tables};
use tidings_store::{Result, Store};

use super::sources::Entry;
use crate::hub::FollowSpan;

/// Takes those events out of `events`, which were resolved from `entries` before this call.
/// `watched` has the spans in which the user read groups from outside.
pub async fn withhold(
    store: &Store,
    user: &UserId,
    watched: &[FollowSpan],
    entries: &[Entry],
    events: &mut Vec<String>,
) -> Result<()> {
    let mut is_withheld = vec![false; entries.len()];
    for span in watched {
        let is_in_span = |(id, event): &Entry| {
            span.holds(*id) && event.points_at().is_some_and(|(group, _)| group == span.channel)
        };
        if !entries.iter().any(is_in_span) {
            continue;
        }
        let (info, own) = try_join!(
            store.get(tables::info(span.channel)),
            store.get(tables::membership(user, span.channel))
        )?;
        // The messages of a group that was deleted are tombstones, which show nothing.
        let info = info.filter(|info| info.recreated <= span.joined);
        if own.is_none()
            && info.is_some_and(|info| info.exposure(Kind::Group) != Exposure::Messages)
        {
            is_withheld
                .iter_mut()
                .zip(entries)
                .for_each(|(is_withheld, entry)| *is_withheld |= is_in_span(entry));
        }
    }
    let mut is_withheld = is_withheld.into_iter();
    events.retain(|_| is_withheld.next() != Some(true));
    Ok(())
}
