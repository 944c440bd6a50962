//! Tells a user's devices of an unread count that the other events do not give them.

use tidings_schema::Event;

use crate::{actor::Actor, conversation::Conversation, draft::Draft};

pub fn tell(draft: &mut Draft, conversation: &Conversation, actor: &Actor) {
    let Some((user, member)) = actor.user.as_ref().zip(conversation.membership_of(actor)) else {
        return;
    };
    let head = conversation.head();
    // Which messages are deleted or are replies is not loaded, so the device must ask for that count.
    let unread = member.is_count_exact(&head).then(|| member.count_unread(&head));
    let read_seq = member.own_read_seq();
    draft.tell(user, Event::Unread { conversation: conversation.id, read_seq, unread });
}
