//! Applies changes of membership. The caller has checked the permission and the limits.

use std::{cmp::Reverse, slice};

use tidings_protocol::{EventId, History, Kind, Role, UserId, event::MemberChange};
use tidings_schema::{
    Event, Recipients, SpanChange,
    record::{Departure, Membership, UsedKeys},
    tables,
};

use super::{history, listing};
use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    large_group,
};

/// Who wanted a membership. A user's large groups are limited separately for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Own,
    Others,
}

pub fn join(
    draft: &mut Draft,
    conversation: &mut Conversation,
    users: &[UserId],
    role: Role,
    by: Option<&UserId>,
    choice: Choice,
) {
    let (seq, is_large) = (conversation.head().seq, conversation.state.is_large);
    let hides_history =
        conversation.info.as_ref().is_some_and(|info| info.history == History::Joined);
    let hidden_seq = if hides_history { seq } else { 0 };
    let is_public = conversation.names_members(conversation.size() + users.len());
    for users in events_for(users, is_public) {
        let joined = draft.next_id();
        for user in users {
            let mut membership = Membership {
                role,
                joined,
                hidden_seq,
                delivered_seq: seq,
                read_seq: seq,
                used_keys: UsedKeys::on_joining(conversation.head()),
                logged_since: if is_large { joined } else { EventId::default() },
                is_chosen: is_large && choice == Choice::Own,
                ..Membership::default()
            };
            if conversation.has_log() {
                large_group::enrol(draft, conversation, user, &mut membership);
            }
            conversation.members.add(user, membership);
        }
        conversation.is_roster_changed |= conversation.is_in_roster(role);
        let recipients = recipients(conversation, joined, users, is_public);
        let span = conversation.has_log().then_some(SpanChange::Begin { hidden_seq });
        let change = (MemberChange::Added, users, Some(role));
        tell(draft, conversation, (joined, recipients, span), change, by, is_public);
    }
}

/// Records that the actor, who has just joined, did so while the group was open.
pub fn mark_walked_in(group: &mut Conversation, actor: &Actor) {
    group.change_membership_of(actor, |member| member.walked_in = true);
    let number = group
        .membership_of(actor)
        .filter(|member| member.is_logged())
        .map(|member| member.follow_number);
    group.roster.walked_in.extend(number);
}

/// In a large group, the caller has loaded enough of the earliest members to find a successor.
pub fn leave(
    draft: &mut Draft,
    conversation: &mut Conversation,
    users: &[LoadedUser],
    by: Option<&UserId>,
) {
    let (mut owner_left, is_public) = (false, conversation.names_members(conversation.size()));
    for users in events_for(users, is_public) {
        let (id, names): (_, Vec<_>) =
            (draft.next_id(), users.iter().map(LoadedUser::name).collect());
        let recipients = recipients(conversation, id, &names, is_public);
        for user in users {
            owner_left |= depart(draft, conversation, user, id) == Some(Role::Owner);
        }

        let span = conversation.has_log().then_some(SpanChange::End);
        let change = (MemberChange::Removed, &names[..], None);
        tell(draft, conversation, (id, recipients, span), change, by, is_public);
        names.iter().for_each(|user| draft.log_reading(conversation.id, user));
    }
    // In a managed group, only the backend appoints an owner.
    let needs_owner = owner_left && conversation.info.as_ref().is_some_and(|info| !info.managed);
    // Anybody can follow a channel or walk into an open group, so that alone makes nobody its next owner.
    let candidates = (conversation.members.loaded()).filter(|(_, member)| {
        member.role > Role::Member || (conversation.kind == Kind::Group && !member.walked_in)
    });
    let senior = candidates.min_by_key(|(_, member)| (Reverse(member.role), member.joined));
    if let Some((successor, _)) =
        senior.filter(|(_, member)| needs_owner && member.role != Role::Owner)
    {
        give_role(draft, conversation, &[successor], Role::Owner, None);
    }
}

/// Ends a membership at the event `id`, which the caller delivers. Returns the role that it had.
pub fn depart(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &LoadedUser,
    id: EventId,
) -> Option<Role> {
    let member = remove(draft, conversation, user)?;
    listing::forget_activity(conversation, &member);
    if member.has_written && !conversation.head().deleted {
        draft.put(tables::written_in(user).at(conversation.id), &conversation.head().seq);
    }
    if conversation.has_log() {
        large_group::strike_off(draft, conversation, user, &member);
        draft.append(id, tables::ended_spans(user).at(id), &member.ended_span(conversation.id));
    }
    if conversation.kind != Kind::Channel {
        conversation.state.head.last_departure = id;
        let departure =
            Departure { conversation: conversation.id, joined: member.joined, hidden_seq: 0 };
        draft.append(id, tables::departures(user).at(id), &departure);
    }
    conversation.is_roster_changed |=
        conversation.kind != Kind::Direct && conversation.is_in_roster(member.role);
    Some(member.role)
}

/// Deletes a membership, and the private data that goes with it.
pub fn remove(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &LoadedUser,
) -> Option<Membership> {
    let member = conversation.members.remove(user)?;
    if member.preferences.has_private_data {
        draft.write(tables::private_data(user).at(conversation.id).delete());
    }
    Some(member)
}

pub fn give_role(
    draft: &mut Draft,
    conversation: &mut Conversation,
    users: &[LoadedUser],
    role: Role,
    by: Option<&UserId>,
) {
    let is_public = conversation.names_members(conversation.size());
    for users in events_for(users, is_public) {
        users
            .iter()
            .for_each(|user| conversation.members.change(user, |member| member.role = role));
        conversation.is_roster_changed |= conversation.has_log();
        let (id, names): (_, Vec<_>) =
            (draft.next_id(), users.iter().map(LoadedUser::name).collect());
        let recipients = if is_public {
            conversation.audience(id, None)
        } else {
            Recipients::Users(names[..].into())
        };
        let change = (MemberChange::Role, &names[..], Some(role));
        tell(draft, conversation, (id, recipients, None), change, by, is_public);
    }
}

/// Splits the users into events. Where they must not learn of one another, each gets their own.
fn events_for<T>(users: &[T], is_public: bool) -> slice::Chunks<'_, T> {
    users.chunks(if is_public { users.len().max(1) } else { 1 })
}

/// Who is told that these users join or leave. Their spans of a log do not hold the event, so they
/// get it in their inboxes.
fn recipients(
    conversation: &mut Conversation,
    id: EventId,
    users: &[UserId],
    is_public: bool,
) -> Recipients {
    match is_public.then(|| conversation.audience(id, None)) {
        None => Recipients::Users(users.into()),
        Some(Recipients::Followers(group)) => Recipients::Both(users.into(), group),
        Some(members) => members,
    }
}

fn tell(
    draft: &mut Draft,
    conversation: &Conversation,
    (id, recipients, span): (EventId, Recipients, Option<SpanChange>),
    (change, users, role): (MemberChange, &[UserId], Option<Role>),
    by: Option<&UserId>,
    is_public: bool,
) {
    // An import adds members today, which would be out of place above messages of years ago.
    if is_public && !draft.is_quiet() {
        history::record_members(draft, conversation, id, (change, users, role), by);
    }
    draft.deliver_span(id, recipients, event(conversation, change, users, role, by), span);
}

pub fn event(
    conversation: &Conversation,
    change: MemberChange,
    users: &[UserId],
    role: Option<Role>,
    by: Option<&UserId>,
) -> Event {
    Event::Membership {
        conversation: conversation.id,
        change,
        users: users.into(),
        role,
        by: by.cloned(),
        last_seq: conversation.head().seq,
    }
}

/// The weight of a command that changes the membership of this many users.
pub fn weight(users: usize) -> usize {
    4096 + 1024 * users
}
