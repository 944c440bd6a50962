//! Turns the read marks of a part into `seq`s.

use std::collections::{HashMap, hash_map::Entry};

use tidings_delivery::{
    command::{Actor, In},
    features::import::{ImportMarks, ImportedMark},
};
use tidings_protocol::{ConversationId, Error, admin::import::Mark};
use tidings_queries::unavailable;
use tidings_schema::{record::Head, tables};
use tidings_store::Store;

use super::{Context, messages::Known};

pub async fn take(
    context: &Context<'_>,
    id: ConversationId,
    marks: Vec<Mark>,
) -> Result<(), Error> {
    if marks.is_empty() || context.options.dry_run {
        return Ok(());
    }
    let head = context.store.state(id).await.map_err(unavailable)?.head;
    let ids = marks.iter().flat_map(|mark| mark.message.iter().chain(&mark.thread));
    let known = Known::read(context, (id, &head), ids.collect()).await?;
    let (mut by_time, mut resolved) = (HashMap::new(), Vec::new());
    for Mark { user, message, at, thread } in &marks {
        let thread_seq = known.root(thread.as_ref()).filter(|root| *root > head.floor);
        if thread.is_some() && thread_seq.is_none() {
            continue;
        }
        let read_seq = match (known.get(message.as_ref()), by_time.entry(*at)) {
            (Some(read), _) => read.seq,
            (None, Entry::Occupied(found)) => *found.get(),
            (None, Entry::Vacant(place)) => {
                *place.insert(last_up_to(context.store, id, &head, *at).await.map_err(unavailable)?)
            }
        };
        resolved.push(ImportedMark { user: user.clone(), read_seq, thread_seq });
    }
    let command = In::new(id, ImportMarks(resolved)).into();
    context.commit_one(&Actor::SYSTEM, command).await?.map_or(Ok(()), Err)
}

/// The `seq` of the last message that is no later than `at`, or else the floor.
async fn last_up_to(
    store: &Store,
    id: ConversationId,
    head: &Head,
    at: u64,
) -> tidings_store::Result<u64> {
    let (mut old, mut new) = (head.floor, head.seq + 1);
    while old + 1 < new {
        let probe = old.midpoint(new);
        let message = store.get(tables::message(id, probe)).await?;
        let is_old = message.is_none_or(|message| message.timestamp().unix_ms <= at);
        *(if is_old { &mut old } else { &mut new }) = probe;
    }
    Ok(old)
}
