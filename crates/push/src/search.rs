//! Finds the message that a notification should show.

use std::{collections::HashMap, ops::RangeInclusive};

use tidings_notifier::relation;
use tidings_protocol::EventId;
use tidings_schema::{notification::Recipient, notification_queue::Burst, record::Message, tables};
use tidings_store::{Result, Store};

const MOST_MESSAGES_PER_READ: u64 = 256;
/// How many other messages are looked at, to be shown in place of the job's own.
const NEARBY_MESSAGES: u64 = 16;

pub struct Search<'a> {
    pub store: &'a Store,
    pub recipient: &'a Recipient,
    /// The device has been notified of the messages that were finished up to this event.
    pub through: EventId,
    pub now_ms: u64,
}

impl Search<'_> {
    /// If a message of the burst notifies the user, returns the newest one that does. That may be
    /// later than the burst, so that the jobs of later bursts find nothing left to do.
    pub async fn news(&self, burst: &Burst) -> Result<Option<(u64, Message)>> {
        let Recipient { member, head, .. } = self.recipient;
        let last_seq = burst.last_seq.min(head.seq);
        if !member.may_be_notified(&Burst { last_seq, ..*burst }, head.last_mention_of_all) {
            return Ok(None);
        }
        let first_seq = burst.first_seq.max(member.read_seq.max(head.floor) + 1);
        let Some(found) = self.newest(first_seq..=last_seq).await? else { return Ok(None) };
        let later = last_seq.max(head.seq.saturating_sub(NEARBY_MESSAGES)) + 1..=head.seq;
        // A streamed message can end after later ones, and is then the newest.
        let later =
            self.newest(later).await?.filter(|(_, one)| one.finished() > found.1.finished());
        Ok(later.or(Some(found)))
    }

    /// The newest of the few messages before `seq` that notifies the user, even if it has before.
    pub async fn before(&self, seq: u64) -> Result<Option<(u64, Message)>> {
        let Recipient { member, head, .. } = self.recipient;
        let after = member.read_seq.max(head.floor).max(seq.saturating_sub(NEARBY_MESSAGES + 1));
        Self { through: EventId::default(), ..*self }
            .newest(after + 1..=seq.saturating_sub(1))
            .await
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
                let Some(message) =
                    message.ok().flatten().filter(|one| one.finished() > self.through)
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
