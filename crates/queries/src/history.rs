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
use tidings_schema::{record::Message, tables, thread::ThreadMark};
use tidings_store::{Result, Store};

use crate::{
    budget::{self, Budget, page_items},
    conversation_access::{self, ConversationAccess},
    error::unavailable,
    history_changes,
    history_filter::HistoryFilter,
    messages::{self, MessageView},
};

pub async fn list(
    store: &Store,
    actor: Option<&UserId>,
    request: MessageList,
) -> std::result::Result<Messages, Error> {
    let MessageList {
        conversation,
        to,
        before_seq,
        after_seq,
        around_seq,
        limit,
        changes,
        thread_seq,
        top_level,
    } = request;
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
    if thread_seq.is_some() && top_level == Some(true) {
        return Err(Error::bad_field("top_level", "give `thread_seq` or `top_level`, not both"));
    }
    let access = conversation_access::read(store, actor, target(actor, conversation, to)?).await?;
    let (readable, head) = (access.readable(), access.state.head);
    if thread_seq.is_some_and(|root| root == 0 || root > head.seq) {
        return Err(ErrorCode::NotFound.because("no such message").at("thread_seq"));
    }
    let has_replies = head.last_reply >= readable.start;
    let filter = thread_seq
        .map(HistoryFilter::Thread)
        .or((top_level == Some(true) && has_replies).then_some(HistoryFilter::TopLevel));
    // The page grows from this point, and covers a range of `seq`s.
    let around = around_seq.map(|seq| seq.min(readable.end - 1));
    let start = around.or(after_seq.map(|seq| seq.saturating_add(1))).or(before_seq);
    let start = start.unwrap_or(u64::MAX).min(readable.end).max(readable.start);
    let reader = Reader { store, actor, access: &access };
    let mut page = Page {
        reader,
        filter,
        budget: Budget::new(limit),
        seqs: start..start,
        messages: Vec::new(),
    };
    let fill = async {
        if around_seq.is_some() {
            page.extend_up(readable.end, limit.div_ceil(2)).await?;
        }
        if after_seq.is_none() {
            page.extend_down(readable.start).await?;
        }
        if around_seq.or(after_seq).is_some() {
            page.extend_up(readable.end, limit).await?;
        }
        page.cover_what_is_left_out(&readable).await?;
        let found = async { history_changes::among(store, &access, &page.seqs).await.map(Some) };
        if changes == Some(true) && thread_seq.is_none() { found.await } else { Ok(None) }
    };
    let (changes, more_changes) = fill.await.map_err(unavailable)?.unzip();

    let (root, mark) = match thread_seq {
        Some(root) => reader.thread(root).await.map_err(unavailable)?,
        None => (None, None),
    };
    if let Some(its_root) = root.as_ref().and_then(|root| root.thread_seq) {
        return Err(Error::bad_field(
            "thread_seq",
            format!("that message is a reply in the thread of {its_root}"),
        ));
    }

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
        root,
        following: mark.map(|mark| mark.is_following()),
        read_seq: mark.map(|mark| mark.read_seq),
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

/// Reads the messages of a conversation that the actor may read.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub store: &'a Store,
    pub actor: Option<&'a UserId>,
    pub access: &'a ConversationAccess,
}

impl Reader<'_> {
    /// A thread's root, if the actor may read it, and a member's mark.
    async fn thread(self, root: u64) -> Result<(Option<event::Message>, Option<ThreadMark>)> {
        let shown = Some(root).filter(|root| self.access.readable().contains(root));
        let mark = match self.actor.zip(self.access.membership.as_ref()) {
            Some(member) => {
                self.store.thread_marks(member, self.access.conversation, &[root]).await?.pop()
            }
            None => None,
        };
        Ok((self.each(shown.as_slice()).await?.pop(), mark))
    }

    pub async fn each(self, seqs: &[u64]) -> Result<Vec<event::Message>> {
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
        let (conversation, member_at) = (self.access.conversation, self.access.member_at());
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
    filter: Option<HistoryFilter>,
    budget: Budget,
    seqs: Range<u64>,
    messages: Vec<event::Message>,
}

impl Page<'_> {
    async fn extend_down(&mut self, start: u64) -> Result<()> {
        while start < self.seqs.start && self.budget.next_read() > 0 {
            self.seqs.start -=
                self.read(start..self.seqs.start, true, self.budget.next_read()).await?;
        }
        Ok(())
    }

    /// Stops once the page has `most` messages.
    async fn extend_up(&mut self, end: u64, most: usize) -> Result<()> {
        while self.seqs.end < end
            && let count @ 1.. =
                self.budget.next_read().min(most.saturating_sub(self.messages.len()))
        {
            self.seqs.end += self.read(self.seqs.end..end, false, count).await?;
        }
        Ok(())
    }

    /// Extends the page to each end of the history before which the filter admits nothing more.
    async fn cover_what_is_left_out(&mut self, readable: &Range<u64>) -> Result<()> {
        let (Some(filter), Reader { store, access, .. }) = (self.filter, self.reader) else {
            return Ok(());
        };
        let (earlier, later) = futures_util::try_join!(
            filter.take(store, access.conversation, readable.start..self.seqs.start, true, 1),
            filter.take(store, access.conversation, self.seqs.end..readable.end, false, 1),
        )?;
        // The changes that follow a reply go with the message before it, which is on the page or on an earlier one.
        let end = later.first().copied().unwrap_or(readable.end);
        self.seqs = match self.messages.iter().map(|message| message.seq).min() {
            Some(first) if !earlier.is_empty() => first..end,
            None if !earlier.is_empty() => end..end,
            None if !later.is_empty() => readable.start..readable.start,
            _ => readable.start..end,
        };
        Ok(())
    }

    /// Adds messages from one end of `seqs`, and returns how many `seq`s that covers.
    async fn read(&mut self, seqs: Range<u64>, descending: bool, count: usize) -> Result<u64> {
        let (Reader { store, access, .. }, mut covered) = (self.reader, 0);
        let messages = match self.filter {
            None => {
                let rows = messages::read(store, access.conversation, &seqs, descending, count);
                self.reader.show(rows.await?).await?
            }
            Some(filter) => {
                let admitted =
                    filter.take(store, access.conversation, seqs.clone(), descending, count);
                self.reader.each(&admitted.await?).await?
            }
        };
        if messages.is_empty() {
            return Ok(seqs.end - seqs.start);
        }
        for message in messages {
            if self.budget.admits(encode(&message).len()) {
                covered =
                    if descending { seqs.end - message.seq } else { message.seq + 1 - seqs.start };
                self.messages.push(message);
            }
        }
        Ok(covered)
    }
}
