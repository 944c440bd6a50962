//! Turns requests into the commands that lanes decide, and their outcomes into answers.

use super::{
    Actor, Command, ConversationCommand, Create, Outcome, Revision, Send, Target, UserCommand,
    denied,
};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, History, Json, Kind, Name, UserId, answer,
    frame::encode,
    limits::{BODY_BYTES, DATA_BYTES, GROUP_MEMBERS, TITLE_BYTES},
    request::{ChannelCreate, GroupCreate, MessageSend, Request},
};
use tidings_schema::{ids, reactions::are_same};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub enum Plan {
    /// A lane decides it.
    Commit(Action, Command),
    Other(Request),
}

/// `erased_at` is when the last holder of the actor's name was erased, or zero.
pub fn plan(
    actor: &Actor,
    erased_at: u64,
    may_begin: bool,
    request: Request,
) -> Result<Plan, Error> {
    let user = actor.user.as_ref();
    let within = |conversation, to, act| {
        target(user, conversation, to).map(|target| Command::In(target, act))
    };
    let revise = |conversation, to, seq, revision| {
        within(conversation, to, ConversationCommand::Revise { seq, revision })
    };
    let (action, command) = match request {
        Request::MessageSend(one) => (Action::Send, send(user, one, may_begin)),
        Request::MessageEdit(one) => (
            Action::Send,
            revise(one.conversation, one.to, one.seq, Revision::Edit(body(one.body)?)),
        ),
        Request::MessageDelete(one) => {
            (Action::Update, revise(one.conversation, one.to, one.seq, Revision::Delete))
        }
        Request::MessageReact(one) if one.on != Some(false) && are_same(&one.reaction, "") => {
            return Err(Error::bad_field(
                "reaction",
                "a reaction needs more than a variation selector",
            ));
        }
        Request::MessageReact(one) => {
            let revision = Revision::React { reaction: one.reaction, on: one.on.unwrap_or(true) };
            (Action::React, revise(one.conversation, one.to, one.seq, revision))
        }
        Request::ReceiptMark(one) => {
            one.delivered_seq.or(one.read_seq).ok_or_else(|| {
                Error::bad_field("read_seq", "give `delivered_seq`, `read_seq` or both")
            })?;
            let act = ConversationCommand::Mark {
                delivered_seq: one.delivered_seq.unwrap_or(0),
                read_seq: one.read_seq.unwrap_or(0),
            };
            (Action::Receipt, within(one.conversation, one.to, act))
        }
        Request::ConversationMute(one) => (
            Action::Update,
            within(one.conversation, one.to, ConversationCommand::Mute(one.muted.unwrap_or(true))),
        ),
        Request::ConversationUpdate(one) => {
            check_details(one.title.as_deref(), one.data.as_ref())?;
            (
                Action::Membership,
                within(
                    one.conversation,
                    one.to,
                    ConversationCommand::Update { title: one.title, data: one.data },
                ),
            )
        }
        Request::GroupCreate(one) => (Action::Create, group(actor, erased_at, one)),
        Request::ChannelCreate(one) if one.title.is_empty() => {
            return Err(Error::bad_field("title", "a channel needs a title"));
        }
        Request::ChannelCreate(ChannelCreate { title, data, key }) => (
            Action::Create,
            create(
                (user, erased_at),
                Kind::Channel,
                key,
                Create {
                    members: Vec::new(),
                    title: Some(title),
                    data,
                    history: History::All,
                    external_id: None,
                    managed: false,
                },
            ),
        ),
        Request::MemberAdd(one) => (
            Action::Membership,
            within(
                one.conversation,
                one.to,
                ConversationCommand::Add {
                    users: some(one.users)?,
                    role: one.role.unwrap_or_default(),
                },
            ),
        ),
        Request::MemberRemove(one) => (
            Action::Membership,
            within(
                one.conversation,
                one.to,
                ConversationCommand::Remove { users: some(one.users)? },
            ),
        ),
        Request::MemberRole(one) => (
            Action::Membership,
            within(
                one.conversation,
                one.to,
                ConversationCommand::SetRole { users: some(one.users)?, role: one.role },
            ),
        ),
        Request::ChannelFollow(one) => (
            Action::Membership,
            within(Some(one.conversation), None, ConversationCommand::Follow(true)),
        ),
        Request::ChannelUnfollow(one) => (
            Action::Membership,
            within(Some(one.conversation), None, ConversationCommand::Follow(false)),
        ),
        Request::ContactAdd(one) => {
            (Action::Update, within(None, Some(one.user), ConversationCommand::Contact(true)))
        }
        Request::ContactRemove(one) => {
            (Action::Update, within(None, Some(one.user), ConversationCommand::Contact(false)))
        }
        Request::BlockAdd(one) => {
            (Action::Update, within(None, Some(one.user), ConversationCommand::Block(true)))
        }
        Request::BlockRemove(one) => {
            (Action::Update, within(None, Some(one.user), ConversationCommand::Block(false)))
        }
        Request::SettingsSet(one) => (
            Action::Update,
            Ok(Command::About(
                actor.person()?.clone(),
                UserCommand::Settings { presence: one.presence, read_receipts: one.read_receipts },
            )),
        ),
        other => return Ok(Plan::Other(other)),
    };
    Ok(Plan::Commit(action, command?))
}

/// The system has no direct conversations, so its `to` names the user's own.
pub fn target(
    actor: Option<&UserId>,
    conversation: Option<ConversationId>,
    to: Option<UserId>,
) -> Result<Target, Error> {
    match (conversation, to) {
        (Some(conversation), None) => Ok(Target { conversation, peer: None }),
        (None, Some(peer)) => Ok(Target {
            conversation: ids::direct(actor.unwrap_or(&peer), &peer),
            peer: Some(peer),
        }),
        (None, None) => Err(Error::bad_field(
            "conversation",
            "give `conversation`, or `to` for a direct conversation",
        )),
        (Some(_), Some(_)) => Err(Error::bad_field("to", "give `conversation` or `to`, not both")),
    }
}

/// What a key belongs to. No user has the system's empty name.
fn key_owner(actor: Option<&UserId>) -> &[u8] {
    actor.map_or(&[], |user| user.as_bytes())
}

fn send(actor: Option<&UserId>, request: MessageSend, may_begin: bool) -> Result<Command, Error> {
    let MessageSend { conversation, to, key, after_key, reply_to_seq, .. } = request;
    let (target, body) = (target(actor, conversation, to)?, body(request.body)?);
    let digest_of = |key: &Name| ids::sent_key(target.conversation, actor, key);
    let (digest, after) =
        (key.as_ref().map_or_else(rand::random, digest_of), after_key.as_ref().map(digest_of));
    let fingerprint =
        xxh3_64_with_seed(body.text().as_bytes(), reply_to_seq.unwrap_or(0)).to_le_bytes();
    Ok(Command::In(
        target,
        ConversationCommand::Send(Send {
            body,
            key,
            digest,
            after,
            reply_to_seq,
            fingerprint,
            may_begin,
            own_time: None,
        }),
    ))
}

fn group(actor: &Actor, erased_at: u64, request: GroupCreate) -> Result<Command, Error> {
    let GroupCreate { members, title, data, history, key, external_id, managed } = request;
    let (user, managed) = (actor.user.as_ref(), managed.unwrap_or(false));
    for (field, is_given) in [("external_id", external_id.is_some()), ("managed", managed)] {
        if is_given && !actor.is_backend {
            return Err(denied(field).at(field));
        }
    }
    if key.is_some() && external_id.is_some() {
        return Err(Error::bad_field(
            "key",
            "an `external_id` makes retries safe, so leave `key` out",
        ));
    }
    let mut members = distinct("members", members)?;
    members.retain(|member| Some(member) != user);
    let (title, history) = (title.filter(|title| !title.is_empty()), history.unwrap_or_default());
    create(
        (user, erased_at),
        Kind::Group,
        key,
        Create { members, title, data, history, external_id, managed },
    )
}

/// The id is chosen here, so that a retry finds what the first attempt made.
fn create(
    (actor, erased_at): (Option<&UserId>, u64),
    kind: Kind,
    key: Option<Name>,
    create: Create,
) -> Result<Command, Error> {
    check_details(create.title.as_deref(), create.data.as_ref())?;
    let named = |parts: &[&[u8]]| ids::named(kind, &[&[encode(&kind).as_bytes()], parts].concat());
    let conversation = match (&create.external_id, key) {
        (Some(external_id), _) => named(&[external_id.as_bytes()]),
        (None, Some(key)) if erased_at == 0 => named(&[key_owner(actor), key.as_bytes()]),
        // An earlier holder of the name may have used the same key.
        (None, Some(key)) => named(&[key_owner(actor), key.as_bytes(), &erased_at.to_be_bytes()]),
        (None, None) => ids::named(kind, &[&rand::random::<[u8; 16]>()]),
    };
    Ok(Command::In(Target { conversation, peer: None }, ConversationCommand::Create(create)))
}

/// Limited here, since a lane reads something for each user before it decides.
fn distinct(field: &str, mut users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    users.sort_unstable();
    users.dedup();
    if users.len() > GROUP_MEMBERS {
        return Err(ErrorCode::LimitReached
            .because(format!("a request may name at most {GROUP_MEMBERS} members"))
            .at(field));
    }
    Ok(users)
}

fn some(users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    match users.len() {
        0 => Err(Error::bad_field("users", "name at least one user")),
        _ => distinct("users", users),
    }
}

fn body(body: Json) -> Result<Json, Error> {
    check_size("body", body.text(), BODY_BYTES).map(|()| body)
}

fn check_details(title: Option<&str>, data: Option<&Json>) -> Result<(), Error> {
    check_size("title", title.unwrap_or_default(), TITLE_BYTES)?;
    check_size("data", data.map_or("", Json::text), DATA_BYTES)
}

fn check_size(field: &str, text: &str, limit: usize) -> Result<(), Error> {
    match text.len() {
        bytes if bytes > limit => Err(ErrorCode::TooLarge
            .because(format!("`{field}` is {bytes} bytes; the limit is {limit}"))
            .at(field)),
        _ => Ok(()),
    }
}

pub fn answer(outcome: Outcome) -> String {
    match outcome {
        Outcome::Done | Outcome::More | Outcome::Access(_) => encode(&answer::Done {}),
        Outcome::Sent(sent) => encode(&sent),
        Outcome::Revised(rev) => encode(&answer::Revised { rev }),
        Outcome::Marked(marked) => encode(&marked),
        Outcome::Created(conversation) => encode(&answer::Created { conversation, created: None }),
        Outcome::Found { conversation, is_new } => {
            encode(&answer::Created { conversation, created: Some(is_new) })
        }
        Outcome::Settings(settings) => {
            encode(&answer::CurrentSettings { settings: settings.to_wire() })
        }
    }
}
