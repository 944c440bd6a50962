use std::slice;

use tidings_bus::messages::lane::{Create, Outcome};
use tidings_protocol::{ErrorCode, Kind, Role, UserId, frame::encode};
use tidings_schema::{record::Info, tables};
use xxhash_rust::xxh3::xxh3_64;

use super::{Decision, members, roster};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn create(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    create: &Create,
) -> Decision {
    let Create { members, title, data, history } = create.clone();
    let fingerprint = xxh3_64(encode(&(&members, &title, &data, history)).as_bytes());
    match &conversation.info {
        Some(first) if first.fingerprint == fingerprint => {
            return Ok(Outcome::Created(conversation.id));
        }
        Some(_) => {
            return Err(ErrorCode::Conflict
                .because("this key was used to create something else")
                .at("key"));
        }
        None => {}
    }
    members::check_welcome(draft, actor, &members, 1, "members")?;
    draft.rooms.take(&[slice::from_ref(actor), &members].concat(), List::of(conversation.kind))?;

    draft.put(
        tables::info(conversation.id),
        conversation.info.insert(Info { pair: None, title, data, history, fingerprint }),
    );
    if conversation.kind == Kind::Channel {
        let id = draft.next_id();
        draft.put(tables::directory(tables::time_bucket(id)).at(id), &conversation.id);
    }
    roster::join(draft, conversation, slice::from_ref(actor), Role::Owner, actor);
    roster::join(draft, conversation, &members, Role::Member, actor);
    Ok(Outcome::Created(conversation.id))
}
