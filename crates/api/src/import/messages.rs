//! Finds the messages of a part that are new, and gives each its `seq`.

use std::collections::HashMap;

use tidings_delivery::{
    command::{Actor, In},
    features::import::{ImportMessages, ImportedMessage},
};
use tidings_protocol::{
    ConversationId, Error, ErrorCode, Mentions, Name,
    admin::import::{Conversation, Fate, Message},
};
use tidings_queries::unavailable;
use tidings_schema::{
    import::{ImportKey, Imported},
    record::Head,
};

use super::Context;
use crate::attachments::describe;

/// How often a part is planned, if its conversation changes each time before the commit.
const ATTEMPTS: usize = 3;

type Target<'a> = (ConversationId, &'a Conversation);

/// Where the messages with these ids are, for those that an import has stored.
pub struct Known<'a>(HashMap<&'a Name, (ImportKey, Option<Imported>)>);

impl<'a> Known<'a> {
    /// The head must have been read before. Then a key that is newer than it only causes a conflict.
    pub async fn read(
        context: &Context<'_>,
        (conversation, head): (ConversationId, &Head),
        ids: Vec<&'a Name>,
    ) -> Result<Self, Error> {
        let mut known = HashMap::with_capacity(ids.len());
        for id in ids {
            known.entry(id).or_insert_with(|| (ImportKey::new(conversation, head, id), None));
        }
        if head.last_message_time().is_some() {
            let slots = Vec::from_iter(known.values().map(|(key, _)| key.slot()));
            let found = context.store.get_many(slots).await.map_err(unavailable)?;
            // A cluster may be halfway through the commit that has the later ones.
            let found = found.into_iter().map(|row| row.filter(|row| row.seq <= head.seq));
            known.values_mut().zip(found).for_each(|((_, place), found)| *place = found);
        }
        Ok(Self(known))
    }

    pub fn get(&self, id: Option<&Name>) -> Option<Imported> {
        self.0.get(id?)?.1
    }

    /// A reply to a reply goes into the same thread, because threads do not nest.
    pub fn root(&self, id: Option<&Name>) -> Option<u64> {
        self.get(id).map(|root| root.thread_seq.unwrap_or(root.seq))
    }
}

pub struct Plan {
    fates: Vec<Fate>,
    command: ImportMessages,
}

impl Plan {
    pub async fn make(
        context: &Context<'_>,
        (id, conversation): Target<'_>,
        messages: &[Message],
    ) -> Result<Self, Error> {
        let head = match messages {
            [] => Head::default(),
            _ => context.store.state(id).await.map_err(unavailable)?.head,
        };
        let ids = messages
            .iter()
            .flat_map(|one| [Some(&one.id), one.thread.as_ref(), one.reply_to.as_ref()]);
        let mut known = Known::read(context, (id, &head), ids.flatten().collect()).await?;
        let command = ImportMessages { after_seq: head.seq, messages: Vec::new() };
        let (mut plan, mut last) = (Self { fates: Vec::new(), command }, head.last_message_time());
        for message in messages {
            let thread_seq = known.root(message.thread.as_ref());
            let quoted = known.get(message.reply_to.as_ref()).map(|quoted| quoted.seq);
            let Some((key, place)) = known.0.get_mut(&message.id) else { continue };
            let fate = match place {
                Some(_) => Some(Fate::Present),
                None => obstacle(context, conversation, message, last),
            };
            let new = fate.map_or(Ok(()), Err).and_then(|()| {
                let message = without_erased(context, message);
                Ok(ImportedMessage::new((id, *key), message, thread_seq, quoted)?)
            });
            plan.fates.push(new.map_or_else(
                |fate| fate,
                |new| {
                    plan.command.messages.push(new);
                    let seq = head.seq + plan.command.messages.len() as u64;
                    (*place, last) = (Some(Imported { seq, thread_seq }), Some(message.at));
                    Fate::New
                },
            ));
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.command.messages.is_empty()
    }

    pub fn into_fates(self) -> Vec<Fate> {
        self.fates
    }

    /// If another message has come first, or an attempt whose answer was lost, it plans again.
    pub async fn commit(
        mut self,
        context: &Context<'_>,
        target: Target<'_>,
        messages: &[Message],
    ) -> Result<Vec<Fate>, Error> {
        for _ in 0..ATTEMPTS {
            if self.is_empty() {
                return Ok(self.fates);
            }
            for uploads in self.command.messages.iter_mut().filter_map(|one| one.uploads.as_mut()) {
                uploads.described = Ok(describe(context.store, &Actor::SYSTEM, uploads).await?);
            }
            let command = In::new(target.0, self.command).into();
            match context.commit_one(&Actor::SYSTEM, command).await? {
                None => return Ok(self.fates),
                Some(refusal) if refusal.code != ErrorCode::Conflict => return Err(refusal),
                Some(_) => self = Self::make(context, target, messages).await?,
            }
        }
        Err(ErrorCode::Unavailable
            .because("a conversation keeps changing; is another import running?"))
    }
}

/// Why a message that is not stored cannot be. `last` is the time of the one before it.
fn obstacle(
    context: &Context<'_>,
    conversation: &Conversation,
    Message { from, at, .. }: &Message,
    last: Option<u64>,
) -> Option<Fate> {
    let is_outsider =
        |user| matches!(conversation, Conversation::Direct(pair) if !pair.contains(user));
    let (field, why) = if *at < context.kept_from {
        return Some(Fate::Expired);
    } else if from.as_ref().is_some_and(|user| context.erased.contains(user)) {
        return Some(Fate::Erased);
    } else if from.as_ref().is_some_and(is_outsider) {
        ("from", "the sender is not one of this direct conversation's users")
    } else if *at > context.now_ms {
        ("at", "this time is in the future")
    } else if Some(*at) < last {
        ("at", "the conversation has a newer message already, and nothing can be put before that")
    } else {
        return None;
    };
    Some(Error::bad_field(field, why).into())
}

fn without_erased(Context { erased, .. }: &Context<'_>, message: &Message) -> Message {
    let mut message = message.clone();
    message.reactions.retain(|(_, user)| !erased.contains(user));
    if let Some(Mentions::Users(users)) = &mut message.mentions {
        users.retain(|user| !erased.contains(user));
    }
    message
}
