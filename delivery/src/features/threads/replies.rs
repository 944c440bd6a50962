//! What sending or deleting a reply changes besides the reply itself.

use tidings_protocol::{ConversationId, Error, Kind, Mentions, UserId};
use tidings_schema::{
    Event,
    ids::NameHash,
    record::Message,
    row::Key,
    tables::{self, HISTORY_BUCKET},
    thread::{Replies, Reply, Thread},
};

use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    features::common::revision::{self, MessageRead},
    loader::Loader,
    records::Read,
};

use super::{
    get_root, last_reply,
    marks::{MarkRead, OwnMark},
};

/// What it takes to send a reply.
pub(crate) struct ReplyReads {
    root: MessageRead,
    /// The bucket of the history in which the batch starts, and its replies.
    bucket: (u64, Read<Replies>),
    /// Those of everybody whom the reply may make a follower.
    marks: Vec<MarkRead>,
}

impl ReplyReads {
    pub(in crate::features) fn first_read(
        conversation: ConversationId,
        root: Option<u64>,
    ) -> Option<Key> {
        MessageRead::key(conversation, root?)
    }

    pub(in crate::features) fn new(
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
        root: u64,
        mentions: Option<&Mentions>,
    ) -> Self {
        let read = MessageRead::new(loader, conversation, root);
        let stored = read.peek(loader);
        let users = followers(conversation, actor, stored.as_ref(), mentions);
        let marks =
            users.iter().map(|user| MarkRead::new(loader, conversation, user, root)).collect();
        let bucket = next_bucket(conversation);
        Self {
            root: read,
            bucket: (bucket, loader.read(tables::replies(conversation.id).at(bucket))),
            marks,
        }
    }

    /// `mentions` has those that the reply gets.
    pub(in crate::features) fn check(
        self,
        draft: &mut Draft,
        conversation: &Conversation,
        actor: &Actor,
        hidden_seq: u64,
        mentions: Option<&Mentions>,
    ) -> Result<NewReply, Error> {
        let root = get_root(self.root, draft, conversation, hidden_seq)?;
        if self.bucket.0 != next_bucket(conversation) {
            return Err(draft.postpone());
        }
        let mut marks = Vec::new();
        for user in followers(conversation, actor, Some(&root), mentions) {
            let read = self
                .marks
                .iter()
                .find(|mark| *mark.user == user)
                .ok_or_else(|| draft.postpone())?;
            marks.extend(read.get(draft, conversation)?);
        }
        let replies = draft.get(self.bucket.1)?.unwrap_or_default();
        let mentioned = mentions.map(Mentions::users).unwrap_or_default().to_vec();
        Ok(NewReply { root_seq: self.root.seq, root, replies, marks, mentioned })
    }
}

fn next_bucket(conversation: &Conversation) -> u64 {
    (conversation.head().seq + 1) / HISTORY_BUCKET
}

/// The sender of a reply, and those whom it may make followers.
fn followers(
    conversation: &Conversation,
    actor: &Actor,
    root: Option<&Message>,
    mentions: Option<&Mentions>,
) -> Vec<UserId> {
    let author = root.filter(|root| root.thread.is_none()).and_then(|root| root.from.user());
    let pair = conversation.users_of_pair().filter(|_| conversation.kind == Kind::Direct);
    let all = actor
        .user
        .iter()
        .chain(author)
        .chain(pair)
        .chain(mentions.into_iter().flat_map(Mentions::users));
    let mut users: Vec<_> = all.cloned().collect();
    users.sort_unstable();
    users.dedup();
    users
}

/// A reply that has passed every check.
pub(in crate::features) struct NewReply {
    root_seq: u64,
    root: Message,
    replies: Replies,
    marks: Vec<OwnMark>,
    mentioned: Vec<UserId>,
}

impl NewReply {
    /// Moves the marks for the reply `seq`, whose sender had read the thread up to `read_seq`. Returns
    /// whether that leaves earlier replies unread. A mention by name gets through an unfollow, as through a mute.
    pub(in crate::features) fn mark(
        &mut self,
        sender: Option<&UserId>,
        seq: u64,
        read_seq: Option<u64>,
    ) -> bool {
        let mut is_behind = false;
        for mark in &mut self.marks {
            if Some(&mark.user) == sender {
                mark.set_following(true, &self.root);
                mark.read_through(read_seq.unwrap_or(seq).min(seq));
                is_behind = mark.new.read_seq < last_reply(&self.root);
                if !is_behind {
                    mark.read_through(seq);
                }
            } else if mark.new.following.is_none() || self.mentioned.contains(&mark.user) {
                mark.set_following(true, &self.root);
            }
        }
        is_behind
    }

    /// Call this after the reply's own event, so that nobody hears of a reply that they lack.
    pub(in crate::features) fn store(
        mut self,
        draft: &mut Draft,
        conversation: &mut Conversation,
        seq: u64,
        reply: &Message,
    ) {
        let (id, sender) = (conversation.id, reply.from.user());
        self.replies.insert(seq);
        draft.put(tables::replies(id).at(seq / HISTORY_BUCKET), &self.replies);
        draft.put(tables::thread(id, self.root_seq).at(seq), &Reply::From(NameHash::of(sender)));
        let head = &mut conversation.state.head;
        (head.last_reply, head.has_side_rows) = (seq, true);
        update_root(draft, conversation, (self.root_seq, &self.root), |thread| {
            thread.add(seq, reply.timestamp(), sender)
        });
        self.marks.into_iter().for_each(|mark| mark.store(draft, conversation));
    }
}

/// The root of a message that is about to be deleted, if that was a reply as of the last commit.
pub(crate) struct RootRead(Option<MessageRead>);

impl RootRead {
    /// The rule's `first_read` must be the message.
    pub(in crate::features) fn of(
        loader: &mut Loader,
        conversation: &Conversation,
        message: MessageRead,
    ) -> Self {
        let root = message.peek(loader).and_then(|message| message.thread_seq);
        Self(root.map(|root| MessageRead::new(loader, conversation, root)))
    }

    /// `None` if the message is no reply, or its root has expired.
    pub(in crate::features) fn get(
        &self,
        draft: &mut Draft,
        conversation: &Conversation,
        message: &Message,
    ) -> Result<Option<Message>, Error> {
        if message.thread_seq.is_none_or(|root| root <= conversation.head().floor) {
            return Ok(None);
        }
        self.0.ok_or_else(|| draft.postpone())?.get(draft, conversation, 0).map(Some)
    }
}

/// Takes a reply that has just been deleted out of its thread's count.
pub(in crate::features) fn remove_reply(
    draft: &mut Draft,
    conversation: &mut Conversation,
    (seq, reply): (u64, &Message),
    root: Option<Message>,
) {
    let Some(root_seq) = reply.thread_seq.filter(|_| !reply.is_deleted()) else { return };
    draft.put(tables::thread(conversation.id, root_seq).at(seq), &Reply::Deleted);
    if let Some(root) = root {
        update_root(draft, conversation, (root_seq, &root), |thread| {
            thread.remove(reply.from.user())
        });
    }
}

fn update_root(
    draft: &mut Draft,
    conversation: &mut Conversation,
    (seq, old): (u64, &Message),
    change: impl FnOnce(&mut Thread),
) {
    let mut new = old.clone();
    let thread = new.thread.get_or_insert_default();
    change(thread);
    let event = Event::ThreadUpdated {
        conversation: conversation.id,
        seq,
        rev: old.rev + 1,
        thread: thread.to_wire(),
    };
    revision::store(draft, conversation, (seq, old), new, event);
}
