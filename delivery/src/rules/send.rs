use tidings_bus::messages::lane::{Outcome, Send};
use tidings_protocol::{ErrorCode, EventId, UserId, answer::Sent};
use tidings_schema::{
    Event, IdParts, Recipients,
    record::{Head, Message, SentKey},
    tables,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Decision, Needs, not_found};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn needs(needs: &mut Needs, conversation: &Conversation, send: &Send) {
    send.after
        .into_iter()
        .chain([send.digest])
        .for_each(|digest| needs.record(tables::sent_key(digest)));
    if !conversation.has_begun() {
        conversation.members().iter().for_each(|user| needs.room(user, List::Conversations));
    }
}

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
    match draft.get(tables::sent_key(send.digest))? {
        Some(first) if first.fingerprint == fingerprint => return Ok(sent(first.id, first.seq)),
        Some(_) => {
            return Err(ErrorCode::Conflict
                .because("this key was used for another message")
                .at("key"));
        }
        None => {}
    }
    let peer = conversation.peer_of(actor).ok_or_else(not_found)?.clone();
    if let Some(after) = send.after
        && draft.get(tables::sent_key(after))?.is_none()
    {
        return Err(ErrorCode::Conflict
            .because("no message with that key is committed")
            .at("after_key"));
    }
    if send.reply_to_seq.is_some_and(|seq| !(1..=conversation.head.seq).contains(&seq)) {
        return Err(ErrorCode::NotFound.because("no such message").at("reply_to_seq"));
    }
    if !conversation.has_begun() {
        draft.rooms.take(conversation.members(), List::Conversations)?;
    }

    let (id, seq) = (draft.next_id(), conversation.head.seq + 1);
    conversation.head = Head { seq, id };
    let Send { body, key, reply_to_seq, .. } = send.clone();
    let message =
        Message { id, from: actor.clone(), to: Some(peer), key, body: Some(body), reply_to_seq };
    draft.put(tables::message(conversation_id, seq), &message);
    draft.write(
        tables::sent_key(send.digest)
            .put(&SentKey { id, seq, fingerprint })
            .expiring(draft.expiry(id)),
    );
    let event = Event::Message { conversation: conversation_id, seq };
    draft.deliver(id, Recipients::Users(conversation.members().clone()), event, Some(message));
    Ok(sent(id, seq))
}
