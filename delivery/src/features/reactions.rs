//! Reactions. A message lists who reacted, except in a channel or a crowded group: there it has only counts, each
//! user's reactions have a row of their own, and an index finds those rows when the post goes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, Name, UserId,
    limits::{DISTINCT_REACTIONS, REACTIONS_PER_MESSAGE, REACTIONS_PER_USER},
    request::MessageReact,
    webhook,
};
use tidings_schema::{
    Event, ids,
    permission::Operation,
    reactions::{ReactionIndex, are_same, spelling},
    record::{BackgroundJob, Message},
    row::Slot,
    tables,
};
use tidings_store::Headroom;

use super::common::listing;
use super::common::revision::{self, MessageRead};
use crate::{
    actor::{Actor, needs_user},
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// Every reaction rewrites page 0 of the index, so pages are small.
const ROWS_PER_PAGE: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct React {
    pub seq: u64,
    pub reaction: Name,
    pub on: bool,
}

impl StoredRequest for MessageReact {
    const ACTION: Action = Action::React;
    type Command = In<React>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { seq, reaction, conversation, to, on } = self;
        let on = on.unwrap_or(true);
        if on && are_same(&reaction, "") {
            return Err(Error::bad_field(
                "reaction",
                "a reaction needs more than a variation selector",
            ));
        }
        Ok(In::new(requester.target(conversation, to)?, React { seq, reaction, on }))
    }
}

impl ConversationRule for React {
    /// `None` for the system, which cannot react.
    type Reads = Option<ReactionReads>;

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        Some(ReactionReads::new(loader, conversation, self.seq, actor.user.as_ref()?))
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let hidden_seq = conversation
            .check_reader(actor, if self.on { Operation::React } else { Operation::Revise })?;
        let reads = reads.ok_or_else(needs_user)?;
        let old = reads.message.get(draft, conversation, hidden_seq)?;
        revision::check_not_deleted(&old)?;
        let revised = set(&reads, draft, conversation, old, &self.reaction, self.on)?;
        if self.on {
            listing::record_activity(conversation, actor, draft.now_ms);
        }
        Ok(revised)
    }

    fn question(&self) -> Option<Question<'_>> {
        self.on.then_some(Question {
            r#type: webhook::BEFORE_REACT,
            field: "reaction",
            content: Content::Reaction { seq: self.seq, reaction: &self.reaction },
            audience: Audience::Members,
            retry: Retry::Never,
        })
    }

    fn adds_content(&self) -> bool {
        self.on
    }
}

/// Deletes one page of a deleted post's index, and the rows that it lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeReactions {
    pub seq: u64,
    pub page: u64,
}

impl ConversationRule for PurgeReactions {
    const ALLOWS_ABSENT: bool = true;
    type Reads = Option<IndexPage>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        IndexPage::read(loader, conversation, self.seq, self.page)
    }

    fn decide(
        &self,
        page: Self::Reads,
        draft: &mut Draft,
        _: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        page.map_or(Ok(()), |page| page.purge(draft)).map(|()| Outcome::Done)
    }

    fn weight(&self) -> usize {
        4096
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// What it takes to change one user's reactions to one message.
pub(crate) struct ReactionReads {
    user: LoadedUser,
    message: MessageRead,
    /// In a channel or a large group: the user's own row, and page 0 of the index.
    own_rows: Option<(Read<BTreeSet<Name>>, IndexPage)>,
}

impl ReactionReads {
    pub(super) fn new(
        loader: &mut Loader,
        conversation: &Conversation,
        seq: u64,
        user: &UserId,
    ) -> Self {
        let message = MessageRead::new(loader, conversation, seq);
        let own_rows = IndexPage::read(loader, conversation, seq, 0)
            .map(|page| (loader.read(tables::reactions(conversation.id, seq, user)), page));
        Self { user: loader.member(conversation, user), message, own_rows }
    }

    /// The reactions in the user's own row. It has the user's own spellings, maybe several of one reaction.
    fn unnamed(&self, draft: &Draft) -> Result<BTreeSet<Name>, Error> {
        let own = self.own_rows.map(|(own, _)| draft.get(own)).transpose()?;
        Ok(own.flatten().unwrap_or_default())
    }

    pub(super) fn own(&self, draft: &Draft, message: &Message) -> Result<BTreeSet<Name>, Error> {
        Ok(&self.unnamed(draft)? | &message.reactions_by(&self.user))
    }
}

/// Adds or removes one of the user's reactions.
pub(super) fn set(
    reads: &ReactionReads,
    draft: &mut Draft,
    conversation: &mut Conversation,
    old: Message,
    reaction: &Name,
    on: bool,
) -> Decision {
    let (user, seq) = (&reads.user, reads.message.seq);
    let reaction = spelling(&old.reactions, reaction).unwrap_or(reaction);
    let (mut unnamed, mut new) = (reads.unnamed(draft)?, old.clone());
    let reactors = new.reactions.entry(reaction.clone()).or_default();
    let were_unnamed = unnamed.extract_if(.., |own| are_same(own, reaction)).count() as u64;
    let counted = were_unnamed + u64::from(reactors.users.remove(&**user));
    if counted == u64::from(on) {
        return Ok(Outcome::Revised(old.rev));
    }
    // A reaction is taken back as it was told, even if the group has grown or shrunk since.
    let is_private = were_unnamed > 0 || (on && !conversation.names_members(conversation.size()));
    unnamed.extend((on && is_private).then(|| reaction.clone()));
    reactors.users.extend((on && !is_private).then(|| user.name()));
    let count = reactors.count.saturating_sub(counted) + u64::from(on);
    reactors.count = count;
    new.reactions.retain(|_, reactors| reactors.count > 0);
    check_limits(&new, unnamed.len() + new.reactions_by(user).len())?;

    if let Some((_, first_page)) = reads.own_rows.filter(|_| is_private) {
        store_own(draft, first_page, user, &unnamed)?;
    }
    if conversation.members.get(user).is_some_and(|member| !member.has_written) {
        conversation.members.change(user, |member| member.has_written = true);
    }
    let (user, reaction, rev) = (user.name(), reaction.clone(), old.rev + 1);
    // In a channel every reaction is private, so its event need not say so.
    let is_private = is_private && conversation.state.is_large;
    let event = Event::Reaction {
        conversation: conversation.id,
        seq,
        rev,
        user,
        reaction,
        on,
        count,
        is_private,
    };
    Ok(revision::store(draft, conversation, (seq, &old), new, event))
}

/// Gives a message that is not stored yet its reactions. Those beyond the limits are left out.
pub(super) fn import(
    draft: &mut Draft,
    conversation: &Conversation,
    index: IndexPage,
    message: &mut Message,
    reactions: &[(Name, UserId)],
) -> Result<(), Error> {
    let is_private = !conversation.names_members(conversation.size());
    let (mut by_user, mut named) = (BTreeMap::<&UserId, BTreeSet<Name>>::new(), 0);
    for (reaction, user) in reactions {
        let known = spelling(&message.reactions, reaction);
        let has_room = known.is_some() || message.reactions.len() < DISTINCT_REACTIONS;
        let (reaction, own) = (known.unwrap_or(reaction).clone(), by_user.entry(user).or_default());
        let has_room = has_room && own.len() < REACTIONS_PER_USER && named < REACTIONS_PER_MESSAGE;
        if has_room && own.insert(reaction.clone()) {
            let reactors = message.reactions.entry(reaction).or_default();
            reactors.count += 1;
            reactors.users.extend((!is_private).then(|| user.clone()));
            named += usize::from(!is_private);
        }
    }
    let mut unnamed = by_user.iter().filter(|(_, own)| is_private && !own.is_empty());
    unnamed.try_for_each(|(user, own)| store_own(draft, index, user, own))
}

fn check_limits(message: &Message, by_user: usize) -> Result<(), Error> {
    let named: usize = message.reactions.values().map(|reactors| reactors.users.len()).sum();
    for (have, limit, what) in [
        (by_user, REACTIONS_PER_USER, "reactions by one user"),
        (message.reactions.len(), DISTINCT_REACTIONS, "different reactions"),
        (named, REACTIONS_PER_MESSAGE, "reactions"),
    ] {
        if have > limit {
            return Err(ErrorCode::LimitReached
                .because(format!("a message may have at most {limit} {what}")));
        }
    }
    Ok(())
}

/// Writes the user's row for a message, and lists it in the index.
fn store_own(
    draft: &mut Draft,
    first_page: IndexPage,
    user: &UserId,
    own: &BTreeSet<Name>,
) -> Result<(), Error> {
    let IndexPage { channel, seq, row, .. } = first_page;
    let digest = ids::reactions(channel, seq, user);
    let mut index = draft.get(row)?.unwrap_or_default();
    draft.write(tables::reactions_at(digest).put_or_delete((!own.is_empty()).then_some(own)));
    let has_changed =
        if own.is_empty() { index.digests.remove(&digest) } else { index.digests.insert(digest) };
    if index.digests.len() >= ROWS_PER_PAGE {
        index.full_pages += 1;
        let full = ReactionIndex { digests: std::mem::take(&mut index.digests), full_pages: 0 };
        draft.put(tables::reaction_index(channel, seq, index.full_pages), &full);
    }
    if has_changed {
        draft.write(
            first_page.slot().put_or_delete((index != ReactionIndex::default()).then_some(&index)),
        );
    }
    Ok(())
}

/// One page of the index of a post's reactions.
#[derive(Clone, Copy)]
pub(crate) struct IndexPage {
    channel: ConversationId,
    seq: u64,
    number: u64,
    row: Read<ReactionIndex>,
}

impl IndexPage {
    /// Returns `None` for a conversation that can have no index.
    pub(super) fn read(
        loader: &mut Loader,
        conversation: &Conversation,
        seq: u64,
        number: u64,
    ) -> Option<Self> {
        loader.may_have_log(conversation).then(|| {
            let row = loader.read(tables::reaction_index(conversation.id, seq, number));
            Self { channel: conversation.id, seq, number, row }
        })
    }

    /// Page 0 of a message that is about to be stored.
    pub(super) fn of_new_message(
        loader: &mut Loader,
        conversation: &Conversation,
        seq: u64,
    ) -> Self {
        let row = loader.known_absent(tables::reaction_index(conversation.id, seq, 0));
        Self { channel: conversation.id, seq, number: 0, row }
    }

    fn slot(self) -> Slot<ReactionIndex> {
        tables::reaction_index(self.channel, self.seq, self.number)
    }

    /// Deletes the page and the rows that it lists. Page 0 leaves the others to a background job.
    pub(super) fn purge(self, draft: &mut Draft) -> Result<(), Error> {
        let Self { channel, seq, row, .. } = self;
        if let Some(ReactionIndex { digests, full_pages }) = draft.get(row)? {
            digests
                .into_iter()
                .for_each(|digest| draft.write(tables::reactions_at(digest).delete()));
            draft.write(self.slot().delete());
            if full_pages > 0 {
                draft.leave_to_janitor(&BackgroundJob::PurgeReactions { channel, seq, full_pages });
            }
        }
        Ok(())
    }
}
