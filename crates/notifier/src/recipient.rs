//! Reads what the rule of `tidings_schema::notification` needs.

use tidings_protocol::{ConversationId, Kind, UserId, push::Silence};
use tidings_schema::{
    Dataset,
    access::Access,
    ids::kind_of,
    notification::{Recipient, Relation},
    record::{ChannelHead, Membership, Message, Settings},
    tables,
    thread::ThreadMark,
};
use tidings_store::{Fetched, Handle, Lookup, Result, Store};

/// The rows of one recipient, which are read in one lookup with the caller's own.
pub struct RecipientRows {
    user: UserId,
    conversation: ConversationId,
    member: Handle<Membership>,
    state: Handle<ChannelHead>,
    settings: Handle<Settings>,
    access: Handle<Access>,
    tenant_access: Option<Handle<Access>>,
}

impl RecipientRows {
    pub fn add_to(
        lookup: &mut Lookup,
        dataset: &Dataset,
        user: &UserId,
        conversation: ConversationId,
    ) -> Self {
        let tenant = dataset.tenant_of(user);
        Self {
            user: user.clone(),
            conversation,
            member: lookup.add(tables::membership(user, conversation)),
            state: lookup.add(tables::channel_head(conversation)),
            settings: lookup.add(tables::settings(user)),
            access: lookup.add(tables::access(user)),
            tenant_access: tenant.map(|tenant| lookup.add(tables::access(&tenant.account()))),
        }
    }

    pub fn access(&self, rows: &Fetched) -> Result<Access> {
        let tenant = self.tenant_access.map(|handle| rows.get(handle)).transpose()?.flatten();
        Ok(rows.get(self.access)?.unwrap_or_default().within(&tenant.unwrap_or_default()))
    }

    /// `None` if the user is no member.
    pub fn recipient(&self, rows: &Fetched) -> Result<Option<Recipient>> {
        let Some(member) = rows.get(self.member)? else { return Ok(None) };
        let state = rows.get(self.state)?.unwrap_or_default();
        let is_channel = kind_of(self.conversation) == Kind::Channel;
        Ok(Some(Recipient {
            user: self.user.clone(),
            conversation: self.conversation,
            head: if is_channel { state.head } else { member.current_head(&state) },
            member,
            settings: rows.get(self.settings)?.unwrap_or_default(),
            access: self.access(rows)?,
        }))
    }

    /// The messages up to here are gone, also for a user who is no member.
    pub fn floor(&self, rows: &Fetched) -> Result<u64> {
        Ok(rows.get(self.state)?.map_or(0, |state| state.head.floor))
    }
}

pub async fn relation(store: &Store, recipient: &Recipient, message: &Message) -> Result<Relation> {
    let (Recipient { user, conversation, member, .. }, mut lookup) = (recipient, Lookup::default());
    let block = message.from.user().map(|from| lookup.add(tables::blocks(user).at(from.clone())));
    let mark =
        message.thread_seq.map(|root| lookup.add(tables::thread_mark(user, *conversation, root)));
    let rows = store.fetch(lookup).await?;
    Ok(Relation {
        blocks_sender: block.map(|block| rows.get(block)).transpose()?.flatten().is_some(),
        thread: ThreadMark::current(mark.map(|mark| rows.get(mark)).transpose()?.flatten(), member),
    })
}

/// Returns the recipient and the message if the one is to be notified of the other, or else why not.
pub async fn silence_now(
    (store, dataset): (&Store, &Dataset),
    user: &UserId,
    (conversation, seq): (ConversationId, u64),
    now_ms: u64,
) -> Result<std::result::Result<(Recipient, Message), Silence>> {
    let mut lookup = Lookup::default();
    let own = RecipientRows::add_to(&mut lookup, dataset, user, conversation);
    let message = lookup.add(tables::message(conversation, seq));
    let rows = store.fetch(lookup).await?;
    let Some(recipient) = own.recipient(&rows)? else { return Ok(Err(Silence::NotAMember)) };
    let Some(message) = rows.get(message)? else { return Ok(Err(Silence::Deleted)) };
    let relation = relation(store, &recipient, &message).await?;
    Ok(recipient.silence((seq, &message), relation, now_ms).map_or(Ok((recipient, message)), Err))
}
