//! `tidings trace`: where a message went. Its body is never part of the answer.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream, try_join};
use tidings_gateway::{Acks, catch_up::follow_spans};
use tidings_idgen::Clock;
use tidings_notifier::silence_now;
use tidings_protocol::{
    Error, ErrorCode, EventId, Kind, UserId,
    admin::{Acknowledgement, MessageState, Recipient, Trace, TraceGet},
};
use tidings_push::Push;
use tidings_queries::unavailable;
use tidings_schema::{
    Cursor, Dataset, IdParts, changes::MessageLocation, ids::kind_of, row::Range, tables,
};
use tidings_store::{Result, Store};

const FOLLOWERS_SHOWN: usize = 100;
const CONCURRENT_USERS: usize = 32;

pub struct Tracer {
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub acks: Arc<Acks>,
    pub push: Arc<Push>,
}

impl Tracer {
    pub async fn show(&self, TraceGet { id, user }: TraceGet) -> std::result::Result<Trace, Error> {
        let why =
            "no message has this id. It may be another event's, or older than --inbox-retention";
        let found = self.store.find_message(id).await.map_err(unavailable)?;
        let location = found.ok_or_else(|| ErrorCode::NotFound.because(why).at("id"))?;
        let mut trace = self.follow(id, location, user).await.map_err(unavailable)?;
        let devices = trace.recipients.iter_mut().map(|one| async {
            self.push.devices(&one.user).await.map(|devices| one.push_devices = devices)
        });
        try_join_all(devices).await?;
        Ok(trace)
    }

    async fn follow(
        &self,
        id: EventId,
        location: MessageLocation,
        only: Option<UserId>,
    ) -> Result<Trace> {
        let (store, MessageLocation { conversation, seq, inboxes }) = (&self.store, location);
        let (message, state) =
            try_join!(store.get(tables::message(conversation, seq)), store.state(conversation))?;
        let (message, kind) = (message.filter(|_| seq > state.head.floor), kind_of(conversation));
        let (users, has_later_followers) = match only {
            Some(user) => (vec![user], inboxes.is_none()),
            None if kind == Kind::Channel => {
                let followers = store.followers(conversation, &state, 0, FOLLOWERS_SHOWN).await?;
                (
                    followers.into_iter().map(|(_, user)| user).collect(),
                    state.followers > FOLLOWERS_SHOWN as u64,
                )
            }
            None if state.is_large => {
                // All who got it in an inbox had joined by the time that the group crossed over.
                let shown = inboxes.map_or(FOLLOWERS_SHOWN, |inboxes| inboxes as usize);
                let numbers: Vec<_> =
                    store.roster(conversation).await?.numbers.iter().take(shown).collect();
                (
                    store.numbered_members(conversation, &numbers).await?,
                    state.followers > shown as u64,
                )
            }
            None => (store.members(conversation).await?, false),
        };
        let found = stream::iter(users)
            .map(|user| self.recipient(id, location, user))
            .buffered(CONCURRENT_USERS);
        let recipients: Vec<_> =
            found.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
        Ok(Trace {
            id,
            stored_at: id.unix_ms(),
            conversation,
            kind,
            seq,
            from: message.as_ref().and_then(|message| message.from.user().cloned()),
            state: match message {
                None => MessageState::Gone,
                Some(message) if message.is_deleted() => MessageState::Deleted,
                Some(message) if message.edited_at.is_some() => MessageState::Edited,
                Some(_) => MessageState::Stored,
            },
            stored_for: inboxes.map(u64::from),
            more: inboxes
                .map_or(has_later_followers, |inboxes| recipients.len() < inboxes as usize),
            recipients,
        })
    }

    /// `None` if the message was not stored for this user.
    async fn recipient(
        &self,
        id: EventId,
        location: MessageLocation,
        user: UserId,
    ) -> Result<Option<Recipient>> {
        let store = &self.store;
        let is_theirs = match location.inboxes {
            Some(_) => {
                let rows = store
                    .scan(tables::inbox(&user, tables::time_bucket(id)), Range::first(1).from(id))
                    .await?;
                rows.into_iter().flat_map(|(end, run)| run.events(end)).any(|(own, _)| own == id)
            }
            None => {
                let (sets, cursor) = (store.sets(&user).await?, Cursor::new(0, [id]));
                let (spans, _) = follow_spans(store, &user, &sets, &cursor).await?;
                spans.iter().any(|span| span.channel == location.conversation && span.holds(id))
            }
        };
        if !is_theirs {
            return Ok(None);
        }
        let (member, saved) = try_join!(
            store.get(tables::membership(&user, location.conversation)),
            self.acks.saved(&user)
        )?;
        // Joining again raises both receipts, so those of a later membership prove nothing.
        let member = member.filter(|member| member.joined <= id).unwrap_or_default();
        let devices = saved.into_iter().map(|one| Acknowledgement {
            acknowledged: (!one.is_obsolete).then(|| one.cursor.has_seen(id)),
            device: one.device,
        });
        let (message, now_ms) = ((location.conversation, location.seq), self.clock.now_ms());
        let silence = silence_now((store, &self.dataset), &user, message, now_ms).await?.err();
        Ok(Some(Recipient {
            push_devices: Vec::new(),
            silence,
            user,
            marked_delivered: member.delivered_seq >= location.seq,
            marked_read: member.read_seq >= location.seq,
            devices: devices.collect(),
        }))
    }
}
