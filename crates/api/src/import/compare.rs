//! Compares a group of the input with what an earlier import has made of it, and stores nothing.

use std::collections::BTreeSet;

use tidings_delivery::features::import::ImportConversation;
use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, JoinRule, UserId,
    admin::import::{Conversation, Fate, Message, Part, PartFates},
};
use tidings_queries::unavailable;
use tidings_schema::{import::stamp, tables};
use tidings_store::Store;

use super::{
    Context,
    messages::Known,
    part::{add_members, examine},
};

/// How many absent members a refusal names.
const NAMED: usize = 10;

/// The part has all members that the input names, and some of its messages, the last among them.
/// The lists of the answer are empty unless the import would add to a stored conversation.
pub async fn compare(context: &Context<'_>, part: Part) -> Result<PartFates, Error> {
    let Part { conversation, members, messages, .. } = part;
    let (_, target, _) = ImportConversation::plan(&conversation, context.options.tenant.as_ref())?;
    let id = target.conversation;
    let (mut fate, began) = examine(context, id, &conversation).await?;
    if fate != Fate::Present {
        return Ok(PartFates { id, conversation: fate, members: vec![], messages: vec![] });
    }
    let messages = compare_senders(context, id, &messages).await?;
    let is_closed =
        matches!(&conversation, Conversation::Group(details) if details.join != JoinRule::Open);
    if is_closed && !members.is_empty() && messages.last() == Some(&Fate::New) {
        let listed = members.iter().map(|(user, _)| user).collect();
        let absent = absent_members(context.store, (id, began), listed).await;
        fate = refusal(id, &absent.map_err(unavailable)?).map_or(fate, Fate::from);
    }
    let members = add_members(context, id, began, &members).await?;
    Ok(PartFates { id, conversation: fate, members, messages })
}

/// A stored message that has another sender shows that the users' ids have changed.
async fn compare_senders(
    context: &Context<'_>,
    id: ConversationId,
    messages: &[Message],
) -> Result<Vec<Fate>, Error> {
    let head = context.store.state(id).await.map_err(unavailable)?.head;
    let ids = messages.iter().map(|one| &one.id).collect();
    let known = Known::read(context, (id, &head), ids).await?;
    let seqs = Vec::from_iter(messages.iter().map(|one| Some(known.get(Some(&one.id))?.seq)));
    let slots = Vec::from_iter(seqs.iter().flatten().map(|seq| tables::message(id, *seq)));
    let mut stored = context.store.get_many(slots).await.map_err(unavailable)?.into_iter();
    let fate = |(given, seq): (&Message, Option<u64>)| {
        let Some(stored) = seq.and_then(|_| stored.next()) else { return Fate::New };
        match (stored.as_ref().and_then(|one| one.from.user()), &given.from) {
            (Some(old), Some(new)) if old != new => {
                let why = format!("an earlier import gave this message to {old:?}, not to {new:?}");
                ErrorCode::Conflict.because(why).into()
            }
            _ => Fate::Present,
        }
    };
    Ok(messages.iter().zip(seqs).map(fate).collect())
}

/// The members whom an import has added, and who are not among those listed.
async fn absent_members(
    store: &Store,
    (id, began): (ConversationId, EventId),
    listed: BTreeSet<&UserId>,
) -> tidings_store::Result<Vec<UserId>> {
    let mut users = match store.roster(id).await? {
        roster if roster.is_large() => {
            store.numbered_members(id, &Vec::from_iter(roster.numbers)).await?
        }
        roster => roster.users,
    };
    users.retain(|user| !listed.contains(user));
    let slots = Vec::from_iter(users.iter().map(|user| stamp(id, Some(user))));
    let stamped = users.into_iter().zip(store.get_many(slots).await?);
    Ok(stamped.filter(|(_, at)| at.is_some_and(|at| at > began)).map(|(user, _)| user).collect())
}

fn refusal(id: ConversationId, absent: &[UserId]) -> Option<Error> {
    let names = Vec::from_iter(absent.iter().take(NAMED).map(|user| format!("{user:?}")));
    let more = match absent.len() - names.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let why = format!(
        "an earlier import added {}{more}, whom this input does not list, and who would read its \
         new messages; list them, or remove them from {id} with `member.remove`",
        names.join(", ")
    );
    (!absent.is_empty()).then(|| ErrorCode::Conflict.because(why).at("members"))
}
