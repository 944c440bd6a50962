use crate::command::Outcome;
use tidings_protocol::{Error, Kind, UserId, answer::Marked, limits::RECEIPT_MEMBERS};
use tidings_schema::{Event, tables};

use super::{Decision, access};
use crate::{conversation::Conversation, draft::Draft};

pub fn mark(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    delivered_seq: u64,
    read_seq: u64,
) -> Decision {
    let member = access::membership(conversation, actor)?;
    let last = conversation.head().seq;
    if let Some((field, _)) = [("delivered_seq", delivered_seq), ("read_seq", read_seq)]
        .into_iter()
        .find(|(_, seq)| *seq > last)
    {
        return Err(Error::bad_field(field, format!("the last message is {last}")));
    }
    let (old, shown) = (member.marks(), member.marks_for_others());
    let (delivered_seq, read_seq) =
        (old.delivered_seq.max(delivered_seq).max(read_seq), old.read_seq.max(read_seq));
    let new = Marked { delivered_seq, read_seq };
    if new == old {
        return Ok(Outcome::Marked(new));
    }
    let hides_reading = draft.get(tables::settings(actor))?.unwrap_or_default().hides_reading;
    let is_blocked = access::is_blocked(conversation, actor);

    conversation.members.change(actor, |member| {
        (member.delivered_seq, member.read_seq) = (delivered_seq, read_seq);
        member.shown_marks = is_blocked.then_some(shown);
    });
    let event = Event::Receipt {
        conversation: conversation.id,
        user: actor.clone(),
        delivered_seq,
        read_seq,
        hides_reading,
    };
    let is_small =
        conversation.kind != Kind::Channel && conversation.members.len() <= RECEIPT_MEMBERS;
    // An event that told others nothing new would still tell them when the user read.
    if is_small && !is_blocked && (!hides_reading || delivered_seq > shown.delivered_seq) {
        let id = draft.next_id();
        draft.deliver(id, conversation.audience(id, None), event, None);
    } else {
        draft.tell(actor, event);
    }
    Ok(Outcome::Marked(new))
}
