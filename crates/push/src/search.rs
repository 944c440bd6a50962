//! Finds the message that a notification should show.

use std::{collections::HashMap, ops::RangeInclusive};

use tidings_notifier::relation;
use tidings_protocol::EventId;
use tidings_schema::{
    IdParts, notification::Recipient, notification_queue::Burst, push::Shown, record::Message,
    row::Range, tables,
};
use tidings_store::{Result, Store, UnlessUnreadable};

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

/// The message to show.
pub struct News {
    pub seq: u64,
    pub message: Message,
    /// Whether it is a mention that goes before a newer message of the burst, which is still owed.
    pub is_ahead: bool,
}

impl From<(u64, Message)> for News {
    fn from((seq, message): (u64, Message)) -> Self {
        Self { seq, message, is_ahead: false }
    }
}

impl Search<'_> {
    /// If a message of the burst notifies the user, returns the one to show. That may be later than
    /// the burst, so that the jobs of later bursts find nothing left to do.
    pub async fn news(&self, burst: &Burst) -> Result<Option<News>> {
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
                return Ok(Some(found.into()));
            }
            if seq > member.read_seq.min(after)
                && let Some(mention) = self.newest(seq..=seq).await?.filter(is_recent)
            {
                let is_ahead = mention.1.finished() < found.1.finished();
                return Ok(Some(News { is_ahead, ..mention.into() }));
            }
        }
        let later = burst.last_seq.max(head.seq.saturating_sub(LATER_MESSAGES)) + 1..=head.seq;
        // A streamed message can end after later ones, and is then the newest.
        let later =
            self.newest(later).await?.filter(|(_, one)| one.finished() > found.1.finished());
        Ok(Some(later.unwrap_or(found).into()))
    }

    /// The newest message before the shown one that notifies the user, even if it has before.
    /// Below the read mark only a reply can, and none that is older than `since` comes back.
    pub async fn before(&self, shown: &Shown, since: EventId) -> Result<Option<News>> {
        let Recipient { member, head, .. } = self.recipient;
        let last = shown.seq.saturating_sub(1);
        let floor = last.saturating_sub(EARLIER_MESSAGES).max(member.hidden_seq).max(head.floor);
        let unread = floor.max(member.read_seq) + 1..=last;
        let replies =
            floor.max(shown.cleared_seq) + 1..=last.min(member.read_seq).min(head.last_reply);
        let mut found = Self { through: EventId::default(), ..*self }.newest(unread).await?;
        if found.is_none() && !replies.is_empty() && self.is_in_a_thread().await? {
            found = Self { through: since, ..*self }.newest(replies).await?;
        }
        Ok(found.map(News::from))
    }

    /// Most members of a large group are in none, and so are spared the search for replies.
    async fn is_in_a_thread(&self) -> Result<bool> {
        let Recipient { user, conversation, .. } = self.recipient;
        let [first, last] = [0, u64::MAX].map(|root| tables::place(*conversation, root));
        let (marks, range) =
            (tables::thread_marks(user, *conversation), Range::first(1).from(first).through(last));
        Ok(self
            .store
            .scan(marks, range)
            .await
            .unless_unreadable()?
            .is_none_or(|rows| !rows.is_empty()))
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
                    .filter(|one| one.import_key.is_none())
                    .filter(|one| one.thread_seq.is_some() || !self.recipient.member.has_read(seq))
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
