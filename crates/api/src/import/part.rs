//! One conversation's part of a batch: the conversation itself, and its members.

use std::collections::{BTreeMap, BTreeSet};

use tidings_delivery::{
    command::{Actor, Command, In},
    features::import::{ImportConversation, ImportMembers},
};
use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, History, JoinRule, Kind, Role, UserId,
    admin::import::{
        Conversation, Details, Fate, ITEM_WEIGHT, Message, PART_WEIGHT, Part, PartFates,
    },
    limits::{LARGE_GROUPS_PER_USER, USERS_PER_REQUEST},
};
use tidings_queries::unavailable;
use tidings_schema::{ids::kind_of, import::stamp, record::Info, tables};

use super::{Context, marks, messages};

pub async fn take(context: &Context<'_>, part: Part) -> Result<PartFates, Error> {
    check_weight(&part)?;
    let Part { conversation, members, messages, marks } = part;
    let (actor, target, create) =
        ImportConversation::plan(&conversation, context.options.tenant.as_ref())?;
    let id = target.conversation;
    let only = |conversation| PartFates { id, conversation, members: vec![], messages: vec![] };
    let (fate, began) = examine(context, id, &conversation).await?;
    if !matches!(fate, Fate::New | Fate::Present) {
        return Ok(only(fate));
    }
    let plan = messages::Plan::make(context, (id, &conversation), &messages).await?;
    // A direct conversation begins with its first message.
    if fate == Fate::New && kind_of(id) == Kind::Direct && plan.is_empty() {
        return Ok(PartFates { messages: plan.into_fates(), ..only(Fate::Empty) });
    }
    if fate == Fate::New
        && let Some(refusal) = context.commit_one(&actor, In::new(target, create).into()).await?
    {
        return Ok(only(refusal.into()));
    }
    let members = add_members(context, id, began, &members).await?;
    let messages = plan.commit(context, (id, &conversation), &messages).await?;
    marks::take(context, id, marks).await?;
    Ok(PartFates { id, conversation: fate, members, messages })
}

fn check_weight(part: &Part) -> Result<(), Error> {
    let before_last = part.messages.iter().rev().skip(1).map(Message::weight).sum::<usize>();
    if before_last + ITEM_WEIGHT * (part.members.len() + part.marks.len()) > 2 * PART_WEIGHT {
        return Err(Error::bad_field("parts", "a part has too many items"));
    }
    Ok(())
}

/// Also returns the event from which stamps count. Earlier ones are of a deleted conversation.
pub async fn examine(
    Context { store, options, erased, .. }: &Context<'_>,
    id: ConversationId,
    conversation: &Conversation,
) -> Result<(Fate, EventId), Error> {
    let (info, state, stamp) =
        tokio::try_join!(store.get(tables::info(id)), store.state(id), store.get(stamp(id, None)))
            .map_err(unavailable)?;
    let began = info.as_ref().map_or(EventId(u64::MAX), |info| info.recreated);
    let refused = |why: &str| Fate::from(ErrorCode::Conflict.because(why).at("id"));
    let fate = match conversation {
        Conversation::Direct(pair) if pair.iter().any(|user| erased.contains(user)) => Fate::Erased,
        _ if state.head.deleted && !options.recreate => {
            refused("this conversation was deleted here; --recreate-deleted imports it again")
        }
        _ if state.head.deleted || info.is_none() => Fate::New,
        Conversation::Direct(_) => Fate::Present,
        _ if !options.merge && stamp.is_none_or(|stamp| stamp < began) => {
            refused("the app has made a group with this `external_id`; --merge imports into it")
        }
        Conversation::Group(given) if info.is_some_and(|info| is_more_open(&info, given)) => {
            refused(&format!(
                "the group {id} is more open here than the input says; close it with `join` and \
                 `listed` of `conversation.update`, or delete it and pass --recreate-deleted"
            ))
        }
        _ => Fate::Present,
    };
    Ok((fate, began))
}

/// Whether outsiders can do more with the stored group than the input allows.
fn is_more_open(stored: &Info, given: &Details) -> bool {
    let ease = |join, history| match (join, history) {
        (JoinRule::Invite, _) => 0,
        (JoinRule::Request, _) => 1,
        (JoinRule::Open, History::Joined) => 2,
        (JoinRule::Open, History::All) => 3,
    };
    ease(stored.room.join, stored.history) > ease(given.join, given.history)
        || (stored.room.is_listed && !given.listed)
}

pub async fn add_members(
    context: &Context<'_>,
    id: ConversationId,
    began: EventId,
    members: &[(UserId, Role)],
) -> Result<Vec<Fate>, Error> {
    let slots = Vec::from_iter(members.iter().map(|(user, _)| stamp(id, Some(user))));
    let stamps = context.store.get_many(slots).await.map_err(unavailable)?;
    let is_imported = |stamp: &Option<EventId>| stamp.is_some_and(|stamp| stamp > began);
    let imported = members.iter().zip(&stamps).filter(|(_, stamp)| is_imported(stamp));
    let invited = only_invited(context, id, imported.map(|((user, _), _)| user).collect()).await?;
    let (mut fates, mut by_role) = (Vec::new(), BTreeMap::<Role, BTreeSet<UserId>>::new());
    for ((user, role), stamp) in members.iter().zip(stamps) {
        fates.push(if context.erased.contains(user) {
            Fate::Erased
        } else if is_imported(&stamp) && !invited.contains(user) {
            Fate::Present
        } else {
            by_role.entry(*role).or_default().insert(user.clone());
            Fate::New
        });
    }
    let mut waiting = Vec::new();
    let most = if kind_of(id) == Kind::Channel { 1 } else { USERS_PER_REQUEST };
    for (role, users) in by_role.into_iter().rev() {
        let users = Vec::from_iter(users);
        waiting.extend(users.chunks(most).map(|some| ImportMembers { users: some.into(), role }));
    }
    // One banned user must not keep the others out, so a refused command is split up.
    while !waiting.is_empty() {
        let commands = waiting.iter().map(|one| Command::from(In::new(id, one.clone()))).collect();
        let outcomes = context.commit(&Actor::SYSTEM, commands).await?;
        for (ImportMembers { users, role }, outcome) in
            std::mem::take(&mut waiting).into_iter().zip(outcomes)
        {
            let Err(refusal) = outcome else { continue };
            if let [refused] = users.as_slice() {
                let own = members.iter().zip(&mut fates).filter(|((user, _), _)| user == refused);
                own.for_each(|(_, fate)| *fate = refusal.clone().into());
            } else {
                let halves = users.chunks(users.len().div_ceil(2));
                waiting.extend(halves.map(|half| ImportMembers { users: half.into(), role }));
            }
        }
    }
    if context.options.dry_run {
        return Ok(fates);
    }
    let added = members.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::New);
    let invited = only_invited(context, id, added.map(|((user, _), _)| user).collect()).await?;
    for ((user, _), fate) in members.iter().zip(&mut fates) {
        if invited.contains(user) {
            let why = format!(
                "{user:?} is only invited, because a user can be put in at most \
                 {LARGE_GROUPS_PER_USER} open or large groups"
            );
            *fate = ErrorCode::LimitReached.because(why).at("members").into();
        }
    }
    Ok(fates)
}

/// A lane does not refuse a user who is in too many groups, but gives them an invitation.
async fn only_invited<'a>(
    context: &Context<'_>,
    id: ConversationId,
    users: Vec<&'a UserId>,
) -> Result<BTreeSet<&'a UserId>, Error> {
    let slots = Vec::from_iter(users.iter().map(|user| tables::invitations(user).at(id)));
    let found = users.into_iter().zip(context.store.get_many(slots).await.map_err(unavailable)?);
    let by_system = found.filter(|(_, row)| row.as_ref().is_some_and(|row| row.by.is_none()));
    let users = Vec::from_iter(by_system.map(|(user, _)| user));
    let slots = Vec::from_iter(users.iter().map(|user| tables::membership(user, id)));
    let found = users.into_iter().zip(context.store.get_many(slots).await.map_err(unavailable)?);
    Ok(found.filter(|(_, row)| row.is_none()).map(|(user, _)| user).collect())
}
