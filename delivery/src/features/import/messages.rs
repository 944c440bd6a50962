//! Appending imported messages, each written once with its reactions, edit and pin.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    AttachmentId, ConversationId, Error, ErrorCode, Kind, UserId, admin::import as wire,
    limits::PINS,
};
use tidings_schema::{
    StateUpdate,
    attachment::Destination,
    changes::Change,
    ids::NameHash,
    import::{ImportKey, Imported},
    record::{Author, Deletions, Head, Message, Pins},
    tables::{self, HISTORY_BUCKET},
    thread::{Replies, Reply},
};

use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    features::{
        attachments::{Claim, UploadReads, Uploads},
        mentions::{self, MentionReads},
        pins,
        reactions::{self, IndexPage},
    },
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision},
};

/// The sender has worked out each `seq`, so that a reply can come in one command with its root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportMessages {
    /// If the history no longer ends here, nothing is stored and the answer is a conflict.
    pub after_seq: u64,
    pub messages: Vec<ImportedMessage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedMessage {
    /// It lacks its id, its reactions and its attachments.
    message: Message,
    reactions: Vec<(tidings_protocol::Name, UserId)>,
    pub uploads: Option<Box<Uploads>>,
    weight: usize,
}

impl ImportedMessage {
    /// Checks the limits. The `seq`s are those of its thread's root and of the message that it quotes.
    pub fn new(
        (conversation, key): (ConversationId, ImportKey),
        given: wire::Message,
        thread_seq: Option<u64>,
        reply_to_seq: Option<u64>,
    ) -> Result<Self, Error> {
        given.body.iter().try_for_each(|body| wire::check_json("body", body))?;
        let (weight, is_kept) = (given.weight(), given.body.is_some());
        let nobody = if is_kept { Author::System } else { Author::Erased };
        let message = Message {
            from: given.from.map_or(nobody, Author::User),
            body: given.body,
            own_time: Some(given.at),
            edited_at: given.edited_at.filter(|_| is_kept),
            mentions: mentions::validate(given.mentions.filter(|_| is_kept))?,
            is_pinned: given.pinned && is_kept,
            import_key: Some(key),
            thread_seq,
            reply_to_seq,
            ..Message::blank(Default::default())
        };
        let (reactions, files): (_, Vec<AttachmentId>) =
            if is_kept { (given.reactions, given.attachments) } else { Default::default() };
        let uploads = Uploads::new(files, Destination::Conversation(conversation))?;
        Ok(Self { message, reactions, uploads, weight })
    }

    fn writers(&self) -> impl Iterator<Item = &UserId> {
        self.message.from.user().into_iter().chain(self.reactions.iter().map(|(_, user)| user))
    }
}

pub(crate) struct ImportReads {
    writers: BTreeMap<UserId, LoadedUser>,
    /// The roots that earlier commands have stored.
    roots: BTreeMap<u64, Read<Message>>,
    /// Of the bucket in which the command begins. The later ones are new.
    replies: Read<Replies>,
    deletions: Read<Deletions>,
    pins: Read<Pins>,
    each: Vec<MessageReads>,
}

struct MessageReads {
    mentions: Option<MentionReads>,
    reactions: Option<IndexPage>,
    uploads: UploadReads,
}

/// The rows that several messages may change. They are written once, after the last.
struct SharedRows {
    messages: BTreeMap<u64, Message>,
    replies: BTreeMap<u64, Replies>,
    deletions: BTreeMap<u64, Deletions>,
    pins: Pins,
}

impl ConversationRule for ImportMessages {
    type Reads = ImportReads;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> ImportReads {
        let (id, bucket) = (conversation.id, (self.after_seq + 1) / HISTORY_BUCKET);
        let writers = BTreeSet::from_iter(self.messages.iter().flat_map(ImportedMessage::writers));
        let roots = self.messages.iter().filter_map(|one| one.message.thread_seq);
        let roots = roots.filter(|root| *root <= self.after_seq);
        ImportReads {
            writers: (writers.into_iter())
                .map(|user| (user.clone(), loader.member(conversation, user)))
                .collect(),
            roots: roots.map(|root| (root, loader.read(tables::message(id, root)))).collect(),
            replies: loader.read(tables::replies(id).at(bucket)),
            deletions: loader.read(tables::deletions(id).at(bucket)),
            pins: loader.read(tables::pins(id)),
            each: (self.numbered())
                .map(|(seq, one)| MessageReads {
                    mentions: (one.message.mentions.as_ref())
                        .map(|all| MentionReads::new(loader, conversation, &Actor::SYSTEM, all)),
                    reactions: (!one.reactions.is_empty())
                        .then(|| IndexPage::of_new_message(loader, conversation, seq)),
                    uploads: one.uploads.as_ref().map(|all| all.reads(loader)).unwrap_or_default(),
                })
                .collect(),
        }
    }

    fn decide(
        &self,
        mut reads: ImportReads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        self.check_order(conversation.head(), draft.now_ms)?;
        let mut shared = self.shared_rows(&reads, draft, conversation)?;
        let mut claims = Vec::new();
        for (one, reads) in self.messages.iter().zip(&mut reads.each) {
            let check = |all: &Uploads| {
                all.check(std::mem::take(&mut reads.uploads), draft, &Actor::SYSTEM)
            };
            claims.push(one.uploads.as_deref().map(check).transpose()?);
        }
        draft.quietly(conversation, |draft, conversation| {
            for (((seq, one), own), claim) in self.numbered().zip(&reads.each).zip(claims) {
                let message = one.complete((own, claim), draft, conversation, seq)?;
                advance(conversation, &reads.writers, seq, &message);
                shared.add(draft, conversation.id, seq, message);
            }
            shared.store(draft, conversation);
            record_writers(draft, conversation, reads.writers.values());
            if !conversation.has_log() {
                draft.note_changed_lists(conversation.members.users().iter().cloned());
            } else if conversation.kind == Kind::Channel {
                draft.announce(StateUpdate::Imported(conversation.id));
            }
            Ok(Outcome::Done)
        })
    }

    fn weight(&self) -> usize {
        self.messages.iter().map(|one| one.weight).sum()
    }

    /// A repeat finds that the history has grown.
    fn is_idempotent(&self) -> bool {
        true
    }
}

impl ImportMessages {
    fn numbered(&self) -> impl Iterator<Item = (u64, &ImportedMessage)> {
        (self.after_seq + 1..).zip(&self.messages)
    }

    /// Time must rise with `seq`, because retention and the feed find their place by binary search.
    fn check_order(&self, head: Head, now_ms: u64) -> Result<(), Error> {
        if head.seq != self.after_seq {
            return Err(ErrorCode::Conflict.because("the conversation has changed meanwhile"));
        }
        let times = self.messages.iter().map(|one| one.message.timestamp().unix_ms);
        if !head.last_message_time().into_iter().chain(times).chain([now_ms]).is_sorted() {
            let why = "a message must be no older than the one before it, and not in the future";
            return Err(Error::bad_field("at", why));
        }
        Ok(())
    }

    fn shared_rows(
        &self,
        reads: &ImportReads,
        draft: &Draft,
        conversation: &Conversation,
    ) -> Result<SharedRows, Error> {
        let (bucket, mut messages) = ((self.after_seq + 1) / HISTORY_BUCKET, BTreeMap::new());
        // A root that has expired is not written again, or no purge would find it.
        for (seq, root) in reads.roots.range(conversation.head().floor + 1..) {
            messages.extend(draft.get(*root)?.map(|root| (*seq, root)));
        }
        Ok(SharedRows {
            messages,
            replies: draft.get(reads.replies)?.map(|row| (bucket, row)).into_iter().collect(),
            deletions: draft.get(reads.deletions)?.map(|row| (bucket, row)).into_iter().collect(),
            pins: pins::get(draft, conversation, reads.pins)?,
        })
    }
}

impl ImportedMessage {
    /// Gives the message its id, and writes the rows of its mentions, reactions and files.
    fn complete(
        &self,
        (reads, claim): (&MessageReads, Option<Claim>),
        draft: &mut Draft,
        conversation: &mut Conversation,
        seq: u64,
    ) -> Result<Message, Error> {
        let mut message = Message { id: draft.next_id(), ..self.message.clone() };
        message.to = message.from.user().and_then(|from| conversation.peer_of(from)).cloned();
        if let Some(mentions) = &reads.mentions {
            message.mentions = mentions.check(draft, conversation, &Actor::SYSTEM, None)?;
            mentions.index(draft, conversation, seq, &message);
        }
        if let Some(index) = reads.reactions {
            reactions::import(draft, conversation, index, &mut message, &self.reactions)?;
        }
        if let Some(claim) = claim {
            message.attachments = claim.store_for(draft, message.from.user(), seq);
        }
        Ok(message)
    }
}

/// Moves the head, and the mark of a sender who has read all that came before.
fn advance(
    conversation: &mut Conversation,
    writers: &BTreeMap<UserId, LoadedUser>,
    seq: u64,
    message: &Message,
) {
    let head = &mut conversation.state.head;
    (head.seq, head.id, head.own_time) = (seq, message.id, message.own_time);
    head.has_side_rows = true;
    if message.is_deleted() {
        head.last_deleted = seq;
    }
    if message.thread_seq.is_some() {
        (head.last_reply, head.trailing_replies) = (seq, head.trailing_replies + 1);
        return;
    }
    head.trailing_replies = 0;
    if let Some(sender) = message.from.user().and_then(|user| writers.get(user)) {
        conversation.members.change(sender, |member| member.read_through(seq));
    }
}

/// An export and an erasure must find what each user has written, even one who is no member.
fn record_writers<'a>(
    draft: &mut Draft,
    conversation: &mut Conversation,
    writers: impl Iterator<Item = &'a LoadedUser>,
) {
    for user in writers {
        if conversation.members.contains(user) {
            conversation.members.change(user, |member| member.has_written = true);
            draft.note_changed_lists([user.name()]);
        } else {
            draft.put(tables::written_in(user).at(conversation.id), &conversation.head().seq);
        }
    }
}

impl SharedRows {
    fn add(&mut self, draft: &mut Draft, id: ConversationId, seq: u64, mut message: Message) {
        let (bucket, sender) = (seq / HISTORY_BUCKET, message.from.user());
        if let Some(root) = message.thread_seq {
            self.replies.entry(bucket).or_default().insert(seq);
            let reply = match message.is_deleted() {
                true => Reply::Deleted,
                false => Reply::From(NameHash::of(sender)),
            };
            draft.put(tables::thread(id, root).at(seq), &reply);
            if let Some(root) = self.messages.get_mut(&root) {
                let thread = root.thread.get_or_insert_default();
                thread.add(seq, message.timestamp(), sender);
                if message.is_deleted() {
                    thread.remove(sender);
                }
            }
        }
        if message.is_deleted() {
            self.deletions.entry(bucket).or_default().insert((seq % HISTORY_BUCKET) as u16);
        }
        message.is_pinned &= self.pins.len() < PINS;
        self.pins.extend(message.is_pinned.then_some(seq));
        if let Some(key) = message.import_key {
            draft.put(key.slot(), &Imported { seq, thread_seq: message.thread_seq });
        }
        draft.log(Change::Imported { conversation: id, seq });
        self.messages.insert(seq, message);
    }

    fn store(self, draft: &mut Draft, conversation: &Conversation) {
        let (id, stored_seq) = (conversation.id, conversation.stored_head().seq);
        for (seq, mut message) in self.messages {
            // Clients keep the copy of a root that has the higher revision.
            message.rev += u64::from(seq <= stored_seq);
            draft.put(tables::message(id, seq), &message);
        }
        self.replies.iter().for_each(|(at, row)| draft.put(tables::replies(id).at(*at), row));
        self.deletions.iter().for_each(|(at, row)| draft.put(tables::deletions(id).at(*at), row));
        if !self.pins.is_empty() {
            pins::store(draft, conversation, &self.pins);
        }
    }
}
