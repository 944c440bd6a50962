//! A conversation list of groups and direct conversations, some read, muted or with a deletion.

use std::{cmp::Reverse, collections::HashMap};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{
    Conversation, ConversationId, Kind,
    answer::{self, Sent},
    request::{
        ConversationList, ConversationMute, GroupCreate, MessageDelete, MessageSend, ReceiptMark,
    },
};

use super::list::List;
use crate::{
    payload::{Bodies, USUAL_BODY_BYTES},
    requester::Requester,
    server::Server,
    wire::User,
};

/// Each conversation is begun by a user of its own, numbered from here.
const FIRST_PEER: u32 = 100;
/// In every group, beside the reader and the peer.
const OTHER_MEMBERS: [User; 3] = [User(3), User(4), User(5)];
const PEERS_AT_ONCE: usize = 32;

/// What happens in one conversation. The periods share no factor, so every mix occurs.
struct Plan {
    kind: Kind,
    messages: u64,
    deleted_seq: Option<u64>,
    read_seq: u64,
    muted: bool,
}

impl Plan {
    fn numbered(number: u32) -> Self {
        let (number, messages) = (u64::from(number), u64::from(number % 7 + 1));
        Self {
            kind: if number % 2 == 0 { Kind::Direct } else { Kind::Group },
            messages,
            deleted_seq: (number % 3 == 0).then_some(number / 21 % messages + 1),
            read_seq: [0, 0, 0, messages / 2, messages][number as usize % 5],
            muted: number % 11 == 0,
        }
    }

    fn unread(&self) -> u64 {
        self.messages - self.read_seq - u64::from(self.deleted_seq > Some(self.read_seq))
    }
}

pub struct Conversations {
    bodies: Bodies,
    /// Each conversation's plan and last message, latest first.
    entries: Vec<(Plan, Sent)>,
    places: HashMap<ConversationId, usize>,
    unread_total: u64,
}

impl Conversations {
    pub async fn fill(server: &Server, count: u32) -> Result<Self> {
        let bodies = Bodies::new(USUAL_BODY_BYTES);
        let begun = stream::iter(0..count).map(|number| begin(server, &bodies, number));
        let mut entries: Vec<_> = begun.buffer_unordered(PEERS_AT_ONCE).try_collect().await?;
        entries.sort_by_key(|(_, last)| Reverse(last.at));

        let mut reader = Requester::connect(server, Self::READER).await?;
        let read = entries.iter().filter(|(plan, _)| plan.read_seq > 0).map(|(plan, last)| {
            let (conversation, read_seq) = (Some(last.conversation), Some(plan.read_seq));
            Ok(ReceiptMark { conversation, read_seq, ..ReceiptMark::new() })
        });
        reader.call_all(read).await?;
        let muted = entries.iter().filter(|(plan, _)| plan.muted).map(|(_, last)| {
            Ok(ConversationMute {
                conversation: Some(last.conversation),
                ..ConversationMute::new()
            })
        });
        reader.call_all(muted).await?;

        let counted = entries.iter().filter(|(plan, _)| !plan.muted);
        let unread_total = counted.map(|(plan, _)| plan.unread()).sum();
        let places = entries.iter().map(|(_, last)| last.conversation).zip(0..).collect();
        Ok(Self { bodies, entries, places, unread_total })
    }

    fn matches(&self, entry: &Conversation, (plan, last): &(Plan, Sent)) -> bool {
        let has_last = entry.last.as_ref().is_some_and(|shown| {
            let is_deleted = plan.deleted_seq == Some(last.seq);
            (shown.id, shown.deleted) == (last.id, is_deleted)
                && if is_deleted {
                    shown.body.is_none()
                } else {
                    self.bodies.is_in(last.seq, shown)
                }
        });
        has_last
            && (entry.kind, entry.read_seq, entry.unread, entry.muted, entry.active_at)
                == (plan.kind, plan.read_seq, plan.unread(), plan.muted, last.at)
    }
}

/// Does the peer's part of a plan. Each body's number is its `seq`.
async fn begin(server: &Server, bodies: &Bodies, number: u32) -> Result<(Plan, Sent)> {
    let (plan, reader) = (Plan::numbered(number), Conversations::READER.id()?);
    let mut peer = Requester::connect(server, User(FIRST_PEER + number)).await?;
    let (to, conversation) = if plan.kind == Kind::Group {
        let members = OTHER_MEMBERS.map(User::id).into_iter().chain([Ok(reader)]);
        let members = members.collect::<Result<_>>()?;
        let create =
            GroupCreate { title: Some(format!("Group {number}")), ..GroupCreate::new(members) };
        (None, Some(peer.call(create).await?.conversation))
    } else {
        (Some(reader), None)
    };
    let send = |seq| {
        Ok(MessageSend { to: to.clone(), conversation, ..MessageSend::new(bodies.json(seq)?) })
    };
    let last = peer.call_all((1..=plan.messages).map(send)).await?.pop().context("no message")?;
    if let Some(seq) = plan.deleted_seq {
        peer.call(MessageDelete { to, conversation, ..MessageDelete::new(seq) }).await?;
    }
    Ok((plan, last))
}

impl List for Conversations {
    type Call = ConversationList;
    const NAME: &str = "conversations";
    const READER: User = User(2);

    fn len(&self) -> usize {
        self.entries.len()
    }

    fn request(page_token: Option<String>) -> ConversationList {
        ConversationList { page_token, ..ConversationList::new() }
    }

    fn check(&self, page: answer::Conversations, seen: &mut Vec<usize>) -> Result<Option<String>> {
        let (total, expected) = (page.unread_total, self.unread_total);
        ensure!(total == expected, "`unread_total` is {total}, not {expected}");
        for entry in &page.conversations {
            let place = *self.places.get(&entry.conversation).context("an unknown conversation")?;
            ensure!(self.matches(entry, &self.entries[place]), "a wrong entry: {entry:?}");
            // Conversations that were active in the same millisecond may come in any order.
            let is_next =
                self.entries.get(seen.len()).is_some_and(|(_, last)| last.at == entry.active_at);
            ensure!(is_next && !seen.contains(&place), "an entry out of order: {entry:?}");
            seen.push(place);
        }
        Ok(page.next_page_token)
    }
}
