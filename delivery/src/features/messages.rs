//! Sending a message.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, EventId, Json, Kind, Mentions, Name,
    answer::{Marked, Sent},
    frame::encode,
    limits::{CROWD_MEMBERS, FILE_NAME_BYTES},
    request::MessageSend,
    webhook,
};
use tidings_schema::{
    Event, Timestamp,
    attachment::{Destination, State},
    ids,
    permission::Operation,
    record::{Author, Head, Membership, Message, SentKey, Settings},
    row::Key,
    stream::Streaming,
    tables,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    attachments::{Claim, UploadReads, Uploads},
    common::{
        direct, listing, reachable::Reachability, receipt::Receipt, slow_mode::SlowMode, unread,
        validate,
    },
    mentions::{self, MentionReads},
    streams::{self, ListRead, Opening},
    threads::{NewReply, ReplyReads},
};
use crate::{
    actor::{Actor, DIRECT_START, denied},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Body, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SendMessage {
    pub body: Json,
    /// The idempotency key, as the sender gave it.
    pub key: Option<Name>,
    /// The digest of conversation, sender and key. Without a key it is random, so that the gateway
    /// can still retry.
    pub digest: [u8; 16],
    /// The digest of a message that must be committed first.
    pub after: Option<[u8; 16]>,
    pub reply_to_seq: Option<u64>,
    /// How far the sender had read. `None` means everything.
    pub read_seq: Option<u64>,
    /// A hash of what the sender wrote, so that a retry matches even if the hook rewrote the body.
    pub fingerprint: [u8; 8],
    /// Whether the request had `to`. Only such a message starts a direct conversation.
    pub names_peer: bool,
    pub may_start_direct: bool,
    /// For an import: when the message was first sent, in Unix milliseconds.
    pub own_time: Option<u64>,
    pub thread_seq: Option<u64>,
    pub mentions: Option<Mentions>,
    pub is_streaming: bool,
    /// A client streams it past the before-send hook.
    pub is_unchecked: bool,
    pub uploads: Option<Box<Uploads>>,
}

impl StoredRequest for MessageSend {
    const ACTION: Action = Action::Send;
    type Command = In<SendMessage>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self {
            body,
            conversation,
            to,
            key,
            after_key,
            reply_to_seq,
            read_seq,
            thread_seq,
            mentions,
            streaming,
            attachments,
        } = self;
        let target = requester.target(conversation, to)?;
        validate::body(&body)?;
        let (mentions, is_streaming) = (mentions::validate(mentions)?, streaming == Some(true));
        if is_streaming {
            validate::body(&streams::opening_body(&body)?)?;
        }
        let digest_of = |key: &Name| ids::sent_key(target.conversation, requester.user(), key);
        let mut fingerprint = xxh3_64_with_seed(body.text().as_bytes(), reply_to_seq.unwrap_or(0));
        if thread_seq.is_some() || mentions.is_some() || is_streaming {
            fingerprint = xxh3_64_with_seed(
                encode(&(thread_seq, &mentions, is_streaming)).as_bytes(),
                fingerprint,
            );
        }
        let destination = Destination::Conversation(target.conversation);
        let uploads = Uploads::new(attachments.unwrap_or_default(), destination)?;
        for id in uploads.iter().flat_map(|uploads| &uploads.ids) {
            fingerprint = xxh3_64_with_seed(id.0.as_bytes(), fingerprint);
        }
        let command = SendMessage {
            digest: key.as_ref().map_or_else(rand::random, digest_of),
            after: after_key.as_ref().map(digest_of),
            body,
            key,
            reply_to_seq,
            read_seq,
            fingerprint: fingerprint.to_le_bytes(),
            names_peer: target.peer.is_some(),
            may_start_direct: requester.may_start_direct,
            own_time: None,
            thread_seq,
            mentions,
            is_streaming,
            is_unchecked: false,
            uploads,
        };
        Ok(In::new(target, command))
    }
}

pub(crate) struct SendReads {
    key: Read<SentKey>,
    after: Option<Read<SentKey>>,
    reachability: Option<Reachability>,
    slow_mode: SlowMode,
    // These are boxed, because most messages have none of them.
    reply: Option<Box<ReplyReads>>,
    mentions: Option<Box<MentionReads>>,
    streams: Option<ListRead>,
    uploads: UploadReads,
    /// The sender's, if the message needs a receipt.
    settings: Option<Read<Settings>>,
}

/// What a message has besides its body, once that has passed every check.
struct Parts {
    reply: Option<Box<NewReply>>,
    mentions: Option<(Box<MentionReads>, Mentions)>,
    stream: Option<Box<Opening>>,
    uploads: Option<Claim>,
    receipt: Option<Receipt>,
}

impl ConversationRule for SendMessage {
    type Reads = SendReads;

    fn first_read(&self, conversation: ConversationId) -> Option<Key> {
        ReplyReads::first_read(conversation, self.thread_seq)
    }

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, actor: &Actor) -> SendReads {
        // A key above all that the member has used cannot be stored, so it needs no lookup.
        let own = conversation.membership_of(actor);
        let is_new =
            own.zip(self.key.as_ref()).is_some_and(|(own, key)| own.used_keys.exclude(key));
        let (key, mentions) = (tables::sent_key(self.digest), self.mentions.as_ref());
        // Where there is a log, the sender's membership may be loaded only together with these reads.
        let may_need_receipt = match own {
            Some(_) => self.untold_marks(conversation, actor).is_some(),
            None => self.read_seq.is_some_and(|seq| seq < conversation.head().last_top_level()),
        };
        SendReads {
            key: if is_new { loader.known_absent(key) } else { loader.read(key) },
            after: self.after.map(|digest| loader.read(tables::sent_key(digest))),
            reachability: direct::reachability(loader, conversation, actor),
            slow_mode: SlowMode::read(loader, conversation, actor),
            reply: self
                .thread_seq
                .map(|root| ReplyReads::new(loader, conversation, actor, root, mentions).into()),
            mentions: mentions
                .map(|all| MentionReads::new(loader, conversation, actor, all).into()),
            streams: self.is_streaming.then(|| ListRead::new(loader, self.digest[0])),
            uploads: self.uploads.as_ref().map(|uploads| uploads.reads(loader)).unwrap_or_default(),
            settings: actor
                .user
                .as_ref()
                .filter(|_| may_need_receipt)
                .map(|user| loader.read(tables::settings(user))),
        }
    }

    fn decide(
        &self,
        reads: SendReads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (head, sender) = (conversation.head(), actor.user.as_ref());
        // Deleting a conversation frees its keys.
        let first_use = |key: Read<SentKey>| {
            draft.get(key).map(|first| first.filter(|first| first.seq > head.deleted_seq))
        };
        // This comes before the permission, so that a retry is answered even if its sender has left.
        if let Some(first) = first_use(reads.key)? {
            if first.fingerprint != self.fingerprint {
                return Err(ErrorCode::Conflict
                    .because("this key was used for another message")
                    .at("key"));
            }
            return Ok(self.sent(conversation, first.id, first.seq));
        }
        let starts_direct = self.names_peer && conversation.absent_from_pair().next().is_some();
        let hidden_seq = self.check_sender(conversation, actor, starts_direct)?;
        if let Some(after) = reads.after
            && first_use(after)?.is_none()
        {
            return Err(ErrorCode::Conflict
                .because("no message with that key is committed")
                .at("after_key"));
        }
        if self.reply_to_seq.is_some_and(|seq| seq <= hidden_seq || seq > head.seq) {
            return Err(ErrorCode::NotFound.because("no such message").at("reply_to_seq"));
        }
        if let Some(own_time) = self.own_time {
            check_own_time(own_time, head, draft.now_ms)?;
        }
        let mentions = match reads.mentions {
            Some(reads) => reads.check(draft, conversation, actor, None)?.map(|kept| (reads, kept)),
            None => None,
        };
        let kept = mentions.as_ref().map(|(_, kept)| kept);
        let reply = reads
            .reply
            .map(|reads| reads.check(draft, conversation, actor, hidden_seq, kept).map(Box::new))
            .transpose()?;
        let stream =
            reads.streams.map(|list| list.check(draft, &self.body).map(Box::new)).transpose()?;
        let uploads =
            self.uploads.as_ref().map(|all| all.check(reads.uploads, draft, actor)).transpose()?;
        reads.slow_mode.check(draft, conversation, actor)?;
        let receipt = match (self.untold_marks(conversation, actor), reads.settings) {
            (Some((shown, new)), Some(read)) => {
                Some(Receipt { shown, new, settings: draft.get(read)? })
            }
            (Some(_), None) => return Err(draft.postpone()),
            (None, _) => None,
        };
        if starts_direct {
            direct::start(draft, conversation, reads.reachability, sender)?;
        }
        SlowMode::record(draft, conversation, actor);
        Ok(self.append(
            Parts { reply, mentions, stream, uploads, receipt },
            draft,
            conversation,
            actor,
        ))
    }

    fn weight(&self) -> usize {
        let files = self.uploads.as_ref().map_or(0, |uploads| uploads.ids.len());
        self.body.text().len()
            + mentions::weight(self.mentions.as_ref())
            + files * 2 * FILE_NAME_BYTES
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(Question {
            r#type: webhook::BEFORE_SEND,
            field: "body",
            content: Content::Body(Body {
                body: &self.body,
                seq: None,
                key: self.key.as_ref(),
                thread_seq: self.thread_seq,
                mentions: self.mentions.as_ref(),
                is_streaming: self.is_streaming,
                attachments: self
                    .uploads
                    .as_ref()
                    .and_then(|all| all.described.as_deref().ok())
                    .unwrap_or_default(),
            }),
            audience: Audience::Posters,
            retry: if self.key.is_some() { Retry::IfKeyIsUsed(self.digest) } else { Retry::Never },
        })
    }

    fn body_mut(&mut self) -> Option<&mut Json> {
        Some(&mut self.body)
    }

    /// If the key expires just now, the lane refuses the message instead of sending it unchecked.
    fn restrict_to_retry(&mut self) {
        self.after = Some(self.digest);
    }

    fn adds_content(&self) -> bool {
        true
    }

    fn most_reach(&self) -> usize {
        self.names_peer.into()
    }
}

impl SendMessage {
    /// Returns the `seq` up to which messages are hidden from the sender.
    fn check_sender(
        &self,
        conversation: &Conversation,
        actor: &Actor,
        starts_direct: bool,
    ) -> Result<u64, Error> {
        let head = conversation.head();
        let hidden_seq = if starts_direct && conversation.membership_of(actor).is_none() {
            head.seq
        } else {
            let member = conversation.check(actor, Operation::Send)?;
            let is_alone = conversation.kind == Kind::Direct
                && member.is_some_and(|member| member.peer.is_none());
            if is_alone && !starts_direct {
                return Err(ErrorCode::Forbidden.because("the other user has been erased"));
            }
            member.map_or(0, |member| member.hidden_seq).max(head.floor)
        };
        if starts_direct {
            if !self.may_start_direct {
                return Err(denied(DIRECT_START));
            }
            conversation.check(actor, Operation::StartDirect)?;
        }
        Ok(hidden_seq)
    }

    /// How far the sender had read, unless that is everything but replies.
    fn partial_read_seq(&self, member: &Membership, head: &Head) -> Option<u64> {
        let read_seq = self.read_seq?.max(head.floor);
        (read_seq.max(member.own_read_seq()) < head.last_top_level()).then_some(read_seq)
    }

    /// The sender's marks as others see them now, and as they will be, if the message raises them
    /// and is behind. Such a message does not say how far its sender has read.
    fn untold_marks(&self, conversation: &Conversation, actor: &Actor) -> Option<(Marked, Marked)> {
        self.read_seq.filter(|_| self.thread_seq.is_none())?;
        let (member, head) = (conversation.membership_of(actor)?, conversation.head());
        let read_seq = self.partial_read_seq(member, &head)?;
        let mut after = member.clone();
        let is_behind = after.record_send(head.seq + 1, read_seq);
        (is_behind && after.marks() != member.marks())
            .then(|| (member.marks_for_others(), after.marks()))
    }

    fn append(
        &self,
        Parts { mut reply, mentions, stream, uploads, receipt }: Parts,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Outcome {
        let sender = actor.user.as_ref();
        let (id, seq) = (draft.next_id(), conversation.head().seq + 1);
        let head = conversation.head();
        let trailing_replies = if reply.is_some() { head.trailing_replies + 1 } else { 0 };
        let has_side_rows = head.has_side_rows || uploads.is_some();
        conversation.state.head =
            Head { seq, id, own_time: self.own_time, trailing_replies, has_side_rows, ..head };

        let mut is_behind =
            reply.as_mut().is_some_and(|reply| reply.mark(sender, seq, self.read_seq));
        conversation.change_membership_of(actor, |member| {
            if reply.is_none() {
                is_behind =
                    member.record_send(seq, self.partial_read_seq(member, &head).unwrap_or(seq));
                member.shown_marks = None;
            }
            member.has_written = true;
            self.key.iter().for_each(|key| member.used_keys.add(key));
        });
        listing::record_activity(conversation, actor, draft.now_ms);
        let to = match (sender, &conversation.pair) {
            (Some(sender), _) => conversation.peer_of(sender),
            (None, Some([user, same])) if user == same => Some(user),
            (None, _) => None,
        };
        let message = Message {
            from: sender.cloned().map_or(Author::System, Author::User),
            to: to.cloned(),
            key: self.key.clone(),
            body: Some(stream.as_ref().map_or(&self.body, |stream| &stream.body).clone()),
            thread_seq: self.thread_seq,
            mentions: mentions.as_ref().map(|(_, kept)| kept.clone()),
            streaming: if stream.is_some() { Streaming::Open } else { Streaming::Never },
            reply_to_seq: self.reply_to_seq,
            attachments: uploads
                .map(|claim| claim.store(draft, State::Sent(seq)))
                .unwrap_or_default(),
            own_time: self.own_time,
            is_behind,
            is_to_crowd: conversation.kind == Kind::Group && conversation.size() > CROWD_MEMBERS,
            ..Message::blank(id)
        };
        draft.put(tables::message(conversation.id, seq), &message);
        let key =
            tables::sent_key(self.digest).put(&SentKey { id, seq, fingerprint: self.fingerprint });
        draft.write(key.expiring(draft.expiry(id)));
        let event = Event::Message { conversation: conversation.id, seq };
        let for_parts =
            (reply.is_some() || mentions.is_some() || stream.is_some()).then(|| message.clone());
        let tells_unread = is_behind && reply.is_none();
        draft.deliver(id, conversation.audience(id, None), event, Some(message));
        if let Some(message) = for_parts {
            mentions
                .into_iter()
                .for_each(|(reads, _)| reads.index(draft, conversation, seq, &message));
            reply.into_iter().for_each(|reply| reply.store(draft, conversation, seq, &message));
            if let Some(stream) = stream {
                stream.store(draft, conversation, seq, message.from, self.is_unchecked);
            }
        }
        if let Some((receipt, user)) = receipt.zip(sender) {
            receipt.send(draft, conversation, user);
        }
        if tells_unread {
            unread::tell(draft, conversation, actor);
        }
        self.sent(conversation, id, seq)
    }

    fn sent(&self, conversation: &Conversation, id: EventId, seq: u64) -> Outcome {
        let at = Timestamp::new(id, self.own_time).unix_ms;
        Outcome::Sent(Sent { id, conversation: conversation.id, seq, at })
    }
}

/// Time must rise with `seq`, because retention and the feed find their place by binary search.
fn check_own_time(own_time: u64, head: Head, now_ms: u64) -> Result<(), Error> {
    if own_time > now_ms {
        return Err(Error::bad_field("at", "a message's time must not be in the future"));
    }
    if head.seq > head.floor && own_time < head.timestamp().unix_ms {
        return Err(Error::bad_field("at", "a message must not be older than the one before it"));
    }
    Ok(())
}
