//! Reads what the rules say that a batch will need.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_bus::messages::lane::Command;
use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    row::{Range, Row},
    tables,
};
use tidings_store::{Result, Store};

use crate::{
    cache::Cache,
    conversation::Conversation,
    draft::Loaded,
    room::Rooms,
    rules::{self, Needs},
};

const CONCURRENT_READS: usize = 32;

pub async fn load(
    store: &Store,
    cache: &mut Cache,
    rooms: &mut Rooms,
    commands: &[(&UserId, &Command)],
    now_ms: u64,
) -> Result<Loaded> {
    let mut conversations = HashMap::new();
    let mut missing = HashMap::<ConversationId, Option<[UserId; 2]>>::new();
    for &(actor, command) in commands {
        let Command::In(target, _) = command else { continue };
        let id = target.conversation;
        if let Some(cached) = cache.take(id) {
            conversations.insert(id, cached);
        } else if !conversations.contains_key(&id) {
            let pair = missing.entry(id).or_default();
            *pair = pair.take().or_else(|| Some([actor.clone(), target.peer.clone()?]));
        }
    }
    let found = concurrently(missing, |(id, pair)| conversation(store, id, pair)).await?;
    conversations
        .extend(found.into_iter().flatten().map(|conversation| (conversation.id, conversation)));

    let mut needs = Needs::default();
    for &(actor, command) in commands {
        rules::needs(&mut needs, &conversations, actor, command);
    }
    rooms.forget_oldest();
    needs.rooms.retain(|(user, list), wanted| rooms.must_count(user, *list, *wanted, now_ms));
    let counts = concurrently(needs.rooms, |((user, list), wanted)| async move {
        let count =
            store.backend().scan(list.partition(&user), Range::first(list.limit())).await?.len();
        Ok((user, list, count, wanted))
    });
    for (user, list, count, wanted) in counts.await? {
        rooms.counted(user, list, count, wanted, now_ms);
    }

    let keys: Vec<_> = needs.records.into_iter().collect();
    let values =
        if keys.is_empty() { Vec::new() } else { store.backend().get(keys.clone()).await? };
    let records = keys
        .into_iter()
        .zip(values)
        .map(|(key, value)| Row { key, value, expires_at: None })
        .collect();
    Ok(Loaded { conversations, records })
}

async fn concurrently<I, T, F: Future<Output = Result<T>>>(
    items: impl IntoIterator<Item = I>,
    read: impl FnMut(I) -> F,
) -> Result<Vec<T>> {
    stream::iter(items).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await
}

async fn conversation(
    store: &Store,
    id: ConversationId,
    pair: Option<[UserId; 2]>,
) -> Result<Option<Conversation>> {
    let pair = match pair {
        Some(pair) => Some(pair),
        None => store.get(tables::info(id)).await?.and_then(|info| info.pair),
    };
    let Some(pair) = pair else { return Ok(None) };
    let membership = store.get(tables::membership(&pair[0], id)).await?;
    Ok(Some(Conversation::direct(id, pair, membership.unwrap_or_default().head)))
}
