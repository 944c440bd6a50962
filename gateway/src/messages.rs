//! Reading messages, and showing each user only what they may know of them.

use std::ops;

use tidings_protocol::{ConversationId, EventId, Kind, UserId};
use tidings_schema::{ids::kind_of, reactions, record::Message, row::Range, tables};
use tidings_store::{Result, Store};

const DEPARTURES_PER_READ: usize = 1024;

/// At least one and at most `limit` messages from one end of `seqs`, which must not be empty.
pub async fn read(
    store: &Store,
    conversation: ConversationId,
    seqs: &ops::Range<u64>,
    descending: bool,
    limit: usize,
) -> Result<Vec<(u64, Message)>> {
    let partition =
        tables::history(conversation, if descending { seqs.end - 1 } else { seqs.start });
    let range = Range { descending, ..Range::first(limit).from(seqs.start).through(seqs.end - 1) };
    let key = partition.key.clone();
    let rows = store.scan(partition, range).await?;
    if rows.is_empty() { Err(store.missing(&key)) } else { Ok(rows) }
}

/// A stored message on its way to one user.
pub struct Showing {
    pub conversation: ConversationId,
    pub seq: u64,
    /// An id at which the user was a member.
    pub member_at: EventId,
    pub message: Message,
}

impl Showing {
    pub fn to_wire(&self) -> tidings_protocol::event::Message {
        self.message.to_wire(self.conversation, self.seq)
    }
}

/// Every message that is read from the store passes through here before it is shown. The system,
/// which is `None`, sees it as it is.
pub async fn personalize(
    store: &Store,
    user: Option<&UserId>,
    mut messages: Vec<Showing>,
) -> Result<Vec<Showing>> {
    let Some(user) = user else { return Ok(messages) };
    withhold_later_revisions(store, user, &mut messages).await?;
    add_own_reactions(store, user, &mut messages).await?;
    Ok(messages)
}

/// Nobody reads a revision made after they left a group. A deletion they do see, since it only takes away.
async fn withhold_later_revisions(
    store: &Store,
    user: &UserId,
    messages: &mut [Showing],
) -> Result<()> {
    let is_in_doubt = |one: &Showing| {
        kind_of(one.conversation) == Kind::Group
            && one.message.revised > one.member_at
            && !one.message.is_deleted()
    };
    let mut in_doubt: Vec<_> = messages.iter_mut().filter(|one| is_in_doubt(one)).collect();
    let mut after = in_doubt.iter().map(|one| one.member_at).min();
    while after.is_some() && !in_doubt.is_empty() {
        let page = Range::first(DEPARTURES_PER_READ).above(after);
        let departures = store.scan(tables::departures(user, Kind::Group), page).await?;
        after = departures.get(DEPARTURES_PER_READ - 1).map(|(left, _)| *left);
        for (left, departure) in departures {
            let has_left = |one: &mut &mut Showing| {
                one.conversation == departure.conversation && one.member_at < left
            };
            for one in in_doubt.extract_if(.., has_left).filter(|one| left < one.message.revised) {
                let revisions = tables::revisions(one.conversation, one.seq);
                let key = revisions.key.clone();
                let mut kept = store.scan(revisions, Range::first(1).above(Some(left))).await?;
                one.message = kept.pop().ok_or_else(|| store.missing(&key))?.1;
            }
        }
    }
    Ok(())
}

async fn add_own_reactions(store: &Store, user: &UserId, messages: &mut [Showing]) -> Result<()> {
    let mut posts: Vec<_> = messages
        .iter_mut()
        .filter(|one| {
            kind_of(one.conversation) == Kind::Channel && !one.message.reactions.is_empty()
        })
        .collect();
    let slots: Vec<_> =
        posts.iter().map(|post| tables::reactions(post.conversation, post.seq, user)).collect();
    for (post, own) in posts.iter_mut().zip(store.get_many(slots).await?) {
        let own = own.unwrap_or_default();
        for (reaction, reactors) in &mut post.message.reactions {
            if own.iter().any(|own| reactions::are_same(own, reaction)) {
                reactors.users = [user.clone()].into();
            }
        }
    }
    Ok(())
}
