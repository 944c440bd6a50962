//! Creating a group or a channel.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, History, JoinRule, Json, Kind, Name, Role, Tenant,
    UserId,
    frame::encode,
    limits::INBOX_MEMBERS,
    request::{ChannelCreate, GroupCreate},
    webhook,
};
use tidings_schema::{
    ids,
    record::Info,
    room::{Exposure, Room},
    tables,
};
use xxhash_rust::xxh3::xxh3_64;

use super::common::{admission::Admission, listing, roster, validate};
use crate::{
    actor::{Actor, denied},
    capacity::{CountedList, List},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// The conversation's id says whether it is a group or a channel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Create {
    /// Sorted and distinct, without the creator.
    pub members: Vec<UserId>,
    pub title: Option<String>,
    pub data: Option<Json>,
    pub history: History,
    pub external_id: Option<Name>,
    pub managed: bool,
    pub room: Room,
    pub tenant: Option<Tenant>,
}

impl StoredRequest for GroupCreate {
    const ACTION: Action = Action::Create;
    type Command = In<Create>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self {
            members,
            title,
            data,
            history,
            key,
            external_id,
            managed,
            join,
            post,
            listed,
            category,
            tenant,
        } = self;
        let managed = managed.unwrap_or(false);
        for (field, is_given) in [("external_id", external_id.is_some()), ("managed", managed)] {
            if is_given && !requester.actor.is_backend {
                return Err(denied(field).at(field));
            }
        }
        if key.is_some() && external_id.is_some() {
            return Err(Error::bad_field(
                "key",
                "an `external_id` makes retries safe, so leave `key` out",
            ));
        }
        let mut members = validate::distinct_users("members", members)?;
        members.retain(|member| Some(member) != requester.user());
        let (title, history) =
            (title.filter(|title| !title.is_empty()), history.unwrap_or_default());
        let room = Room {
            join: join.unwrap_or_default(),
            post: post.unwrap_or_default(),
            is_listed: listed.unwrap_or(false),
            category: validate::category(&category.unwrap_or_default())?,
            slow_mode_ms: 0,
        };
        Create { members, title, data, history, external_id, managed, room, tenant }.with_id(
            requester,
            Kind::Group,
            key,
        )
    }
}

impl StoredRequest for ChannelCreate {
    const ACTION: Action = Action::Create;
    type Command = In<Create>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { title, data, key, category, tenant } = self;
        let room = Room {
            category: validate::category(&category.unwrap_or_default())?,
            ..Room::default()
        };
        let create = Create {
            title: Some(title).filter(|title| !title.is_empty()),
            data,
            history: History::All,
            room,
            tenant,
            ..Create::default()
        };
        create.with_id(requester, Kind::Channel, key)
    }
}

impl Create {
    /// The gateway chooses the id, so that a retry finds what the first attempt created.
    pub(super) fn with_id(
        self,
        requester: &Requester,
        kind: Kind,
        key: Option<Name>,
    ) -> Result<In<Self>, Error> {
        validate::details(self.title.as_deref(), self.data.as_ref())?;
        validate::room(kind, &self.info())?;
        // Each tenant has its own keys and external ids.
        let tenant = self.tenant.as_ref().map(|tenant| tenant.as_bytes());
        let named = |parts: &[&[u8]]| {
            ids::named(kind, &[&[encode(&kind).as_bytes()], tenant.as_slice(), parts].concat())
        };
        // The system's keys go under the empty name, which no user has.
        let owner = requester.user().map_or(&[][..], |user| user.as_bytes());
        let conversation = match (&self.external_id, key) {
            (Some(external_id), _) => named(&[external_id.as_bytes()]),
            (None, Some(key)) if requester.erased_at == 0 => named(&[owner, key.as_bytes()]),
            // An erased user of the same name may have used the same key.
            (None, Some(key)) => {
                named(&[owner, key.as_bytes(), &requester.erased_at.to_be_bytes()])
            }
            (None, None) => ids::named(kind, &[&rand::random::<[u8; 16]>()]),
        };
        Ok(In::new(conversation, self))
    }

    fn info(&self) -> Info {
        let Self { members, title, data, history, external_id, managed, room, tenant } =
            self.clone();
        // A default room adds nothing, so that the retry of a request from before an upgrade matches.
        let request = encode(&(&members, &title, &data, history, managed));
        let rules = if room == Room::default() { String::new() } else { encode(&room) };
        let fingerprint = xxh3_64((request + &rules).as_bytes());
        Info {
            title,
            data,
            history,
            fingerprint,
            external_id,
            managed,
            room,
            tenant,
            ..Info::default()
        }
    }

    fn outcome(&self, conversation: ConversationId, is_new: bool) -> Outcome {
        match self.external_id {
            Some(_) => Outcome::Found { conversation, is_new },
            None => Outcome::Created(conversation),
        }
    }
}

pub(crate) struct CreateReads {
    /// The creator's list, if the conversation may take a place in it.
    creator: Option<CountedList>,
    admission: Admission,
}

impl ConversationRule for Create {
    const ALLOWS_ABSENT: bool = true;
    type Reads = CreateReads;

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        if self.room.join == JoinRule::Open && self.history == History::All {
            loader.expect_log(conversation);
        }
        let admission = Admission::read(loader, conversation, actor, &self.members);
        let list =
            if conversation.kind == Kind::Channel { List::Follows } else { List::ChosenGroups };
        let may_take_place =
            loader.may_have_log(conversation) || self.members.len() >= INBOX_MEMBERS;
        let creator =
            actor.user.as_ref().filter(|_| may_take_place).map(|user| loader.count(user, list));
        CreateReads { creator, admission }
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (mut info, kind) = (self.info(), conversation.kind);
        let (fingerprint, managed) = (info.fingerprint, info.managed);
        let (id, by, is_external) =
            (conversation.id, actor.user.as_ref(), self.external_id.is_some());
        let key_is_used = |what| Err(ErrorCode::Conflict.because(what).at("key"));
        match &conversation.info {
            Some(first) if is_external && managed && !first.managed => {
                return Err(ErrorCode::Conflict
                    .because("this group exists, and is not managed")
                    .at("managed"));
            }
            Some(first) if is_external || first.fingerprint == fingerprint => {
                return Ok(self.outcome(id, false));
            }
            Some(_) => return key_is_used("this key was used to create something else"),
            None if conversation.head().deleted && !is_external => {
                return key_is_used("what this key created has been deleted");
            }
            None if conversation.size() > 0 => {
                return Err(ErrorCode::Unavailable.because(
                    "the members of the deleted group are still being removed; nothing was stored, so try again later",
                ));
            }
            None => {}
        }
        let creator = actor.user.as_slice();
        if conversation.has_log()
            || info.exposure(kind) == Exposure::Messages
            || creator.len() + self.members.len() > INBOX_MEMBERS
        {
            reads.creator.iter().try_for_each(|list| draft.capacity.check_room(list))?;
        }
        let approved = reads
            .admission
            .check(draft, conversation, (creator.len(), Role::Member), "members")?
            .exposed(info.exposure(kind));

        if info.is_listed(kind) {
            info.listed = draft.next_id();
        }
        if kind == Kind::Channel {
            let channels =
                tables::directory(info.tenant.as_ref(), tables::time_bucket(info.listed));
            draft.put(channels.at(info.listed), &id);
        }
        if conversation.head().deleted {
            info.recreated = draft.next_id();
        }
        draft.put(tables::info(id), conversation.info.insert(info));
        listing::refresh(conversation);
        // Until its first message, lists sort a conversation by when it was created.
        let head = &mut conversation.state.head;
        (head.id, head.own_time, head.deleted) = (draft.next_id(), None, false);
        // A gateway replaces its cached head only if `last_event` has risen.
        if conversation.state.is_large {
            conversation.state.last_event = conversation.head().id;
        }
        approved.prepare(draft, conversation);
        roster::join(draft, conversation, creator, Role::Owner, by, roster::Choice::Own);
        approved.admit(draft, conversation, Role::Member, actor);
        Ok(self.outcome(id, true))
    }

    fn weight(&self) -> usize {
        roster::weight(self.members.len())
    }

    /// With an `external_id`, a repeat would say that the group was found instead of created.
    fn is_idempotent(&self) -> bool {
        self.external_id.is_none()
    }

    fn question(&self) -> Option<Question<'_>> {
        let (title, data) = (self.title.as_deref(), self.data.as_ref());
        let field = match (title, data) {
            (Some(_), _) => "title",
            (None, Some(_)) => "data",
            (None, None) => "members",
        };
        Some(Question {
            r#type: webhook::BEFORE_CREATE,
            field,
            content: Content::Details {
                title,
                data,
                category: self.room.category.as_deref(),
                users: &self.members,
            },
            audience: Audience::Anybody,
            retry: Retry::IfConversationExists,
        })
    }

    fn adds_content(&self) -> bool {
        true
    }

    fn most_reach(&self) -> usize {
        self.members.len()
    }
}
