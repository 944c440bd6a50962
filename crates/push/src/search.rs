//! Finds the message that a notification should show.

use std::{collections::HashMap, ops::RangeInclusive};

use tidings_notifier::relation;
use tidings_protocol::EventId;
use tidings_schema::{
    IdParts, notification::Recipient, notification_queue::Burst, record::Message, tables,
};
use tidings_store::{Result, Store};

use crate::content;

const MOST_MESSAGES_PER_READ: u64 = 256;
/// How many other messages are looked at, to be shown in place of the job's own.
const LATER_MESSAGES: u64 = 16;
const EARLIER_MESSAGES: u64 = 1000;
/// A mention that is this much older than a burst may still be waiting in another job.
const MENTION_LEAD_MS: u64 = 10 * 60_000;

pub struct Search<'a> {
    pub store: &'a Store,
    pub recipient: &'a Recipient,
    /// The device has been notified of the messages that were finished up to this event.
    pub through: EventId,
    pub now_ms: u64,
}

impl Search<'_> {
    /// If a message of the burst notifies the user, returns the one to show. That may be later than
    /// the burst, so that the jobs of later bursts find nothing left to do.
    pub async fn news(&self, burst: &Burst) -> Result<Option<(u64, Message)>> {
        let Recipient { member, head, .. } = self.recipient;
        let burst = Burst { last_seq: burst.last_seq.min(head.seq), ..*burst };
        if !member.may_be_notified(&burst, head) {
            return Ok(None);
        }
        let after = member.notified_after(&burst, head);
        let Some(found) = self.newest(after + 1..=burst.last_seq).await? else { return Ok(None) };
        // An ordinary message must not hide a mention that the device has yet to sound for.
        let is_recent = |(_, one): &(u64, Message)| {
            one.finished().unix_ms() + MENTION_LEAD_MS >= burst.first_id.unix_ms()
        };
        for seq in [member.last_mention, head.last_mention_of_all] {
            if seq == found.0 {
                return Ok(Some(found));
            }
            if seq > member.read_seq.min(after)
                && let Some(mention) = self.newest(seq..=seq).await?.filter(is_recent)
            {
                return Ok(Some(mention));
            }
        }
        let later = burst.last_seq.max(head.seq.saturating_sub(LATER_MESSAGES)) + 1..=head.seq;
        // A streamed message can end after later ones, and is then the newest.
        let later =
            self.newest(later).await?.filter(|(_, one)| one.finished() > found.1.finished());
        Ok(later.or(Some(found)))
    }

    /// The newest message before `seq` and above the read mark that notifies the user, even if it has before.
    pub async fn before(&self, seq: u64) -> Result<Option<(u64, Message)>> {
        let Recipient { member, head, .. } = self.recipient;
        let after = member.read_seq.max(member.hidden_seq).max(head.floor);
        let seqs = after.max(seq.saturating_sub(EARLIER_MESSAGES + 1)) + 1..=seq.saturating_sub(1);
        Self { through: EventId::default(), ..*self }.newest(seqs).await
    }

    /// The last message nearly always decides, so the reads begin small.
    async fn newest(&self, seqs: RangeInclusive<u64>) -> Result<Option<(u64, Message)>> {
        let ((first, mut last), mut count) = (seqs.into_inner(), 1);
        let (conversation, mut relations) = (self.recipient.conversation, HashMap::new());
        while first <= last {
            let page = first.max(last.saturating_sub(count - 1))..=last;
            let slots =
                Vec::from_iter(page.clone().rev().map(|seq| tables::message(conversation, seq)));
            for (seq, message) in page.clone().rev().zip(self.store.get_each(slots).await?) {
                let Some(message) = message
                    .ok()
                    .flatten()
                    .filter(|one| one.finished() > self.through && !is_void(one))
                else {
                    continue;
                };
                let key = (message.from.user().cloned(), message.thread_seq);
                let relation = match relations.get(&key) {
                    Some(known) => *known,
                    None => relation(self.store, self.recipient, &message).await?,
                };
                relations.insert(key, relation);
                if self.recipient.silence((seq, &message), relation, self.now_ms).is_none() {
                    return Ok(Some((seq, message)));
                }
            }
            (last, count) = (page.start() - 1, (count * 8).min(MOST_MESSAGES_PER_READ));
        }
        Ok(None)
    }
}

/// Whether it is a streamed message that was stopped before it had any text.
fn is_void(message: &Message) -> bool {
    message.streaming.stopped().is_some() && content::preview(message).is_none()
}
