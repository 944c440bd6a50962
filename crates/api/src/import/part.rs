//! One conversation's part of a batch: the conversation itself, and its members.

use std::collections::{BTreeMap, BTreeSet};

use tidings_delivery::{
    command::{Actor, Command, In},
    features::import::{ImportConversation, ImportMembers},
};
use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, Kind, Role, UserId,
    admin::import::{Conversation, Fate, ITEM_WEIGHT, Message, PART_WEIGHT, Part, PartFates},
    limits::USERS_PER_REQUEST,
};
use tidings_queries::unavailable;
use tidings_schema::{ids::kind_of, import::stamp, tables};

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
async fn examine(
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
        _ if options.merge || stamp.is_some_and(|stamp| stamp >= began) => Fate::Present,
        _ => refused("the app has made a group with this `external_id`; --merge imports into it"),
    };
    Ok((fate, began))
}

async fn add_members(
    context: &Context<'_>,
    id: ConversationId,
    began: EventId,
    members: &[(UserId, Role)],
) -> Result<Vec<Fate>, Error> {
    let slots = Vec::from_iter(members.iter().map(|(user, _)| stamp(id, Some(user))));
    let stamps = context.store.get_many(slots).await.map_err(unavailable)?;
    let (mut fates, mut by_role) = (Vec::new(), BTreeMap::<Role, BTreeSet<UserId>>::new());
    for ((user, role), stamp) in members.iter().zip(stamps) {
        fates.push(if context.erased.contains(user) {
            Fate::Erased
        } else if stamp.is_some_and(|stamp| stamp > began) {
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
    Ok(fates)
}
