//! Followers written straight to the tables, since a million cannot each open a socket in good time.

use anyhow::{Context, Result, bail};
use tidings_idgen::Clock;
use tidings_protocol::ConversationId;
use tidings_schema::{
    Event, IdParts,
    listing::Listing,
    record::{ChannelHead, Membership},
    tables,
};
use tidings_store::Store;

use crate::wire::User;

/// A follow writes the channel's list of followers, its head and its listing, and the user's
/// membership and inbox. Two more rows are not seeded: the commit's row of the change log, and the
/// answer, which is kept for a few minutes in case the gateway retries.
pub const ROWS_PER_FOLLOW: f64 = 7.0;
const FOLLOWS_PER_WRITE: u32 = 8192;

/// Raises a channel's followers to `count`, and gives the number of rows written. The rows are copies
/// of those of its last real follow, whose event id they share. Followers from number `complete` on
/// are only in the channel's list.
pub async fn followers(
    store: &Store,
    channel: ConversationId,
    count: u32,
    complete: u32,
) -> Result<usize> {
    let clock = Clock::default();
    let head =
        store.get(tables::channel_head(channel)).await?.context("the channel has no head")?;
    let listing =
        store.get(tables::listing(channel)).await?.context("the channel is not listed")?;
    let first = u32::try_from(head.follows_ever)?;
    let template = User(first.saturating_sub(1)).id()?;
    let membership = store.get(tables::membership(&template, channel)).await?;
    let membership = membership.context("a follow wrote no membership")?;
    let joined = membership.joined;
    let inbox = |user: &_| tables::inbox(user, tables::time_bucket(joined)).at(joined);
    let mut event = store.get(inbox(&template)).await?.context("a follow wrote no event")?;
    let checkpoint = store.get(tables::checkpoint(joined.lane())).await?;
    let expiry = checkpoint.context("no checkpoint")?.retention.expiry_ms(joined.unix_ms());

    let mut written = 0;
    for start in (first..count).step_by(FOLLOWS_PER_WRITE as usize) {
        let (mut rows, end) = (Vec::new(), count.min(start.saturating_add(FOLLOWS_PER_WRITE)));
        for number in start..end {
            let (user, follow_number) = (User(number).id()?, u64::from(number));
            rows.push(tables::followers(channel, follow_number).at(follow_number).put(&user));
            if number >= complete {
                continue;
            }
            let Event::Membership { users, by, .. } = &mut event.last else {
                bail!("a follow wrote an unexpected event");
            };
            (*users, *by) = (vec![user.clone()], Some(user.clone()));
            rows.push(inbox(&user).put(&event).expiring(expiry));
            let membership = Membership { follow_number, ..membership.clone() };
            rows.push(tables::membership(&user, channel).put(&membership));
        }
        let head = ChannelHead { followers: end.into(), follows_ever: end.into(), ..head };
        rows.push(tables::channel_head(channel).put(&head));
        rows.push(
            tables::listing(channel).put(&Listing { members: end.into(), ..listing.clone() }),
        );
        store.write(&rows, clock.now_ms()).await?;
        written += rows.len();
    }
    Ok(written)
}
