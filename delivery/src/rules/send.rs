use crate::command::{Actor, DIRECT_START, Outcome, Send, Target, denied};
use tidings_protocol::{Error, ErrorCode, EventId, Kind, Role, answer::Sent};
use tidings_schema::{
    Event, Timestamp,
    record::{Author, Head, Membership, Message, SentKey},
    tables,
};

use super::{Decision, access, direct};
use crate::{conversation::Conversation, draft::Draft};

pub fn send(
    draft: &mut Draft,
    conversation: &mut Conversation,
    (actor, target): (&Actor, &Target),
    send: &Send,
) -> Decision {
    let conversation_id = conversation.id;
    let sent = |id: EventId, seq| {
        Outcome::Sent(Sent {
            id,
            conversation: conversation_id,
            seq,
            at: Timestamp::new(id, send.own_time).unix_ms,
        })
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
    // Only a message that names its recipient brings anybody in.
    let begins = target.peer.is_some() && !direct::absent(conversation).is_empty();
    let head = conversation.head();
    let hidden_seq = if begins && sender.is_none_or(|user| conversation.members.get(user).is_none())
    {
        head.seq
    } else {
        let role = if conversation.kind == Kind::Channel { Role::Admin } else { Role::Member };
        let member = access::writer(conversation, actor, role)?;
        let is_alone =
            |member: &Membership| conversation.kind == Kind::Direct && member.peer.is_none();
        if !begins && member.is_some_and(is_alone) {
            return Err(ErrorCode::Forbidden.because("the other user has been erased"));
        }
        member.map_or(0, |member| member.hidden_seq).max(head.floor)
    };
    if begins {
        if !send.may_begin {
            return Err(denied(DIRECT_START));
        }
        if let Some(sender) = sender {
            access::check_not_blocked(conversation, sender)?;
            // What the other user kept may be evidence, so an erasure does not end a freeze.
            access::check_not_frozen(conversation)?;
        }
    }
    if let Some(after) = send.after
        && first_with(after)?.is_none()
    {
        return Err(ErrorCode::Conflict
            .because("no message with that key is committed")
            .at("after_key"));
    }
    if send.reply_to_seq.is_some_and(|seq| seq <= hidden_seq || seq > head.seq) {
        return Err(ErrorCode::NotFound.because("no such message").at("reply_to_seq"));
    }
    if let Some(own_time) = send.own_time {
        check_own_time(own_time, head, draft.now_ms)?;
    }
    if begins {
        direct::begin(draft, conversation, sender)?;
    }

    let (id, seq) = (draft.next_id(), conversation.head().seq + 1);
    conversation.state.head = Head { seq, id, own_time: send.own_time, ..conversation.head() };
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
        own_time: send.own_time,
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

/// Time must rise with `seq`, because retention and the feed find their place by binary search.
fn check_own_time(own_time: u64, head: Head, now_ms: u64) -> Result<(), Error> {
    if own_time > now_ms {
        return Err(Error::bad_field("at", "a message's time must not be in the future"));
    }
    if head.seq > head.floor && own_time < head.timestamp().unix_ms {
        return Err(Error::bad_field("at", "a message must not be older than the one before it"));
    }
    Ok(())
}
