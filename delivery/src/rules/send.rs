use tidings_bus::messages::lane::{Outcome, Send};
use tidings_protocol::{Error, ErrorCode, EventId, Kind, Role, UserId, answer::Sent};
use tidings_schema::{
    Event, IdParts,
    record::{Info, Membership, Message, SentKey},
    tables,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Decision, access};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn send(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    send: &Send,
) -> Decision {
    let conversation_id = conversation.id;
    let sent = |id: EventId, seq| {
        Outcome::Sent(Sent { id, conversation: conversation_id, seq, at: id.unix_ms() })
    };
    let fingerprint =
        xxh3_64_with_seed(send.body.text().as_bytes(), send.reply_to_seq.unwrap_or(0))
            .to_le_bytes();
    // Before the permission, so that a retry is answered even if the sender has left since.
    match draft.get(tables::sent_key(send.digest))? {
        Some(first) if first.fingerprint == fingerprint => return Ok(sent(first.id, first.seq)),
        Some(_) => {
            return Err(ErrorCode::Conflict
                .because("this key was used for another message")
                .at("key"));
        }
        None => {}
    }
    let hidden_seq = match (&conversation.info, conversation.kind) {
        (None, _) => access::check_not_blocked(conversation, actor).map(|()| 0)?,
        (_, Kind::Channel) => access::member(conversation, actor, Role::Admin)?.hidden_seq,
        _ => access::member(conversation, actor, Role::Member)?.hidden_seq,
    };
    if let Some(after) = send.after
        && draft.get(tables::sent_key(after))?.is_none()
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
    conversation
        .members
        .change(actor, |member| (member.delivered_seq, member.read_seq) = (seq, seq));
    let Send { body, key, reply_to_seq, .. } = send.clone();
    let (from, to, body) = (actor.clone(), conversation.peer_of(actor).cloned(), Some(body));
    let message = Message {
        id,
        from,
        to,
        key,
        body,
        reply_to_seq,
        rev: 0,
        revised: EventId(0),
        edited_at: None,
        reactions: Default::default(),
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
    let joined = draft.next_id();
    for user in &pair {
        let peer = conversation.peer_of(user).cloned();
        conversation.members.add(user, Membership { peer, joined, ..Membership::default() });
    }
    draft.put(
        tables::info(conversation.id),
        conversation.info.insert(Info { pair: Some(pair), ..Info::default() }),
    );
    Ok(())
}
