//! The conversations that a search covers, and the reading of its candidates from them.

use foldhash::HashMap;
use futures_util::try_join;
use tidings_protocol::{ConversationId, Error, UserId};
use tidings_queries::{
    OwnView,
    conversation_access::ConversationAccess,
    messages::{self, MessageView},
    unavailable,
};
use tidings_schema::{Lanes, record::Pointer, row::Range, tables};
use tidings_store::Store;

use crate::{
    document::{ConversationKey, conversation_key},
    lookup::{Rank, ScopeList},
};

const ROWS_PER_READ: usize = 2048;

pub struct Scope<'a> {
    store: &'a Store,
    reader: Reader<'a>,
    /// Each with the `seq` up to which its messages are hidden.
    conversations: Vec<(ConversationId, u64)>,
    by_key: HashMap<ConversationKey, ConversationId>,
}

enum Reader<'a> {
    Everywhere(&'a UserId),
    /// The user is `None` for the system.
    InOne(Option<&'a UserId>, Box<ConversationAccess>),
}

impl<'a> Scope<'a> {
    pub fn one(store: &'a Store, user: Option<&'a UserId>, access: ConversationAccess) -> Self {
        let conversations = vec![(access.conversation, access.readable().start - 1)];
        Self::new(store, Reader::InOne(user, Box::new(access)), conversations)
    }

    /// All conversations that the user is in or follows.
    pub async fn everywhere(store: &'a Store, user: &'a UserId) -> Result<Self, Error> {
        let chats = async {
            let (mut chats, mut after) = (Vec::new(), None);
            loop {
                let range = Range::first(ROWS_PER_READ).above(after);
                let page = store.scan(tables::chats(user), range).await?;
                after = page.get(ROWS_PER_READ - 1).map(|(id, _)| *id);
                chats.extend(page.iter().map(|(id, member)| (*id, member.hidden_seq)));
                if after.is_none() {
                    return Ok(chats);
                }
            }
        };
        let follows = async { store.sets(user).await?.follows().await };
        let (mut all, follows) = try_join!(chats, follows).map_err(unavailable)?;
        all.extend(follows.iter().map(|(id, member)| (*id, member.hidden_seq)));
        Ok(Self::new(store, Reader::Everywhere(user), all))
    }

    fn new(
        store: &'a Store,
        reader: Reader<'a>,
        conversations: Vec<(ConversationId, u64)>,
    ) -> Self {
        let by_key = conversations.iter().map(|(id, _)| (conversation_key(*id), *id)).collect();
        Self { store, reader, conversations, by_key }
    }

    /// The lanes that have some of the conversations, and which.
    pub fn by_lane(&self, lanes: Lanes) -> Vec<(u16, ScopeList)> {
        let mut lists = Vec::from_iter(lanes.all().map(|lane| (lane, Vec::new())));
        for (id, hidden) in &self.conversations {
            lists[usize::from(lanes.of_conversation(*id))].1.push((conversation_key(*id), *hidden));
        }
        lists.retain(|(_, list)| !list.is_empty());
        lists
    }

    /// The candidates that the reader may read now, as they are shown them.
    pub async fn read(&self, ranks: &[Rank]) -> Result<Vec<(Rank, MessageView)>, Error> {
        let locate = |rank: &Rank| {
            let conversation = *self.by_key.get(&rank.conversation)?;
            Some((*rank, Pointer { conversation, seq: rank.seq }))
        };
        let (ranks, pointers): (Vec<_>, Vec<_>) = ranks.iter().filter_map(locate).unzip();
        let views = match &self.reader {
            Reader::Everywhere(user) => {
                let ids = pointers.iter().map(|one| one.conversation).collect();
                OwnView::open(self.store, user, ids).await?.shown(&pointers, |_, _| true).await?
            }
            Reader::InOne(user, access) => {
                let seqs = Vec::from_iter(pointers.iter().map(|one| one.seq));
                messages::shown(self.store, *user, access, &seqs).await.map_err(unavailable)?
            }
        };
        Ok(ranks.into_iter().zip(views).filter_map(|(rank, view)| Some((rank, view?))).collect())
    }
}
