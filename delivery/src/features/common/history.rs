//! Records who joined, left or renamed in a conversation's history.

use tidings_protocol::{EventId, HistoryChangeKind, Role, UserId, event::MemberChange};
use tidings_schema::{history_change::HistoryChange, tables};

use crate::{conversation::Conversation, draft::Draft};

pub fn record_members(
    draft: &mut Draft,
    group: &Conversation,
    id: EventId,
    (change, users, role): (MemberChange, &[UserId], Option<Role>),
    by: Option<&UserId>,
) {
    let kind = match change {
        MemberChange::Added => HistoryChangeKind::Added,
        MemberChange::Removed => HistoryChangeKind::Removed,
        MemberChange::Role => HistoryChangeKind::Role,
    };
    let (last_seq, users, by) = (group.head().seq, users.into(), by.cloned());
    record(draft, group, &HistoryChange { id, last_seq, kind, users, role, title: None, by });
}

pub fn record_title(
    draft: &mut Draft,
    conversation: &Conversation,
    id: EventId,
    title: Option<String>,
    by: Option<UserId>,
) {
    let (last_seq, kind) = (conversation.head().seq, HistoryChangeKind::Renamed);
    let change = HistoryChange { id, last_seq, kind, users: Vec::new(), role: None, title, by };
    record(draft, conversation, &change);
}

fn record(draft: &mut Draft, conversation: &Conversation, change: &HistoryChange) {
    let location = change.location(conversation.id);
    draft.put(tables::history_change(location), change);
    change.index_rows(conversation.id).for_each(|row| draft.write(row));
}
