//! Threads: what a reply changes besides itself, and following and reading one.
//!
//! A reply writes nothing for the thread's followers. Each has a mark, and their unread count is
//! worked out from the thread's index when they ask.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, Kind, Mentions, UserId, request::ThreadFollow,
};
use tidings_schema::{
    Event,
    ids::NameHash,
    permission::Operation,
    record::{Message, Pointer},
    row::Key,
    tables::{self, HISTORY_BUCKET, Timeline},
    thread::{Replies, Reply, Thread, ThreadMark},
};

use super::common::revision::{self, MessageRead};
use crate::{
    actor::{Actor, needs_user},
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowThread {
    root: u64,
    on: bool,
}

impl StoredRequest for ThreadFollow {
    const ACTION: Action = Action::Update;
    type Command = In<FollowThread>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let follow = FollowThread { root: self.thread_seq, on: self.on.unwrap_or(true) };
        Ok(In::new(requester.target(self.conversation, self.to)?, follow))
    }
}

impl ConversationRule for FollowThread {
    /// The system has no mark.
    type Reads = (MessageRead, Option<MarkRead>);

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        let mark =
            actor.user.as_ref().map(|user| MarkRead::new(loader, conversation, user, self.root));
        (MessageRead::new(loader, conversation, self.root), mark)
    }

    fn decide(
        &self,
        (root, mark): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member =
            conversation.check(actor, Operation::ChangeOwnState)?.ok_or_else(needs_user)?;
        let root = get_root(root, draft, conversation, member.hidden_seq)?;
        let mut mark =
            mark.ok_or_else(needs_user)?.get(draft, conversation)?.ok_or_else(needs_user)?;
        mark.set_following(self.on, &root);
        mark.store(draft, conversation);
        Ok(Outcome::Done)
    }

    fn adds_content(&self) -> bool {
        self.on
    }
}

fn get_root(
    read: MessageRead,
    draft: &Draft,
    conversation: &Conversation,
    hidden_seq: u64,
) -> Result<Message, Error> {
    let at_field = |refusal: Error| {
        if refusal.code == ErrorCode::NotFound { refusal.at("thread_seq") } else { refusal }
    };
    let root = read.get(draft, conversation, hidden_seq).map_err(at_field)?;
    if let Some(its_root) = root.thread_seq {
        let why =
            format!("threads do not nest, and that message is a reply in the thread of {its_root}");
        return Err(Error::bad_field("thread_seq", why));
    }
    if root.thread.is_none() {
        revision::check_not_deleted(&root).map_err(at_field)?;
    }
    Ok(root)
}

/// What it takes to change one user's mark in one thread.
pub(crate) struct MarkRead {
    user: LoadedUser,
    root: u64,
    row: Read<ThreadMark>,
}

impl MarkRead {
    pub(super) fn new(
        loader: &mut Loader,
        conversation: &Conversation,
        user: &UserId,
        root: u64,
    ) -> Self {
        let row = loader.read(tables::thread_mark(user, conversation.id, root));
        Self { user: loader.member(conversation, user), root, row }
    }

    /// `None` if the user is no member.
    pub(super) fn get(
        &self,
        draft: &Draft,
        conversation: &Conversation,
    ) -> Result<Option<OwnMark>, Error> {
        let Some(member) = conversation.members.get(&self.user) else { return Ok(None) };
        let stored = draft.get(self.row)?;
        let old = ThreadMark::current(stored, member);
        let may_read_root = member.hidden_seq < self.root;
        Ok(Some(OwnMark {
            user: self.user.name(),
            root: self.root,
            may_read_root,
            stored,
            old,
            new: old,
        }))
    }
}

/// A member's mark while a rule changes it.
pub(super) struct OwnMark {
    user: UserId,
    root: u64,
    may_read_root: bool,
    /// It may be from an earlier membership.
    stored: Option<ThreadMark>,
    old: ThreadMark,
    pub new: ThreadMark,
}

impl OwnMark {
    /// A new follower starts with the replies so far read.
    fn set_following(&mut self, on: bool, root: &Message) {
        if on && !self.new.is_following() {
            self.read_through(last_reply(root));
        }
        self.new.following = Some(on);
    }

    pub(super) fn read_through(&mut self, seq: u64) {
        self.new.read_seq = self.new.read_seq.max(seq);
    }

    pub(super) fn store(self, draft: &mut Draft, conversation: &Conversation) {
        let Self { user, root, stored, old, mut new, .. } = self;
        if new == old {
            return;
        }
        let conversation = conversation.id;
        if stored != Some(old) || new.following != old.following {
            new.since = draft.next_id();
            if let Some(earlier) = stored.filter(ThreadMark::is_following) {
                draft.write(Timeline::Threads.entry(&user, earlier.since).delete());
            }
            if new.is_following() {
                draft.put(
                    Timeline::Threads.entry(&user, new.since),
                    &Pointer { conversation, seq: root },
                );
            }
        }
        draft.put(tables::thread_mark(&user, conversation, root), &new);
        let (following, read_seq) = (new.is_following(), new.read_seq);
        if (following, read_seq) != (old.is_following(), old.read_seq) {
            draft.tell(
                &user,
                Event::ThreadMarked { conversation, thread_seq: root, following, read_seq },
            );
        }
    }
}

fn last_reply(root: &Message) -> u64 {
    root.thread.as_ref().map_or(0, |thread| thread.last_seq)
}

/// What it takes to send a reply.
pub(crate) struct ReplyReads {
    root: MessageRead,
    /// The bucket of the history in which the batch starts, and its replies.
    bucket: (u64, Read<Replies>),
    /// Those of everybody whom the reply may make a follower.
    marks: Vec<MarkRead>,
}

impl ReplyReads {
    pub(super) fn first_read(conversation: ConversationId, root: Option<u64>) -> Option<Key> {
        MessageRead::key(conversation, root?)
    }

    pub(super) fn new(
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
    pub(super) fn check(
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
            marks.extend(read.get(draft, conversation)?.filter(|mark| mark.may_read_root));
        }
        let replies = draft.get(self.bucket.1)?.unwrap_or_default();
        Ok(NewReply { root_seq: self.root.seq, root, replies, marks })
    }
}

fn next_bucket(conversation: &Conversation) -> u64 {
    (conversation.head().seq + 1) / HISTORY_BUCKET
}

/// The sender of a reply, and those who follow because of it unless they have said no.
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
pub(super) struct NewReply {
    root_seq: u64,
    root: Message,
    replies: Replies,
    marks: Vec<OwnMark>,
}

impl NewReply {
    /// Moves the marks for the reply `seq`, whose sender had read the thread up to `read_seq`. Returns
    /// whether that leaves earlier replies unread.
    pub(super) fn mark(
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
            } else if mark.new.following.is_none() {
                mark.set_following(true, &self.root);
            }
        }
        is_behind
    }

    /// Call this after the reply's own event, so that nobody hears of a reply that they lack.
    pub(super) fn store(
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
            thread.add(seq, reply.id, sender)
        });
        self.marks.into_iter().for_each(|mark| mark.store(draft, conversation));
    }
}

/// The root of a message that is about to be deleted, if that was a reply as of the last commit.
pub(crate) struct RootRead(Option<MessageRead>);

impl RootRead {
    /// The rule's `first_read` must be the message.
    pub(super) fn of(
        loader: &mut Loader,
        conversation: &Conversation,
        message: MessageRead,
    ) -> Self {
        let root = message.peek(loader).and_then(|message| message.thread_seq);
        Self(root.map(|root| MessageRead::new(loader, conversation, root)))
    }

    /// `None` if the message is no reply, or its root has expired.
    pub(super) fn get(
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
pub(super) fn remove_reply(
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
