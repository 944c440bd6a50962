//! Applies changes of membership. The caller has checked the permission.

use std::{cmp::Reverse, slice};

use tidings_protocol::{EventId, History, Kind, Role, UserId, event::MemberChange};
use tidings_schema::{
    Event, Recipients,
    record::{Departure, Membership, UsedKeys},
    tables,
};

use crate::{
    capacity::List,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
};

pub fn join(
    draft: &mut Draft,
    conversation: &mut Conversation,
    users: &[UserId],
    role: Role,
    by: Option<&UserId>,
) {
    let seq = conversation.head().seq;
    let hides_history =
        conversation.info.as_ref().is_some_and(|info| info.history == History::Joined);
    for users in events_for(conversation, users) {
        let joined = draft.next_id();
        for user in users {
            let (follow_number, hidden_seq) =
                (conversation.state.follows_ever, if hides_history { seq } else { 0 });
            if conversation.kind == Kind::Channel {
                draft
                    .put(tables::followers(conversation.id, follow_number).at(follow_number), user);
                conversation.state.follows_ever += 1;
                conversation.state.followers += 1;
            }
            let membership = Membership {
                role,
                joined,
                follow_number,
                hidden_seq,
                delivered_seq: seq,
                read_seq: seq,
                used_keys: UsedKeys::on_joining(conversation.head()),
                ..Membership::default()
            };
            conversation.members.add(user, membership);
            update_member_row(draft, conversation, user, None, Some(role));
        }
        let recipients = recipients(conversation, users);
        draft.deliver(
            joined,
            recipients,
            event(conversation, MemberChange::Added, users, Some(role), by),
            None,
        );
    }
}

pub fn leave(
    draft: &mut Draft,
    conversation: &mut Conversation,
    users: &[LoadedUser],
    by: Option<&UserId>,
) {
    let mut owner_left = false;
    for users in events_for(conversation, users) {
        let names: Vec<_> = users.iter().map(LoadedUser::name).collect();
        let (id, recipients) = (draft.next_id(), recipients(conversation, &names));
        for user in users {
            owner_left |= depart(draft, conversation, user, id) == Some(Role::Owner);
        }
        draft.deliver(
            id,
            recipients,
            event(conversation, MemberChange::Removed, &names, None, by),
            None,
        );
    }
    // In a managed group, only the backend appoints an owner.
    let needs_owner = owner_left && conversation.info.as_ref().is_some_and(|info| !info.managed);
    // Anybody can follow a channel, so only an admin may become its next owner.
    let candidates = conversation
        .members
        .loaded()
        .filter(|(_, member)| conversation.has_member_row(member.role));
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
    let Membership { role, joined, follow_number, has_written, .. } =
        conversation.members.remove(user)?;
    if has_written && !conversation.head().deleted {
        draft.put(tables::written_in(user).at(conversation.id), &conversation.head().seq);
    }
    if conversation.kind == Kind::Channel {
        draft.write(tables::followers(conversation.id, follow_number).at(follow_number).delete());
        conversation.state.followers = conversation.state.followers.saturating_sub(1);
    } else {
        conversation.state.head.last_departure = id;
    }
    update_member_row(draft, conversation, user, Some(role), None);
    draft.append(
        id,
        tables::departures(user, conversation.kind).at(id),
        &Departure { conversation: conversation.id, joined },
    );
    draft.capacity.release(user, List::of(conversation.kind));
    Some(role)
}

pub fn give_role(
    draft: &mut Draft,
    conversation: &mut Conversation,
    users: &[LoadedUser],
    role: Role,
    by: Option<&UserId>,
) {
    for users in events_for(conversation, users) {
        for user in users {
            update_member_row(
                draft,
                conversation,
                user,
                conversation.members.get(user).map(|member| member.role),
                Some(role),
            );
            conversation.members.change(user, |member| member.role = role);
        }
        let names: Vec<_> = users.iter().map(LoadedUser::name).collect();
        let (id, recipients) = (draft.next_id(), recipients(conversation, &names));
        draft.deliver(
            id,
            recipients,
            event(conversation, MemberChange::Role, &names, Some(role), by),
            None,
        );
    }
}

/// Keeps the `members` table in step with a change of role.
fn update_member_row(
    draft: &mut Draft,
    conversation: &Conversation,
    user: &UserId,
    old: Option<Role>,
    new: Option<Role>,
) {
    let [was_listed, is_listed] =
        [old, new].map(|role| role.is_some_and(|role| conversation.has_member_row(role)));
    if was_listed != is_listed {
        draft.write(
            tables::members(conversation.id)
                .at(user.clone())
                .put_or_delete(is_listed.then_some(&())),
        );
    }
}

/// Splits the users into events. Followers must not learn of one another, so each gets their own.
fn events_for<'a, T>(conversation: &Conversation, users: &'a [T]) -> slice::Chunks<'a, T> {
    users.chunks(if conversation.kind == Kind::Channel { 1 } else { users.len().max(1) })
}

fn recipients(conversation: &mut Conversation, users: &[UserId]) -> Recipients {
    Recipients::Users(if conversation.kind == Kind::Channel {
        users.into()
    } else {
        conversation.members.users()
    })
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
