//! Whom a message mentions, and the indexes by which they find it.
//!
//! The indexes are written without being read. A message says which rows it has, so an edit, a
//! deletion or a purge removes exactly those.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Error, ErrorCode, Kind, Mentions, Role, UserId, limits::MENTIONS};
use tidings_schema::{
    mention::Mention,
    record::{Message, Pointer},
    tables::{self, Timeline},
};
use tidings_store::Headroom;

use super::common::revision::MessageRead;
use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision},
};

/// Drops repeats, and checks the limit.
pub(super) fn validate(mut mentions: Option<Mentions>) -> Result<Option<Mentions>, Error> {
    if let Some(Mentions::Users(users)) = &mut mentions {
        *users = indexmap::IndexSet::<_, foldhash::fast::RandomState>::from_iter(users.drain(..))
            .into_iter()
            .collect();
        if users.len() > MENTIONS {
            let why = format!("a message may mention at most {MENTIONS} users by name");
            return Err(ErrorCode::LimitReached.because(why).at("mentions"));
        }
    }
    Ok(mentions)
}

/// The work of a command's mentions, as the bytes of a body that would cost as much.
pub(super) fn weight(mentions: Option<&Mentions>) -> usize {
    512 * mentions.map_or(0, |mentions| mentions.users().len())
}

/// What it takes to give a message the mentions that a request asks for.
pub(crate) struct MentionReads {
    is_of_all: bool,
    /// Each user, with their block of the actor.
    users: Vec<(LoadedUser, Option<Read<()>>)>,
}

impl MentionReads {
    pub(super) fn new(
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
        mentions: &Mentions,
    ) -> Self {
        let read = |user: &UserId| {
            let block = actor.user.clone().map(|actor| loader.read(tables::blocks(user).at(actor)));
            (loader.member(conversation, user), block)
        };
        Self {
            is_of_all: *mentions == Mentions::All,
            users: mentions.users().iter().map(read).collect(),
        }
    }

    /// The mentions that the message gets. `old` has those that it has, which stay allowed.
    pub(super) fn check(
        &self,
        draft: &Draft,
        conversation: &Conversation,
        actor: &Actor,
        old: Option<&Mentions>,
    ) -> Result<Option<Mentions>, Error> {
        if self.is_of_all {
            let is_plain =
                conversation.membership_of(actor).is_some_and(|member| member.role < Role::Admin);
            if conversation.has_log() && is_plain && old != Some(&Mentions::All) {
                let why = "in a large group, only an owner or admin may mention everybody";
                return Err(ErrorCode::Forbidden.because(why).at("mentions"));
            }
            return Ok(Some(Mentions::All));
        }
        // The message that starts a direct conversation brings its users in.
        let is_member = |user: &LoadedUser| {
            conversation.members.contains(user)
                || (conversation.members.len() == 0 && conversation.peer_of(user).is_some())
        };
        let mut kept = Vec::new();
        for (user, block) in self.users.iter().filter(|(user, _)| is_member(user)) {
            let is_blocked = block.map(|block| draft.get(block)).transpose()?.flatten().is_some();
            kept.extend((!is_blocked).then(|| user.name()));
        }
        Ok((!kept.is_empty()).then_some(Mentions::Users(kept)))
    }

    /// Writes the rows for the message's mentions, which came from [`Self::check`].
    pub(super) fn index(
        &self,
        draft: &mut Draft,
        conversation: &mut Conversation,
        seq: u64,
        message: &Message,
    ) {
        let Some(mentions) = &message.mentions else { return };
        let (id, mention) = (conversation.id, Mention::of(message));
        conversation.state.head.has_side_rows = true;
        for user in in_timelines(conversation, message) {
            draft.put(
                Timeline::Mentions.entry(user, mention.place()),
                &Pointer { conversation: id, seq },
            );
        }
        if *mentions == Mentions::All {
            draft.put(tables::mentions_of_all(id).at(seq), &mention);
            let last = &mut conversation.state.head.last_mention_of_all;
            *last = seq.max(*last);
            return;
        }
        let is_other =
            |user: &&LoadedUser| mentions.include(user) && message.from.user() != Some(user);
        let others: Vec<_> = self.users.iter().map(|(user, _)| user).filter(is_other).collect();
        for user in &others {
            draft.put(tables::mention(user, id, seq), &mention);
            conversation
                .members
                .change(user, |member| member.last_mention = seq.max(member.last_mention));
        }
        // A follower's membership may be in a snapshot, which only their inbox corrects.
        if conversation.kind == Kind::Channel {
            let event = draft.next_id();
            draft.touch(event, others.into_iter().map(LoadedUser::name).collect(), id, None);
        }
    }
}

/// Removes the rows of the message's mentions.
pub(super) fn unindex(draft: &mut Draft, conversation: &Conversation, seq: u64, message: &Message) {
    if message.mentions == Some(Mentions::All) {
        draft.write(tables::mentions_of_all(conversation.id).at(seq).delete());
    }
    for user in message.mentioned() {
        draft.write(tables::mention(user, conversation.id, seq).delete());
    }
    for user in in_timelines(conversation, message) {
        draft.write(Timeline::Mentions.entry(user, Mention::of(message).place()).delete());
    }
}

/// The users in whose timelines the message is. Where there is a log, a mention of everybody is in none.
fn in_timelines<'a>(
    conversation: &'a Conversation,
    message: &'a Message,
) -> impl Iterator<Item = &'a UserId> {
    let is_for_each = message.mentions == Some(Mentions::All) && !conversation.has_log();
    let members =
        conversation.members.iter().take_while(move |_| is_for_each).map(|(user, _)| user);
    members.chain(message.mentioned()).filter(|user| message.from.user() != Some(user))
}

/// Takes an erased user out of a message's mentions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EraseMention {
    pub user: UserId,
    pub seq: u64,
}

impl ConversationRule for EraseMention {
    type Reads = MessageRead;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        MessageRead::new(loader, conversation, self.seq)
    }

    fn decide(
        &self,
        message: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        let mut message = message.get(draft, conversation, 0)?;
        if message.mentioned().contains(&self.user) {
            message.forget_mention_of(&self.user);
            draft.put(tables::message(conversation.id, self.seq), &message);
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}
