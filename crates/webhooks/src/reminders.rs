//! The webhooks for each recipient of a message: `message.undelivered` and `message.unread`.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_notifier::{Candidate, Outcome, Planned, Transport, screen, silence_now};
use tidings_protocol::{
    EventId, Kind, UserId,
    webhook::{Envelope, Undelivered},
};
use tidings_schema::{
    Cursor, IdParts,
    ids::{digest, kind_of},
    notification_queue::{Burst, Job, Priority, WEBHOOK_SERVICE},
    row::Range,
    tables,
    webhook_job::Reminder,
};
use tidings_store::{Result, UnlessUnreadable};

use crate::{call, context::Context};

const CONCURRENT_READS: usize = 16;

pub struct Reminders {
    pub context: Arc<Context>,
    pub kind: Reminder,
}

#[async_trait]
impl Transport for Reminders {
    async fn plan(&self, mut candidates: Vec<Candidate>) -> Result<Vec<Planned>> {
        candidates.retain(|one| kind_of(one.burst.conversation) != Kind::Channel);
        let mut owed = screen(&self.context.store, candidates).await?;
        owed.retain(|one| one.may_be_owed);
        if self.kind == Reminder::Undelivered {
            owed.retain(|one| {
                let seq = one.candidate.burst.first_seq;
                one.member.as_ref().is_none_or(|member| member.delivered_seq < seq)
            });
            // Each user's cursors are read only once.
            let users: HashSet<_> = owed.iter().map(|one| one.candidate.user.clone()).collect();
            let cursors = stream::iter(users).map(|user| async move {
                Result::Ok((user.clone(), self.acknowledged(&user).await?))
            });
            let cursors: HashMap<_, _> =
                cursors.buffer_unordered(CONCURRENT_READS).try_collect().await?;
            owed.retain(|one| !cursors[&one.candidate.user].has_seen(one.candidate.burst.first_id));
        }
        let service = Arc::<str>::from(WEBHOOK_SERVICE);
        let jobs = owed.into_iter().map(|one| {
            let Candidate { burst, user, priority, .. } = one.candidate;
            Planned {
                service: service.clone(),
                priority,
                delay: Duration::ZERO,
                burst,
                user,
                device: None,
            }
        });
        Ok(jobs.collect())
    }

    async fn attempt(&self, job: &Job, _: Priority) -> Outcome {
        let Context { settings, metrics, .. } = &*self.context;
        let due_ms = job.burst.first_id.unix_ms() + settings.after(self.kind).as_millis() as u64;
        let data = self.payload(job).await;
        let body =
            data.map(|data| data.map(|data| Envelope::encode(self.kind.r#type(), due_ms, data)));
        let outcome = call::post(&self.context, &self.webhook_id(job), body).await;
        metrics.count(&outcome);
        match outcome {
            call::Outcome::Sent => Outcome::Sent,
            call::Outcome::Skipped => Outcome::Skipped,
            call::Outcome::Refused(reason) => Outcome::Refused(reason),
            call::Outcome::Down(reason) => Outcome::Down { reason, retry_after: None },
        }
    }
}

impl Reminders {
    /// The id is the same in every attempt. A user's name may be any text, so a header gets only its digest.
    fn webhook_id(&self, Job { burst, user, .. }: &Job) -> String {
        let suffix = if self.kind == Reminder::Unread { "_unread" } else { "" };
        let user = u128::from_be_bytes(digest(&[user.as_bytes()]));
        format!("evt_{}_{user:032x}{suffix}", burst.first_id)
    }

    /// The furthest position that any of the user's devices has acknowledged. Acknowledgements from
    /// before a restore count, even if it added lanes, since those messages were delivered.
    async fn acknowledged(&self, user: &UserId) -> Result<Cursor> {
        let Context { store, dataset, .. } = &*self.context;
        let mut furthest = dataset.place(dataset.lanes.all().map(|_| EventId::default()));
        let saved = store.scan(tables::cursors(user), Range::first(tables::STORED_DEVICES)).await;
        // Damaged cursors count as none: one extra notification is better than blocking all others.
        for (_, saved) in saved.unless_unreadable()?.unwrap_or_default() {
            if dataset.continues(&saved.cursor) {
                furthest.merge(&saved.cursor);
            }
        }
        Ok(furthest)
    }

    /// The data of the webhook, or `None` if the user does not need a notification.
    async fn payload(&self, Job { burst, user, .. }: &Job) -> Result<Option<Undelivered>> {
        let Context { store, dataset, clock, .. } = &*self.context;
        let Burst { conversation, first_seq: seq, first_id: id, .. } = *burst;
        let found =
            silence_now((store, dataset), user, (conversation, seq), clock.now_ms()).await?;
        let Ok((recipient, message)) = found else { return Ok(None) };
        if self.kind == Reminder::Undelivered
            && (seq <= recipient.member.delivered_seq
                || self.acknowledged(user).await?.has_seen(id))
        {
            return Ok(None);
        }
        let (info, unread) = try_join!(
            store.group_info(conversation),
            store.unread(conversation, recipient.head, &recipient.member),
        )?;
        let info = info.unwrap_or_default();
        Ok(Some(Undelivered {
            user: user.clone(),
            unread,
            kind: kind_of(conversation),
            title: info.title,
            external_id: info.external_id,
            message: message.to_wire(conversation, seq),
        }))
    }
}
