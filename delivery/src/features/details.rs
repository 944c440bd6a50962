//! Changing a conversation's title, data and category, and a group's rules.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, JoinRule, Json, Kind, Name, PostRule, Role, limits::SLOW_MODE_MS,
    request::ConversationUpdate, webhook,
};
use tidings_schema::{
    Event, StateUpdate,
    permission::{Operation, not_found},
    record::Info,
    room::{Exposure, Room},
    tables,
};

use super::common::{admission::Admission, history, listing, validate};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// `None` leaves a field as it is. An empty title and `null` data remove them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateDetails {
    pub title: Option<String>,
    pub data: Option<Json>,
    pub join: Option<JoinRule>,
    pub post: Option<PostRule>,
    pub listed: Option<bool>,
    pub category: Option<Option<Name>>,
    pub slow_mode_ms: Option<u64>,
}

impl StoredRequest for ConversationUpdate {
    const ACTION: Action = Action::Membership;
    type Command = In<UpdateDetails>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { conversation, to, title, data, join, post, listed, category, slow_mode_ms } =
            self;
        if slow_mode_ms.is_some_and(|ms| ms > SLOW_MODE_MS) {
            let why = format!("`slow_mode_ms` may be at most {SLOW_MODE_MS}, which is a day");
            return Err(Error::bad_field("slow_mode_ms", why));
        }
        validate::details(title.as_deref(), data.as_ref())?;
        let category = category.as_deref().map(validate::category).transpose()?;
        let command = UpdateDetails { title, data, join, post, listed, category, slow_mode_ms };
        Ok(In::new(requester.target(conversation, to)?, command))
    }
}

impl UpdateDetails {
    fn applied_to(&self, kind: Kind, old: &Info) -> Result<Info, Error> {
        let Self { title, data, join, post, listed, category, slow_mode_ms } = self.clone();
        let rules = [
            ("join", join.is_some()),
            ("post", post.is_some()),
            ("listed", listed.is_some()),
            ("slow_mode_ms", slow_mode_ms.is_some()),
        ];
        if let Some((field, _)) =
            rules.into_iter().find(|(_, is_set)| *is_set && kind == Kind::Channel)
        {
            return Err(Error::bad_field(field, format!("only a group has `{field}`")));
        }
        let old = old.clone();
        let new = Info {
            title: title.or(old.title).filter(|title| !title.is_empty()),
            data: data.or(old.data).filter(|data| data.text() != "null"),
            room: Room {
                join: join.unwrap_or(old.room.join),
                post: post.unwrap_or(old.room.post),
                is_listed: listed.unwrap_or(old.room.is_listed),
                category: category.unwrap_or(old.room.category),
                slow_mode_ms: slow_mode_ms.unwrap_or(old.room.slow_mode_ms),
            },
            ..old
        };
        validate::room(kind, &new).map(|()| new)
    }
}

impl ConversationRule for UpdateDetails {
    /// Present if the group is being opened, which may give it a log.
    type Reads = Option<Admission>;

    fn reads(&self, loader: &mut Loader, group: &Conversation, actor: &Actor) -> Self::Reads {
        (self.join == Some(JoinRule::Open)).then(|| {
            loader.expect_log(group);
            Admission::read(loader, group, actor, &[])
        })
    }

    fn decide(
        &self,
        opening: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Manage(Role::Admin))?;
        let (kind, old) = (conversation.kind, conversation.info.clone().ok_or_else(not_found)?);
        let mut new = self.applied_to(kind, &old)?;
        if new == old {
            return Ok(Outcome::Done);
        }
        if let Some(opening) = opening {
            let approved =
                opening.check(draft, conversation, (conversation.size(), Role::Member), "join")?;
            approved.exposed(new.exposure(kind)).prepare(draft, conversation);
        }
        let (id, by) = (draft.next_id(), actor.user.clone());
        if new.is_listed(kind) && !new.was_ever_listed() {
            new.listed = id;
        }
        if new.title != old.title {
            history::record_title(draft, conversation, id, new.title.clone(), by.clone());
        }
        if old.exposure(kind) == Exposure::Messages && new.exposure(kind) != Exposure::Messages {
            draft.announce(StateUpdate::Closed(conversation.id, id));
        }
        draft.put(tables::info(conversation.id), conversation.info.insert(new.clone()));
        listing::refresh(conversation);
        let Info { title, data, room, .. } = new;
        let event = Event::Updated { conversation: conversation.id, title, data, by, room };
        draft.deliver(id, conversation.audience(id, None), event, None);
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        4096
    }

    fn question(&self) -> Option<Question<'_>> {
        let (title, data) = (self.title.as_deref(), self.data.as_ref());
        let category = self.category.as_ref().and_then(Option::as_deref);
        Some(Question {
            r#type: webhook::BEFORE_UPDATE,
            field: match (title, category) {
                (Some(_), _) => "title",
                (None, Some(_)) if data.is_none() => "category",
                (None, _) => "data",
            },
            content: Content::Details { title, data, category, users: &[] },
            audience: Audience::Posters,
            retry: Retry::Never,
        })
    }

    fn adds_content(&self) -> bool {
        true
    }
}
