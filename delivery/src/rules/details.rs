//! A conversation's title, data and freezing, and a member's mute.

use crate::command::{Actor, Outcome};
use tidings_protocol::{Error, Json, Kind, Role, UserId};
use tidings_schema::{Event, tables};

use super::{Decision, access};
use crate::{conversation::Conversation, draft::Draft};

pub fn update(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    title: Option<&str>,
    data: Option<&Json>,
) -> Decision {
    access::check_manager(conversation, actor, Role::Admin)?;
    if conversation.kind == Kind::Channel && title == Some("") {
        return Err(Error::bad_field("title", "a channel needs a title"));
    }
    let info = conversation.info.as_mut().ok_or_else(access::not_found)?;
    let title =
        title.map(str::to_owned).or_else(|| info.title.clone()).filter(|title| !title.is_empty());
    let data = data.or(info.data.as_ref()).filter(|data| data.text() != "null").cloned();
    if (&title, &data) != (&info.title, &info.data) {
        (info.title, info.data) = (title.clone(), data.clone());
        draft.put(tables::info(conversation.id), info);
        let (id, event) = (
            draft.next_id(),
            Event::Updated { conversation: conversation.id, title, data, by: actor.user.clone() },
        );
        draft.deliver(id, conversation.audience(id, None), event, None);
    }
    Ok(Outcome::Done)
}

pub fn freeze(draft: &mut Draft, conversation: &mut Conversation, frozen: bool) -> Decision {
    if std::mem::replace(&mut conversation.state.head.frozen, frozen) != frozen {
        let (id, event) =
            (draft.next_id(), Event::Frozen { conversation: conversation.id, frozen });
        draft.deliver(id, conversation.audience(id, None), event, None);
    }
    Ok(Outcome::Done)
}

pub fn mute(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    muted: bool,
) -> Decision {
    if access::membership(conversation, actor)?.muted != muted {
        conversation.members.change(actor, |member| member.muted = muted);
        draft.tell(actor, Event::Muted { conversation: conversation.id, muted });
    }
    Ok(Outcome::Done)
}
