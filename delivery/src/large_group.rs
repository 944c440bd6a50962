//! How a group crosses over from its members' inboxes to one log, and how a member is listed then.
//!
//! The crossing is an event in each member's inbox that no client is shown. A member reads the inbox
//! up to it and the log after it, so a cursor passes it with no gap or repeat.

use std::collections::BTreeMap;

use tidings_protocol::{Kind, Notify, UserId, limits::INBOX_MEMBERS};
use tidings_schema::{SpanChange, record::Membership, tables};

use crate::{capacity::List, conversation::Conversation, draft::Draft};

/// The first release let a group grow beyond the threshold. It crosses over at its next command.
pub fn cross_over_if_due(draft: &mut Draft, group: &mut Conversation) {
    if group.kind == Kind::Group && !group.has_log() && group.size() > INBOX_MEMBERS {
        cross_over(draft, group);
    }
}

pub fn cross_over(draft: &mut Draft, group: &mut Conversation) {
    (group.state.is_large, group.state.last_event) = (true, draft.next_id());
    let mut members: Vec<_> =
        group.members.loaded().map(|(user, one)| (user, one.clone())).collect();
    // Numbers give the order of succession. The sort is stable, so ties stay in the order of names.
    members.sort_by_key(|(_, member)| member.joined);
    // A span begins with what is hidden from its user, so those who differ in that get separate events.
    let mut spans = BTreeMap::<u64, Vec<UserId>>::new();
    for (user, member) in &members {
        spans.entry(member.hidden_seq).or_default().push(user.name());
    }
    let mut since = BTreeMap::new();
    for (hidden_seq, users) in spans {
        let id = draft.next_id();
        draft.touch(id, users.into(), group.id, Some(SpanChange::Begin { hidden_seq }));
        since.insert(hidden_seq, id);
    }
    for (user, mut member) in members {
        member.logged_since = since[&member.hidden_seq];
        enrol(draft, group, &user, &mut member);
        group.members.change(&user, |stored| *stored = member);
    }
}

/// Gives a new reader of a channel's or a large group's log a number, and a place in their own list.
pub fn enrol(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &UserId,
    member: &mut Membership,
) {
    let (id, number) = (conversation.id, conversation.state.follows_ever);
    member.follow_number = number;
    conversation.state.follows_ever += 1;
    conversation.state.followers += 1;
    draft.put(tables::followers(id, number).at(number), user);
    List::of(conversation.kind, member)
        .into_iter()
        .for_each(|list| draft.capacity.occupy(user, list));
    if conversation.state.is_large {
        draft.put(tables::large_groups(user).at(id), &member.as_large_group());
        conversation.roster.numbers.insert(number);
        conversation.roster.walked_in.extend(member.walked_in.then_some(number));
        conversation.is_roster_changed = true;
        set_notified(conversation, number, member.preferences.notify);
    }
}

/// Undoes [`enrol`].
pub fn strike_off(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &UserId,
    member: &Membership,
) {
    let (id, number) = (conversation.id, member.follow_number);
    conversation.state.followers = conversation.state.followers.saturating_sub(1);
    draft.write(tables::followers(id, number).at(number).delete());
    List::of(conversation.kind, member)
        .into_iter()
        .for_each(|list| draft.capacity.release(user, list));
    if conversation.state.is_large {
        draft.write(tables::large_groups(user).at(id).delete());
        conversation.roster.numbers.remove(number);
        conversation.roster.walked_in.remove(number);
        conversation.is_roster_changed = true;
    }
    set_notified(conversation, number, None);
}

/// Keeps the roster's list of those who ask for every notification in step with a member's level.
pub fn set_notified(group: &mut Conversation, number: u64, level: Option<Notify>) {
    if group.has_log() {
        let notified = &mut group.roster.notified;
        group.is_roster_changed |= if level == Some(Notify::All) {
            notified.insert(number)
        } else {
            notified.remove(number)
        };
    }
}
