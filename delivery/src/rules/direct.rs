//! Who is in a direct conversation.
//!
//! Its id follows from the two names, so it outlives a user who is erased. The other user keeps it,
//! with no peer. Whoever holds the name next joins as one joins a group, and reads only what follows.

use crate::command::Outcome;
use tidings_protocol::{Error, EventId, Role, UserId, event::MemberChange};
use tidings_schema::{
    record::{Info, Membership, UsedKeys},
    tables,
};

use super::{Decision, access, removal, roster};
use crate::{conversation::Conversation, draft::Draft, room::List};

/// Those of the pair who are not in it: both before the first message, and one after an erasure.
pub fn absent(conversation: &Conversation) -> Vec<UserId> {
    let pair = conversation.pair.iter().flatten();
    let mut absent: Vec<_> =
        pair.filter(|user| conversation.members.get(user).is_none()).cloned().collect();
    absent.dedup();
    absent
}

/// Brings in whoever is absent, for a message that `sender` is about to send.
pub fn begin(
    draft: &mut Draft,
    conversation: &mut Conversation,
    sender: Option<&UserId>,
) -> Result<(), Error> {
    let (pair, joining) =
        (conversation.pair.clone().ok_or_else(access::not_found)?, absent(conversation));
    draft.rooms.take(&joining, List::Conversations)?;
    // It may have been deleted, and then goes on from its last `seq`.
    let (joined, seq) = (draft.next_id(), conversation.head().seq);
    conversation.state.head.deleted = false;
    if conversation.members.len() > 0 {
        set_peer(draft, conversation, joined, (MemberChange::Added, &joining), sender);
    }
    for user in &joining {
        let member = Membership {
            peer: conversation.peer_of(user).cloned(),
            joined,
            hidden_seq: seq,
            delivered_seq: seq,
            read_seq: seq,
            used_keys: UsedKeys::on_joining(conversation.head()),
            ..Membership::default()
        };
        conversation.members.add(user, member);
    }
    store_pair(draft, conversation, pair);
    Ok(())
}

pub fn withdraw(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &UserId,
    only_theirs_through: Option<u64>,
) -> Decision {
    access::membership(conversation, user)?;
    let (seq, users) = (conversation.head().seq, conversation.members.users());
    let other = users.iter().find(|other| *other != user);
    let Some(other) = other.filter(|_| only_theirs_through != Some(seq)) else {
        return removal::dissolve(draft, conversation);
    };
    conversation.members.remove(user);
    draft.rooms.release(user, List::Conversations);
    // Even if they never wrote, since the other's messages name them.
    draft.put(tables::written_in(user).at(conversation.id), &seq);
    store_pair(draft, conversation, [other.clone(), other.clone()]);
    let id = draft.next_id();
    set_peer(draft, conversation, id, (MemberChange::Removed, std::slice::from_ref(user)), None);
    Ok(Outcome::Done)
}

/// Changes the peer of the one member, and tells them.
fn set_peer(
    draft: &mut Draft,
    conversation: &mut Conversation,
    id: EventId,
    (change, users): (MemberChange, &[UserId]),
    by: Option<&UserId>,
) {
    let peer = users.first().filter(|_| change == MemberChange::Added);
    for member in conversation.members.users().iter() {
        conversation.members.change(member, |member| member.peer = peer.cloned());
    }
    let event = roster::event(conversation, change, users, peer.map(|_| Role::Member), by);
    draft.deliver(id, conversation.audience(id, None), event, None);
}

fn store_pair(draft: &mut Draft, conversation: &mut Conversation, pair: [UserId; 2]) {
    let info = Info { pair: Some(pair), ..Info::default() };
    draft.put(tables::info(conversation.id), conversation.info.insert(info));
}
