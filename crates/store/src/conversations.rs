//! Reads of conversations that several services make.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::try_join;
use tidings_protocol::{ConversationId, EventId, Kind, Name, UserId, limits::DISMISSALS_PER_USER};
use tidings_schema::{
    ids::kind_of,
    reactions::spelling,
    record::{ChannelHead, Head, Info, Membership, Message, Roster},
    row::{Item, Range},
    tables::{self, HISTORY_BUCKET, Table},
};

use crate::{Result, Store};

const MESSAGES_PER_READ: usize = 256;

/// A conversation that a user is a member of, or has written in.
#[derive(Default)]
pub struct UserConversation {
    pub membership: Option<Membership>,
    pub has_written: bool,
}

impl Store {
    pub async fn roster(&self, conversation: ConversationId) -> Result<Roster> {
        Ok(self.get(tables::roster(conversation)).await?.unwrap_or_default())
    }

    /// It reads the store only for a group.
    pub async fn group_info(&self, conversation: ConversationId) -> Result<Option<Info>> {
        match kind_of(conversation) {
            Kind::Group => self.get(tables::info(conversation)).await,
            Kind::Direct | Kind::Channel => Ok(None),
        }
    }

    /// The users of a small group or a direct conversation, or the owners and admins of a large
    /// group or a channel.
    pub async fn members(&self, conversation: ConversationId) -> Result<Vec<UserId>> {
        if kind_of(conversation) != Kind::Direct {
            return Ok(self.roster(conversation).await?.users);
        }
        let pair = self.get(tables::info(conversation)).await?.and_then(|info| info.pair);
        Ok(BTreeSet::from_iter(pair.into_iter().flatten()).into_iter().collect())
    }

    /// The members of a large group who have these numbers. Each row is looked up, because a scan
    /// would meet the tombstones of all who have left.
    pub async fn numbered_members(
        &self,
        group: ConversationId,
        numbers: &[u64],
    ) -> Result<Vec<UserId>> {
        let slots = numbers.iter().map(|number| tables::followers(group, *number).at(*number));
        Ok(self.get_many(slots.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
    }

    /// Returns a conversation's head, for a reader who has no membership to take it from.
    pub async fn state(&self, conversation: ConversationId) -> Result<ChannelHead> {
        if kind_of(conversation) != Kind::Channel {
            for user in self.members(conversation).await? {
                if let Some(member) = self.get(tables::membership(&user, conversation)).await? {
                    return self.state_for(conversation, &member).await;
                }
            }
        }
        Ok(self.get(tables::channel_head(conversation)).await?.unwrap_or_default())
    }

    /// Returns the head of a member's conversation. It reads only for a channel or a large group.
    pub async fn state_for(
        &self,
        conversation: ConversationId,
        member: &Membership,
    ) -> Result<ChannelHead> {
        if kind_of(conversation) == Kind::Channel {
            return Ok(self.get(tables::channel_head(conversation)).await?.unwrap_or_default());
        }
        let slot = member.is_logged().then(|| tables::channel_head(conversation));
        let stored = self.get_many(slot).await?.pop().flatten().unwrap_or_default();
        Ok(ChannelHead { head: member.current_head(&stored), ..stored })
    }

    /// Counts the member's unread messages, without replies and deleted ones. It reads the store
    /// only if there are any of those.
    pub async fn unread(
        &self,
        conversation: ConversationId,
        head: Head,
        member: &Membership,
    ) -> Result<u64> {
        let (count, seqs) = (member.count_unread(&head), member.unread_after(&head) + 1..=head.seq);
        if member.is_count_exact(&head) {
            return Ok(count);
        }
        let buckets_through = |seq: u64| {
            let (first, last) = (seqs.start() / HISTORY_BUCKET, seq / HISTORY_BUCKET);
            let rows = if seqs.contains(&seq) { last - first + 1 } else { 0 };
            Range::first(rows as usize).from(first).through(last)
        };
        let (deletions, replies) = try_join!(
            self.scan(tables::deletions(conversation), buckets_through(head.last_deleted)),
            self.scan(tables::replies(conversation), buckets_through(head.last_reply)),
        )?;
        let mut left_out = BTreeMap::from_iter(replies);
        for (bucket, places) in deletions {
            let bits = left_out.entry(bucket).or_default();
            places.into_iter().for_each(|place| bits.insert(place.into()));
        }
        let left_out = left_out.iter().flat_map(|(bucket, bits)| {
            (bucket * HISTORY_BUCKET..(bucket + 1) * HISTORY_BUCKET)
                .filter(|seq| bits.contains(*seq))
        });
        let counted =
            left_out.filter(|seq| seqs.contains(seq) && !member.own_messages.contains(*seq));
        Ok(count.saturating_sub(counted.count() as u64))
    }

    /// Loads the messages that events point at. A message at or below its conversation's floor
    /// comes back blank, and any other missing message as `None`.
    pub async fn pointed_at(
        &self,
        pointers: &[(EventId, ConversationId, u64)],
    ) -> Result<Vec<Option<Message>>> {
        let slots: Vec<_> =
            pointers.iter().map(|(_, id, seq)| tables::message(*id, *seq)).collect();
        let messages = self.get_many(slots).await?;
        // Read the floors after the messages, since a floor rises before the rows below it are
        // deleted.
        let ids = BTreeSet::from_iter(pointers.iter().map(|(_, id, _)| *id));
        let slots: Vec<_> = ids.iter().copied().map(tables::channel_head).collect();
        let states: BTreeMap<_, _> = ids.into_iter().zip(self.get_many(slots).await?).collect();
        let shown = pointers.iter().zip(messages).map(|((event, id, seq), message)| {
            let is_gone = states[id].is_some_and(|state| *seq <= state.head.floor);
            if is_gone { Some(Message::blank(*event)) } else { message }
        });
        Ok(shown.collect())
    }

    /// Returns a page of messages from `first` on, and the `seq` at which the next page starts.
    pub async fn history_from(
        &self,
        conversation: ConversationId,
        first: u64,
    ) -> Result<(Vec<(u64, Message)>, u64)> {
        let range = Range::first(MESSAGES_PER_READ).from(first);
        let messages = self.scan(tables::history(conversation, first), range).await?;
        // A purge may have emptied this bucket meanwhile.
        let next = messages
            .last()
            .map_or((first + 1).next_multiple_of(HISTORY_BUCKET), |(seq, _)| seq + 1);
        Ok((messages, next))
    }

    /// What is no longer suggested to the user. A person is under the id of their direct conversation.
    pub async fn dismissals(&self, user: &UserId) -> Result<Vec<(ConversationId, Option<UserId>)>> {
        self.scan(tables::dismissals(user), Range::whole(DISMISSALS_PER_USER)).await
    }

    /// Counts the members or followers of a conversation that has this state.
    pub async fn size(&self, conversation: ConversationId, state: &ChannelHead) -> Result<u64> {
        if state.is_large || kind_of(conversation) == Kind::Channel {
            return Ok(state.followers);
        }
        Ok(self.members(conversation).await?.len() as u64)
    }

    /// Returns a page of all conversations, in no particular order.
    pub async fn conversations(
        &self,
        after: Option<ConversationId>,
        limit: usize,
    ) -> Result<Vec<ConversationId>> {
        let after = after.map(|id| id.0.into_bytes());
        let ids = self.backend.owners(Table::Conversations, after, limit).await?;
        Ok(ids.into_iter().filter_map(|id| Item::from_part(id.into())).collect())
    }

    /// For each message, the user's reactions to it.
    pub async fn reactions_by(
        &self,
        user: &UserId,
        conversation: ConversationId,
        messages: &[(u64, Message)],
    ) -> Result<Vec<BTreeSet<Name>>> {
        let has_any = Message::has_unnamed_reactions;
        let wanted = messages.iter().filter(|(_, message)| has_any(message));
        let slots: Vec<_> =
            wanted.map(|(seq, _)| tables::reactions(conversation, *seq, user)).collect();
        let mut found = self.get_many(slots).await?.into_iter();
        let own = messages.iter().map(|(_, message)| {
            let own = if has_any(message) { found.next().flatten() } else { None };
            let spelt = own.iter().flatten().filter_map(|own| spelling(&message.reactions, own));
            spelt.cloned().chain(message.reactions_by(user)).collect()
        });
        Ok(own.collect())
    }

    /// Returns a page of the conversations that the user is in, or has left after writing in them.
    /// They come in the order of their ids, with the id at which the next page starts.
    pub async fn conversations_of(
        &self,
        user: &UserId,
        from: Option<ConversationId>,
        limit: usize,
    ) -> Result<(BTreeMap<ConversationId, UserConversation>, Option<ConversationId>)> {
        let range = || from.into_iter().fold(Range::first(limit + 1), Range::from);
        let (chats, follows) = try_join!(
            self.scan(tables::chats(user), range()),
            self.scan(tables::follows(user), range()),
        )?;
        let mut page: BTreeMap<_, _> = (chats.into_iter().chain(follows))
            .map(|(id, member)| {
                (id, UserConversation { has_written: member.has_written, membership: Some(member) })
            })
            .collect();
        // These are read last, because leaving moves a conversation here.
        for (id, _) in self.scan(tables::written_in(user), range()).await? {
            page.entry(id).or_default().has_written = true;
        }
        let next = page.keys().nth(limit).copied();
        page.retain(|id, _| next.is_none_or(|next| *id < next));
        Ok((page, next))
    }
}
