//! Reads messages, and adapts them to what one user may see.

use std::ops;

use tidings_protocol::{ConversationId, EventId, Kind, UserId};
use tidings_schema::{
    ids::kind_of, reactions, record::Message, row::Range, stream::Stream, tables,
};
use tidings_store::{Result, Store, UnlessUnreadable};

use crate::conversation_access::ConversationAccess;

const DEPARTURES_PER_READ: usize = 1024;

/// Reads at least one and at most `limit` messages from one end of `seqs`, which must not be empty.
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

/// A stored message that is about to be shown to one user.
pub struct MessageView {
    pub conversation: ConversationId,
    pub seq: u64,
    /// An event id at which the user is known to have been a member.
    pub member_at: EventId,
    pub message: Message,
}

impl MessageView {
    pub fn to_wire(&self) -> tidings_protocol::event::Message {
        self.message.to_wire(self.conversation, self.seq)
    }
}

/// Each of these messages as the reader is shown it, unless it is hidden from them, gone or damaged.
pub async fn shown(
    store: &Store,
    reader: Option<&UserId>,
    access: &ConversationAccess,
    seqs: &[u64],
) -> Result<Vec<Option<MessageView>>> {
    let (conversation, member_at) = (access.conversation, access.member_at());
    let slots = Vec::from_iter(seqs.iter().map(|seq| tables::message(conversation, *seq)));
    let view = |(&seq, stored): (&u64, Result<Option<Message>>)| {
        let message = stored.unless_unreadable()?.flatten();
        let readable = message.filter(|_| access.readable().contains(&seq));
        Ok(readable.map(|message| MessageView { conversation, seq, member_at, message }))
    };
    let views = seqs.iter().zip(store.get_each(slots).await?).map(view).collect::<Result<_>>()?;
    personalize_each(store, reader, views).await
}

/// Like [`personalize`], and keeps the gaps in their places.
pub async fn personalize_each(
    store: &Store,
    user: Option<&UserId>,
    views: Vec<Option<MessageView>>,
) -> Result<Vec<Option<MessageView>>> {
    let is_kept: Vec<_> = views.iter().map(Option::is_some).collect();
    let mut kept =
        personalize(store, user, views.into_iter().flatten().collect()).await?.into_iter();
    Ok(is_kept.into_iter().map(|is_kept| is_kept.then(|| kept.next()).flatten()).collect())
}

/// Every message that is read from the store passes through here before it is shown. With no
/// user, the reader is the system, which sees all of it.
pub async fn personalize(
    store: &Store,
    user: Option<&UserId>,
    mut messages: Vec<MessageView>,
) -> Result<Vec<MessageView>> {
    for one in messages.iter_mut().filter(|one| one.message.is_open()) {
        add_streamed_text(store, one).await?;
    }
    match user {
        Some(user) => personalize_for_replay(store, user, messages).await,
        None => Ok(messages),
    }
}

/// Returns the message's stream, if it is still open.
pub async fn add_streamed_text(store: &Store, view: &mut MessageView) -> Result<Option<Stream>> {
    let stream = store.get(tables::stream(view.conversation, view.seq)).await?;
    if stream.as_ref().and_then(|stream| stream.body_of(&view.message)).is_none() {
        // It was folded or closed after the message was read, so the message has that text now.
        let newer = store.get(tables::message(view.conversation, view.seq)).await?;
        newer.into_iter().for_each(|newer| view.message = newer);
    }
    let stream = stream.filter(|_| view.message.is_open());
    if let Some(body) = stream.as_ref().and_then(|stream| stream.json_of(&view.message)) {
        view.message.body = Some(body);
    }
    Ok(stream)
}

/// Leaves out an open message's latest text, which may be from after the user left. A member's
/// connection gets it as a delta.
pub async fn personalize_for_replay(
    store: &Store,
    user: &UserId,
    mut messages: Vec<MessageView>,
) -> Result<Vec<MessageView>> {
    withhold_later_revisions(store, user, &mut messages).await?;
    add_own_reactions(store, user, &mut messages).await?;
    Ok(messages)
}

/// A user who left a group sees each message as it was when they left. Later deletions still
/// apply, because they reveal nothing.
async fn withhold_later_revisions(
    store: &Store,
    user: &UserId,
    messages: &mut [MessageView],
) -> Result<()> {
    let may_be_revised_after_leaving = |one: &MessageView| {
        kind_of(one.conversation) == Kind::Group
            && one.message.revised > one.member_at
            && (!one.message.is_deleted() || one.message.thread.is_some())
    };
    let mut unchecked: Vec<_> =
        messages.iter_mut().filter(|one| may_be_revised_after_leaving(one)).collect();
    let mut after = unchecked.iter().map(|one| one.member_at).min();
    while after.is_some() && !unchecked.is_empty() {
        let page = Range::first(DEPARTURES_PER_READ).above(after);
        let departures = store.scan(tables::departures(user), page).await?;
        after = departures.get(DEPARTURES_PER_READ - 1).map(|(left, _)| *left);
        for (left, departure) in departures {
            let has_left = |one: &mut &mut MessageView| {
                one.conversation == departure.conversation && one.member_at < left
            };
            for one in unchecked.extract_if(.., has_left).filter(|one| left < one.message.revised) {
                if one.message.is_deleted() {
                    one.message.thread = None;
                    continue;
                }
                let revisions = tables::revisions(one.conversation, one.seq);
                let key = revisions.key.clone();
                let mut kept = store.scan(revisions, Range::first(1).above(Some(left))).await?;
                one.message = kept.pop().ok_or_else(|| store.missing(&key))?.1;
            }
        }
    }
    Ok(())
}

/// Reactions in a channel or a crowded group are only counted, so the user's own are read separately.
async fn add_own_reactions(
    store: &Store,
    user: &UserId,
    messages: &mut [MessageView],
) -> Result<()> {
    let mut posts: Vec<_> =
        messages.iter_mut().filter(|one| one.message.has_unnamed_reactions()).collect();
    let slots: Vec<_> =
        posts.iter().map(|post| tables::reactions(post.conversation, post.seq, user)).collect();
    for (post, own) in posts.iter_mut().zip(store.get_many(slots).await?) {
        let own = own.unwrap_or_default();
        for (reaction, reactors) in &mut post.message.reactions {
            if own.iter().any(|own| reactions::are_same(own, reaction)) {
                reactors.users.insert(user.clone());
            }
        }
    }
    Ok(())
}
