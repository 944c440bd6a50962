//! `message.list` and `message.get`: messages from one conversation's history.

use std::ops::Range;

use tidings_delivery::command::target;
use tidings_protocol::{
    Error, ErrorCode, UserId,
    answer::{FoundMessages, Messages},
    event,
    frame::encode,
    limits::PAGE_ITEMS,
    request::{MessageGet, MessageList},
};
use tidings_schema::{record::Message, tables};
use tidings_store::{Result, Store};

use crate::{
    budget::{self, Budget, page_items},
    conversation_access::{self, ConversationAccess},
    error::unavailable,
    history_changes,
    messages::{self, MessageView},
};

pub async fn list(
    store: &Store,
    actor: Option<&UserId>,
    request: MessageList,
) -> std::result::Result<Messages, Error> {
    let MessageList { conversation, to, before_seq, after_seq, around_seq, limit, changes } =
        request;
    let limit = page_items(limit)?;
    if before_seq.is_some() && after_seq.is_some() {
        return Err(Error::bad_field("after_seq", "give `before_seq` or `after_seq`, not both"));
    }
    if around_seq.is_some() && before_seq.or(after_seq).is_some() {
        return Err(Error::bad_field(
            "around_seq",
            "give `around_seq` without `before_seq` or `after_seq`",
        ));
    }
    let access = conversation_access::read(store, actor, target(actor, conversation, to)?).await?;
    let readable = access.readable();
    // The page grows from this point. History has no gaps, so the page is a range of `seq`s.
    let around = around_seq.map(|seq| seq.min(readable.end - 1));
    let start = around.or(after_seq.map(|seq| seq.saturating_add(1))).or(before_seq);
    let start = start.unwrap_or(u64::MAX).min(readable.end).max(readable.start);
    let reader = Reader { store, actor, access: &access };
    let mut page =
        Page { reader, budget: Budget::new(limit), seqs: start..start, messages: Vec::new() };
    let fill = async {
        if around_seq.is_some() {
            page.extend_up(readable.end.min(start + limit.div_ceil(2) as u64)).await?;
        }
        if after_seq.is_none() {
            page.extend_down(readable.start).await?;
        }
        if around_seq.or(after_seq).is_some() {
            page.extend_up(readable.end).await?;
        }
        let found = async { history_changes::among(store, &access, &page.seqs).await.map(Some) };
        if changes == Some(true) { found.await } else { Ok(None) }
    };
    let (changes, more_changes) = fill.await.map_err(unavailable)?.unzip();

    let Page { seqs, mut messages, .. } = page;
    messages.sort_by_key(|message| message.seq);
    let (earlier, later) = (readable.start < seqs.start, seqs.end < readable.end);
    Ok(Messages {
        messages,
        more: (earlier && after_seq.is_none()) || (later && around_seq.or(after_seq).is_some()),
        more_before: around_seq.map(|_| earlier),
        more_after: around_seq.map(|_| later),
        changes,
        more_changes: more_changes.unwrap_or(false),
    })
}

pub async fn get(
    store: &Store,
    actor: Option<&UserId>,
    MessageGet { mut seqs, conversation, to }: MessageGet,
) -> std::result::Result<FoundMessages, Error> {
    seqs.sort_unstable();
    seqs.dedup();
    if seqs.len() > PAGE_ITEMS {
        let why = format!("a request may name at most {PAGE_ITEMS} messages");
        return Err(ErrorCode::LimitReached.because(why).at("seqs"));
    }
    let access = conversation_access::read(store, actor, target(actor, conversation, to)?).await?;
    seqs.retain(|seq| access.readable().contains(seq));
    let reader = Reader { store, actor, access: &access };
    let messages =
        budget::fill(&seqs, PAGE_ITEMS, |seqs| reader.each(seqs)).await.map_err(unavailable)?;
    Ok(FoundMessages { more: messages.len() < seqs.len(), messages })
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    store: &'a Store,
    actor: Option<&'a UserId>,
    access: &'a ConversationAccess,
}

impl Reader<'_> {
    async fn each(self, seqs: &[u64]) -> Result<Vec<event::Message>> {
        let slot = |seq: &u64| tables::message(self.access.conversation, *seq);
        let found = self.store.get_many(seqs.iter().map(slot).collect::<Vec<_>>()).await?;
        let missing = |seq| self.store.missing(&slot(seq).key.partition);
        let rows = seqs
            .iter()
            .zip(found)
            .map(|(seq, message)| Ok((*seq, message.ok_or_else(|| missing(seq))?)));
        self.show(rows.collect::<Result<_>>()?).await
    }

    async fn show(self, rows: Vec<(u64, Message)>) -> Result<Vec<event::Message>> {
        let ConversationAccess { conversation, ref membership, .. } = *self.access;
        let member_at = membership.as_ref().map(|member| member.joined).unwrap_or_default();
        let views = rows.into_iter().map(|(seq, message)| MessageView {
            conversation,
            seq,
            member_at,
            message,
        });
        let shown = messages::personalize(self.store, self.actor, views.collect()).await?;
        Ok(shown.iter().map(MessageView::to_wire).collect())
    }
}

struct Page<'a> {
    reader: Reader<'a>,
    budget: Budget,
    seqs: Range<u64>,
    messages: Vec<event::Message>,
}

impl Page<'_> {
    async fn extend_down(&mut self, start: u64) -> Result<()> {
        while start < self.seqs.start && self.budget.next_read() > 0 {
            self.seqs.start -= self.read(start..self.seqs.start, true).await?;
        }
        Ok(())
    }

    async fn extend_up(&mut self, end: u64) -> Result<()> {
        while self.seqs.end < end && self.budget.next_read() > 0 {
            self.seqs.end += self.read(self.seqs.end..end, false).await?;
        }
        Ok(())
    }

    /// Adds messages from one end of `seqs`, and returns how many `seq`s that covers.
    async fn read(&mut self, seqs: Range<u64>, descending: bool) -> Result<u64> {
        let (Reader { store, access, .. }, mut covered) = (self.reader, 0);
        let rows =
            messages::read(store, access.conversation, &seqs, descending, self.budget.next_read())
                .await?;
        for message in self.reader.show(rows).await? {
            if self.budget.admits(encode(&message).len()) {
                covered =
                    if descending { seqs.end - message.seq } else { message.seq + 1 - seqs.start };
                self.messages.push(message);
            }
        }
        Ok(covered)
    }
}
