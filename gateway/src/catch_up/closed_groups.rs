//! A replay gives each message as it is now. So an outsider who has fallen behind gets no more
//! messages once the group is closed or they are banned, or they would see its later edits.

use futures_util::try_join;
use tidings_protocol::{RestrictionKind, UserId};
use tidings_schema::{ids::kind_of, room::Exposure, tables};
use tidings_store::{Result, Store};

use super::sources::Entry;
use crate::hub::FollowSpan;

/// Says for each of `entries` whether it is one of those. Call it after they are resolved.
/// `watched` has the spans in which the user read conversations from outside.
pub async fn withheld(
    store: &Store,
    user: &UserId,
    watched: &[FollowSpan],
    entries: &[Entry],
) -> Result<Vec<bool>> {
    let mut is_withheld = vec![false; entries.len()];
    for span in watched {
        let is_in_span = |(id, event): &Entry| {
            span.holds(*id) && event.points_at().is_some_and(|(group, _)| group == span.channel)
        };
        if !entries.iter().any(is_in_span) {
            continue;
        }
        let (info, own, ban) = try_join!(
            store.get(tables::info(span.channel)),
            store.get(tables::membership(user, span.channel)),
            store.get(tables::restrictions(span.channel, RestrictionKind::Ban).at(user.clone())),
        )?;
        // The messages of a group that was deleted are tombstones, which show nothing.
        let info = info.filter(|info| info.recreated <= span.joined);
        if own.is_none()
            && info.is_some_and(|info| {
                info.exposure(kind_of(span.channel)) != Exposure::Messages
                    || ban.is_some_and(|ban| ban.belongs_to(&info))
            })
        {
            is_withheld
                .iter_mut()
                .zip(entries)
                .for_each(|(is_withheld, entry)| *is_withheld |= is_in_span(entry));
        }
    }
    Ok(is_withheld)
}
