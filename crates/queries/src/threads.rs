//! `thread.list`. A reply writes nothing for a thread's followers, so the list is sorted here.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_delivery::command::target;
use tidings_protocol::{
    ConversationId, Error, EventId, FollowedThread, UserId,
    answer::Threads,
    limits::{COUNTED, LISTED_THREADS},
    request::ThreadList,
};
use tidings_schema::{
    Timestamp,
    record::Pointer,
    row::Range,
    tables::{self, Timeline, place},
    thread::ThreadMark,
};
use tidings_store::Store;

use crate::{
    budget::{self, page_items},
    conversation_access,
    error::unavailable,
    own_view::OwnView,
    paging::{next_token, parse_token},
};

/// Roots are read a few at a time, because only their summaries are kept.
const ROOTS_PER_READ: usize = 128;
const CONCURRENT_READS: usize = 32;

#[derive(Clone, Copy)]
struct Row {
    root: Pointer,
    /// The time of the last reply, or else of the root.
    active: Timestamp,
    read_seq: u64,
    /// The replies up to this one are read or hidden.
    unread_after: u64,
    is_unread: bool,
    unread_mentions: u64,
}

pub async fn list(
    store: &Store,
    user: &UserId,
    request: ThreadList,
    now_ms: u64,
) -> Result<Threads, Error> {
    let ThreadList { conversation, to, unread, limit, page_token } = request;
    let (limit, before): (_, Option<Timestamp>) =
        (page_items(limit)?, parse_token(page_token.as_deref())?);
    let marks = if conversation.is_none() && to.is_none() {
        let entries = store.timeline((Timeline::Threads, user), None, LISTED_THREADS, now_ms).await;
        marks_of(store, user, entries.map_err(unavailable)?).await?
    } else {
        let access =
            conversation_access::read(store, Some(user), target(Some(user), conversation, to)?)
                .await?;
        let (conversation, head) = (access.conversation, access.state.head);
        let range = Range::last(LISTED_THREADS)
            .from(place(conversation, head.floor + 1))
            .through(place(conversation, head.seq + 1));
        let rows = store
            .scan(tables::thread_marks(user, conversation), range)
            .await
            .map_err(unavailable)?;
        rows.into_iter()
            .map(|(place, mark)| (Pointer { conversation, seq: tables::seq_of(place) }, mark))
            .collect()
    };
    let (view, followed) = followed(store, user, marks).await?;

    let mut rows = Vec::new();
    for some in followed.chunks(ROOTS_PER_READ) {
        rows.extend(summaries(store, user, &view, some).await?);
    }
    count_mentions(store, user, &view, &mut rows).await?;
    let mention_total = rows.iter().map(|row| row.unread_mentions).sum();
    let unread_threads = rows.iter().filter(|row| row.is_unread).count() as u64;
    rows.retain(|row| {
        unread.is_none_or(|unread| unread == row.is_unread)
            && before.is_none_or(|before| row.active < before)
    });
    rows.sort_by_key(|row| Reverse(row.active));
    let threads = budget::fill(&rows, limit, |rows| describe(store, user, &view, rows)).await?;
    let next_page_token = next_token(&rows, threads.len(), |row| row.active);
    Ok(Threads { threads, unread_threads, mention_total, next_page_token })
}

/// The marks that these entries of the user's timeline stand for.
pub async fn marks_of(
    store: &Store,
    user: &UserId,
    entries: Vec<(EventId, Pointer)>,
) -> Result<Vec<(Pointer, ThreadMark)>, Error> {
    let slots: Vec<_> = entries
        .iter()
        .map(|(_, root)| tables::thread_mark(user, root.conversation, root.seq))
        .collect();
    let marks = entries.into_iter().zip(store.get_many(slots).await.map_err(unavailable)?);
    Ok(marks
        .filter_map(|((id, root), mark)| Some((root, mark.filter(|mark| mark.since == id)?)))
        .collect())
}

/// Keeps the threads that the user follows now.
pub async fn followed<'a>(
    store: &'a Store,
    user: &'a UserId,
    mut marks: Vec<(Pointer, ThreadMark)>,
) -> Result<(OwnView<'a>, Vec<(Pointer, ThreadMark)>), Error> {
    let view =
        OwnView::open(store, user, marks.iter().map(|(root, _)| root.conversation).collect())
            .await?;
    marks.retain(|(root, mark)| {
        view.place(*root)
            .is_some_and(|(member, _)| ThreadMark::current(Some(*mark), member).is_following())
    });
    Ok((view, marks))
}

async fn summaries(
    store: &Store,
    user: &UserId,
    view: &OwnView<'_>,
    marks: &[(Pointer, ThreadMark)],
) -> Result<Vec<Row>, Error> {
    let roots: Vec<_> = marks.iter().map(|(root, _)| *root).collect();
    let stored =
        marks.iter().zip(view.stored(&roots).await?).filter_map(|(&(root, mark), message)| {
            let message = message.filter(|one| {
                !one.is_deleted() || one.thread.as_ref().is_some_and(|thread| thread.count > 0)
            })?;
            let (last_seq, active) = (message.thread.as_ref())
                .map_or((0, message.timestamp()), |thread| (thread.last_seq, thread.timestamp()));
            let hidden_seq = view.place(root)?.0.hidden_seq;
            let (read_seq, unread_after) = (mark.read_seq, mark.read_seq.max(hidden_seq));
            let is_unread = last_seq > unread_after;
            (root.seq.max(last_seq) > hidden_seq).then_some(Row {
                root,
                active,
                read_seq,
                unread_after,
                is_unread,
                unread_mentions: 0,
            })
        });
    // The replies after the mark may all be deleted, or the user's own.
    let checked = stream::iter(stored.collect::<Vec<_>>()).map(|row| async move {
        Ok(Row { is_unread: count(store, user, row, 1).await? > 0, ..row })
    });
    checked.buffered(CONCURRENT_READS).try_collect().await
}

/// Reads each conversation's mentions once, from its oldest unread reply on.
async fn count_mentions(
    store: &Store,
    user: &UserId,
    view: &OwnView<'_>,
    rows: &mut [Row],
) -> Result<(), Error> {
    let mut unread = BTreeMap::<ConversationId, BTreeMap<u64, &mut Row>>::new();
    for row in rows.iter_mut().filter(|row| row.is_unread) {
        unread.entry(row.root.conversation).or_default().insert(row.root.seq, row);
    }
    let count = async |mut threads: BTreeMap<u64, &mut Row>| {
        let oldest = threads.values().min_by_key(|row| row.unread_after).map(|row| **row);
        let Some((oldest, (member, head))) =
            oldest.and_then(|row| Some(row).zip(view.place(row.root)))
        else {
            return Ok(());
        };
        let (place, seqs) =
            ((oldest.root.conversation, head), oldest.unread_after + 1..head.seq + 1);
        for (seq, mention) in store.mentions((user, member), place, seqs, COUNTED).await? {
            if let Some(row) = mention.thread_seq.and_then(|root| threads.get_mut(&root)) {
                row.unread_mentions +=
                    u64::from(seq > row.unread_after && mention.concerns(user, member));
            }
        }
        Ok(())
    };
    let counting: Vec<_> = unread.into_values().map(&count).collect();
    stream::iter(counting)
        .buffer_unordered(CONCURRENT_READS)
        .try_collect()
        .await
        .map_err(unavailable)
}

async fn count(store: &Store, user: &UserId, row: Row, most: usize) -> Result<u64, Error> {
    if !row.is_unread {
        return Ok(0);
    }
    store
        .unread_replies(user, (row.root.conversation, row.root.seq), row.unread_after, most)
        .await
        .map_err(unavailable)
}

async fn describe(
    store: &Store,
    user: &UserId,
    view: &OwnView<'_>,
    rows: &[Row],
) -> Result<Vec<FollowedThread>, Error> {
    let roots: Vec<_> = rows.iter().map(|row| row.root).collect();
    let counts = stream::iter(rows.to_vec()).map(|row| count(store, user, row, COUNTED));
    let counts: Vec<_> = counts.buffered(CONCURRENT_READS).try_collect().await?;
    let all = rows.iter().zip(counts).zip(view.shown(&roots, |_, _| true).await?);
    let threads = all.map(|((row, unread), root)| FollowedThread {
        conversation: row.root.conversation,
        thread_seq: row.root.seq,
        root: root.map(|root| root.to_wire()),
        read_seq: row.read_seq,
        unread,
        unread_mentions: row.unread_mentions,
        active_at: row.active.unix_ms,
    });
    Ok(threads.collect())
}
