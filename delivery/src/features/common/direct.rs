//! Who is in a direct conversation.
//!
//! Its id is derived from the two names, so it outlives a user who is erased. The other user keeps
//! it, with no peer. A new user of the erased name joins as one joins a group, and reads only the
//! messages that follow.

use tidings_protocol::{Error, EventId, Role, UserId, event::MemberChange};
use tidings_schema::{
    permission::not_found,
    record::{Info, Membership, UsedKeys},
    tables,
};

use super::{reachable::Reachability, roster};
use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
};

/// Reads whether the peer lets the actor start the conversation. Usually it has started long ago.
pub fn reachability(
    loader: &mut Loader,
    conversation: &Conversation,
    actor: &Actor,
) -> Option<Reachability> {
    let user = actor.user.as_ref()?;
    let peer = conversation.peer_of(user).filter(|peer| *peer != user)?;
    let may_start =
        conversation.absent_from_pair().next().is_some() || loader.expects_departures(conversation);
    may_start.then(|| Reachability::read(loader, user, peer))
}

/// Brings in whoever is absent, for a message that `sender` is about to send.
pub fn start(
    draft: &mut Draft,
    conversation: &mut Conversation,
    reachability: Option<Reachability>,
    sender: Option<&UserId>,
) -> Result<(), Error> {
    let pair = conversation.pair.clone().ok_or_else(not_found)?;
    let joining: Vec<_> = conversation.absent_from_pair().cloned().collect();
    if let Some((reachability, peer)) =
        reachability.zip(sender.and_then(|user| conversation.peer_of(user)))
    {
        reachability.check(draft, peer)?;
    }
    draft.reach(usize::from(sender.is_some() && pair[0] != pair[1]))?;
    // A conversation that was deleted continues from its last `seq`.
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

/// Takes `user` out, and leaves the conversation to `other`.
pub fn leave(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &LoadedUser,
    other: &UserId,
) {
    roster::remove(draft, conversation, user);
    // The row is needed even if the user never wrote, because the other's messages name them.
    draft.put(tables::written_in(user).at(conversation.id), &conversation.head().seq);
    store_pair(draft, conversation, [other.clone(), other.clone()]);
    let id = draft.next_id();
    set_peer(draft, conversation, id, (MemberChange::Removed, &[user.name()]), None);
}

/// Changes the peer of the only member, and sends that member the event.
fn set_peer(
    draft: &mut Draft,
    conversation: &mut Conversation,
    id: EventId,
    (change, users): (MemberChange, &[UserId]),
    by: Option<&UserId>,
) {
    let peer = users.first().filter(|_| change == MemberChange::Added);
    let only = conversation.members.loaded().next();
    if let Some((only, _)) = only {
        conversation.members.change(&only, |member| member.peer = peer.cloned());
    }
    let event = roster::event(conversation, change, users, peer.map(|_| Role::Member), by);
    draft.deliver(id, conversation.audience(id, None), event, None);
}

fn store_pair(draft: &mut Draft, conversation: &mut Conversation, pair: [UserId; 2]) {
    let info = Info { pair: Some(pair), ..Info::default() };
    draft.put(tables::info(conversation.id), conversation.info.insert(info));
}
