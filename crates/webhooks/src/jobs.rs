//! Which changes become which webhooks.

use tidings_protocol::webhook::{PRESENCE, REPORT, STOPPED, UNDELIVERED};
use tidings_schema::{
    Event,
    changes::{Change, ChangeKind, Detail, Entry},
    webhook_job::{Subject, WebhookConsumer, WebhookJob},
};

/// The changes that the consumer reads in order to send webhooks of this type.
pub fn kinds(consumer: WebhookConsumer, r#type: &str) -> &'static [ChangeKind] {
    use WebhookConsumer::{Events, Undelivered};
    match (consumer, r#type) {
        (Events, "message") => &[ChangeKind::MessageToInboxes, ChangeKind::OtherMessage],
        (Events, "message.edited") => &[ChangeKind::Edit],
        (Events, "message.deleted") => &[ChangeKind::Deletion],
        (Events, "membership") => &[ChangeKind::Membership],
        (Events, PRESENCE) => &[ChangeKind::Presence],
        (Events, REPORT) => &[ChangeKind::Report],
        (Events, STOPPED) => &[ChangeKind::Stop],
        (Undelivered, UNDELIVERED) => &[ChangeKind::MessageToInboxes],
        _ => &[],
    }
}

/// What the first few of a consumer's entries come to.
pub struct Jobs {
    /// How many entries that is.
    pub covered: usize,
    /// How many of them have no job because a row that they need is gone or damaged.
    pub lost: usize,
    pub jobs: Vec<WebhookJob>,
}

/// The jobs of the `Events` consumer.
pub fn of_events(entries: &[Entry]) -> Jobs {
    let jobs: Vec<_> = entries.iter().filter_map(of_event).collect();
    Jobs { covered: entries.len(), lost: entries.len() - jobs.len(), jobs }
}

/// `None` if the entry's detail is lost.
fn of_event(entry: &Entry) -> Option<WebhookJob> {
    let subject = match entry.change {
        Change::Message { conversation, seq, .. } | Change::Post { conversation, seq } => {
            Subject::Event(Event::Message { conversation, seq })
        }
        Change::Edited { conversation, seq, rev } => {
            Subject::Event(Event::Edited { conversation, seq, rev })
        }
        Change::Reported { .. } => Subject::Report,
        Change::Stopped { conversation, seq } => Subject::Stopped { conversation, seq },
        _ => match entry.detail.as_deref()?.clone() {
            Detail::Event(event) | Detail::Preference { event, .. } => Subject::Event(event),
            Detail::Presence { user, state, at } => Subject::Presence { user, state, at },
        },
    };
    Some(WebhookJob { id: entry.id, subject })
}

#[cfg(test)]
mod tests {
    use tidings_protocol::webhook::{DEFAULT_TYPES, OPT_IN_TYPES};

    use super::*;

    #[test]
    fn exactly_one_consumer_sends_each_type() {
        for r#type in DEFAULT_TYPES.into_iter().chain(OPT_IN_TYPES) {
            let sends = WebhookConsumer::ALL.map(|consumer| !kinds(consumer, r#type).is_empty());
            assert_ne!(sends[0], sends[1], "{type}");
        }
    }
}
