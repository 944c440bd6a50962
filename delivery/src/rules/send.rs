use tidings_bus::messages::lane::{Actor, DIRECT_START, Outcome, Send, denied};
use tidings_protocol::{Error, ErrorCode, EventId, Kind, Role, answer::Sent};
use tidings_schema::{
    Event, IdParts,
    record::{Author, Info, Membership, Message, SentKey, UsedKeys},
    tables,
};

use super::{Decision, access};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn send(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    send: &Send,
) -> Decision {
    let conversation_id = conversation.id;
    let sent = |id: EventId, seq| {
        Outcome::Sent(Sent { id, conversation: conversation_id, seq, at: id.unix_ms() })
    };
    let (fingerprint, sender) = (send.fingerprint, actor.user.as_ref());
    let deleted_seq = conversation.head().deleted_seq;
    let first_with = |digest| {
        draft
            .get(tables::sent_key(digest))
            .map(|first| first.filter(|first| first.seq > deleted_seq))
    };
    // Before the permission, so that a retry is answered even if the sender has left since.
    match first_with(send.digest)? {
        Some(first) if first.fingerprint == fingerprint => return Ok(sent(first.id, first.seq)),
        Some(_) => {
            return Err(ErrorCode::Conflict
                .because("this key was used for another message")
                .at("key"));
        }
        None => {}
    }
    let member = if conversation.info.is_some() {
        let role = if conversation.kind == Kind::Channel { Role::Admin } else { Role::Member };
        access::writer(conversation, actor, role)?
    } else if send.may_begin {
        sender.map(|sender| access::check_not_blocked(conversation, sender)).transpose()?;
        None
    } else {
        return Err(denied(DIRECT_START));
    };
    let hidden_seq = member.map_or(0, |member| member.hidden_seq).max(conversation.head().floor);
    if let Some(after) = send.after
        && first_with(after)?.is_none()
    {
        return Err(ErrorCode::Conflict
            .because("no message with that key is committed")
            .at("after_key"));
    }
    if send.reply_to_seq.is_some_and(|seq| seq <= hidden_seq || seq > conversation.head().seq) {
        return Err(ErrorCode::NotFound.because("no such message").at("reply_to_seq"));
    }
    if conversation.info.is_none() {
        begin_direct(draft, conversation)?;
    }

    let (id, seq) = (draft.next_id(), conversation.head().seq + 1);
    (conversation.state.head.seq, conversation.state.head.id) = (seq, id);
    if let Some(sender) = sender {
        conversation.members.change(sender, |member| {
            (member.delivered_seq, member.read_seq, member.has_written) = (seq, seq, true);
            member.shown_marks = None;
            send.key.iter().for_each(|key| member.used_keys.add(key));
        });
    }
    let to = match (sender, &conversation.pair) {
        (Some(sender), _) => conversation.peer_of(sender),
        (None, Some([user, same])) if user == same => Some(user),
        (None, _) => None,
    };
    let message = Message {
        from: sender.cloned().map_or(Author::System, Author::User),
        to: to.cloned(),
        key: send.key.clone(),
        body: Some(send.body.clone()),
        reply_to_seq: send.reply_to_seq,
        ..Message::blank(id)
    };
    draft.put(tables::message(conversation_id, seq), &message);
    draft.write(
        tables::sent_key(send.digest)
            .put(&SentKey { id, seq, fingerprint })
            .expiring(draft.expiry(id)),
    );
    draft.deliver(
        id,
        conversation.audience(id, None),
        Event::Message { conversation: conversation_id, seq },
        Some(message),
    );
    Ok(sent(id, seq))
}

fn begin_direct(draft: &mut Draft, conversation: &mut Conversation) -> Result<(), Error> {
    let pair = conversation.pair.clone().ok_or_else(access::not_found)?;
    draft.rooms.take(if pair[0] == pair[1] { &pair[..1] } else { &pair }, List::Conversations)?;
    // It may have been deleted, and then goes on from its last `seq`.
    let (joined, seq) = (draft.next_id(), conversation.head().seq);
    conversation.state.head.deleted = false;
    for user in &pair {
        let peer = conversation.peer_of(user).cloned();
        let used_keys = UsedKeys::on_joining(conversation.head());
        let member = Membership {
            peer,
            joined,
            delivered_seq: seq,
            read_seq: seq,
            used_keys,
            ..Membership::default()
        };
        conversation.members.add(user, member);
    }
    draft.put(
        tables::info(conversation.id),
        conversation.info.insert(Info { pair: Some(pair), ..Info::default() }),
    );
    Ok(())
}
