//! Reads single messages across a user's conversations, as far as the user may read them now.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{ConversationId, Error, ErrorCode, UserId};
use tidings_schema::{
    record::{Head, Membership, Message, Pointer},
    tables,
};
use tidings_store::{Store, UnlessUnreadable};

use crate::{
    conversation_access::{self, ConversationAccess},
    error::unavailable,
    messages::{MessageView, personalize_each},
};

const CONCURRENT_READS: usize = 32;

pub struct OwnView<'a> {
    store: &'a Store,
    user: &'a UserId,
    /// Only the conversations of which the user is a member, and which they may read.
    conversations: BTreeMap<ConversationId, ConversationAccess>,
}

impl<'a> OwnView<'a> {
    pub async fn open(
        store: &'a Store,
        user: &'a UserId,
        mut ids: Vec<ConversationId>,
    ) -> Result<Self, Error> {
        ids.sort_unstable();
        ids.dedup();
        let read = |id: ConversationId| async move {
            match conversation_access::read(store, Some(user), id.into()).await {
                Ok(access) => Ok(access.membership.is_some().then_some((id, access))),
                // Damage in one conversation must not hide the others.
                Err(cause)
                    if cause.code != ErrorCode::Unavailable || cause == Error::unreadable() =>
                {
                    Ok(None)
                }
                Err(cause) => Err(cause),
            }
        };
        let found: Vec<_> =
            stream::iter(ids).map(read).buffered(CONCURRENT_READS).try_collect().await?;
        Ok(Self { store, user, conversations: found.into_iter().flatten().collect() })
    }

    /// The user's membership, if they may read the message.
    fn member(&self, pointer: Pointer) -> Option<&Membership> {
        self.place(pointer)
            .map(|(member, _)| member)
            .filter(|member| member.hidden_seq < pointer.seq)
    }

    /// The user's membership and the head, unless the message has expired. It may be hidden from them.
    pub fn place(&self, pointer: Pointer) -> Option<(&Membership, &Head)> {
        let access = self.conversations.get(&pointer.conversation)?;
        let head = &access.state.head;
        Some((access.membership.as_ref()?, head))
            .filter(|_| (head.floor + 1..=head.seq).contains(&pointer.seq))
    }

    /// Each message that has a [`Self::place`] and is not damaged, as it is stored.
    pub async fn stored(&self, pointers: &[Pointer]) -> Result<Vec<Option<Message>>, Error> {
        let kept = pointers.iter().filter(|pointer| self.place(**pointer).is_some());
        let slots: Vec<_> = kept.map(|one| tables::message(one.conversation, one.seq)).collect();
        let mut found = self.store.get_each(slots).await.map_err(unavailable)?.into_iter();
        let message = |pointer: &Pointer| {
            let stored = self.place(*pointer).and_then(|_| found.next()).transpose();
            Ok(stored.unless_unreadable().map_err(unavailable)?.flatten().flatten())
        };
        pointers.iter().map(message).collect()
    }

    /// Each message as the user is shown it, if they may read it and it passes `keep`.
    pub async fn shown(
        &self,
        pointers: &[Pointer],
        keep: impl Fn(&Message, &Membership) -> bool,
    ) -> Result<Vec<Option<MessageView>>, Error> {
        let view = |(&pointer, message): (&Pointer, Option<Message>)| {
            let (member, Pointer { conversation, seq }) = (self.member(pointer)?, pointer);
            let message = message.filter(|message| keep(message, member))?;
            Some(MessageView { conversation, seq, member_at: member.joined, message })
        };
        let views: Vec<_> = pointers.iter().zip(self.stored(pointers).await?).map(view).collect();
        personalize_each(self.store, Some(self.user), views).await.map_err(unavailable)
    }
}
