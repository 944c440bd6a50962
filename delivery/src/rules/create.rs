use crate::command::{Actor, Create, Outcome};
use tidings_protocol::{ErrorCode, EventId, Kind, Role, frame::encode};
use tidings_schema::{record::Info, tables};
use xxhash_rust::xxh3::xxh3_64;

use super::{Decision, members, roster};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn create(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    create: &Create,
) -> Decision {
    let Create { members, title, data, history, external_id, managed } = create.clone();
    let fingerprint = xxh3_64(encode(&(&members, &title, &data, history, managed)).as_bytes());
    let (id, by, is_external) = (conversation.id, actor.user.as_ref(), external_id.is_some());
    let outcome = |is_new| {
        Ok(if is_external {
            Outcome::Found { conversation: id, is_new }
        } else {
            Outcome::Created(id)
        })
    };
    let key_is_used = |what| Err(ErrorCode::Conflict.because(what).at("key"));
    match &conversation.info {
        Some(first) if is_external && managed && !first.managed => {
            return Err(ErrorCode::Conflict
                .because("this group exists, and is not managed")
                .at("managed"));
        }
        Some(first) if is_external || first.fingerprint == fingerprint => return outcome(false),
        Some(_) => return key_is_used("this key was used to create something else"),
        None if conversation.head().deleted && !is_external => {
            return key_is_used("what this key created has been deleted");
        }
        None => {}
    }
    let creator = actor.user.as_slice();
    members::check_welcome(draft, by, &members, creator.len(), "members")?;
    draft.rooms.take(&[creator, &members].concat(), List::of(conversation.kind))?;

    let mut listed = EventId::default();
    if conversation.kind == Kind::Channel {
        listed = draft.next_id();
        draft.put(tables::directory(tables::time_bucket(listed)).at(listed), &id);
    }
    let info = Info { pair: None, title, data, history, fingerprint, external_id, managed, listed };
    draft.put(tables::info(id), conversation.info.insert(info));
    // Until its first message, a conversation was last active when it was made.
    let head = &mut conversation.state.head;
    (head.id, head.own_time, head.deleted) = (draft.next_id(), None, false);
    roster::join(draft, conversation, creator, Role::Owner, by);
    roster::join(draft, conversation, &members, Role::Member, by);
    outcome(true)
}
