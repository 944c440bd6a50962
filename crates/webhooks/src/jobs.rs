//! Which changes become which webhooks.

use tidings_protocol::webhook::{
    CONVERSATION_DELETED, PRESENCE, REACTION, RECEIPT, REPORT, STOPPED,
};
use tidings_schema::{
    Event,
    changes::{Change, ChangeKind, Detail, Entry},
    webhook_job::{Subject, WebhookJob},
};

/// The changes that become webhooks of this type at once.
pub fn kinds(r#type: &str) -> &'static [ChangeKind] {
    match r#type {
        "message" => &[ChangeKind::MessageToInboxes, ChangeKind::OtherMessage],
        "message.edited" => &[ChangeKind::Edit],
        "message.deleted" => &[ChangeKind::Deletion],
        "membership" => &[ChangeKind::Membership],
        PRESENCE => &[ChangeKind::Presence],
        RECEIPT => &[ChangeKind::Receipt],
        REACTION => &[ChangeKind::Reaction],
        CONVERSATION_DELETED => &[ChangeKind::ConversationDeletion],
        REPORT => &[ChangeKind::Report],
        STOPPED => &[ChangeKind::Stop],
        _ => &[],
    }
}

/// `None` if the entry's detail is lost.
pub fn of_entry(entry: &Entry) -> Option<WebhookJob> {
    let subject = match entry.change {
        Change::Message { conversation, seq, .. } | Change::Post { conversation, seq } => {
            Subject::Event(Event::Message { conversation, seq })
        }
        Change::Edited { conversation, seq, rev } => {
            Subject::Event(Event::Edited { conversation, seq, rev })
        }
        Change::ConversationDeleted { conversation } => match entry.detail.as_deref().cloned() {
            Some(Detail::ExternalId(external_id)) => {
                Subject::GroupDeleted { conversation, external_id }
            }
            _ => Subject::Event(Event::ConversationDeleted { conversation }),
        },
        Change::Reported { .. } => Subject::Report,
        Change::Stopped { conversation, seq } => Subject::Stopped { conversation, seq },
        _ => match entry.detail.as_deref()?.clone() {
            Detail::Event(event) | Detail::Preference { event, .. } => Subject::Event(event),
            Detail::Presence { user, state, at } => Subject::Presence { user, state, at },
            Detail::ExternalId(_) => return None,
        },
    };
    Some(WebhookJob { id: entry.id, subject })
}

#[cfg(test)]
mod tests {
    use tidings_protocol::webhook::{DEFAULT_TYPES, OPT_IN_TYPES};
    use tidings_schema::webhook_job::Reminder;

    use super::*;

    #[test]
    fn exactly_one_consumer_sends_each_type() {
        for r#type in DEFAULT_TYPES.into_iter().chain(OPT_IN_TYPES) {
            let is_reminder = Reminder::ALL.map(Reminder::r#type).contains(&r#type);
            assert_eq!(kinds(r#type).is_empty(), is_reminder, "{type}");
        }
    }
}
