//! Two users have one direct conversation here, however many they had elsewhere.

use std::collections::BTreeMap;

use anyhow::Result;
use tidings_protocol::{Name, admin::import::Conversation};
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    history::{Chat, History, Item, Queued},
    sorter::Sorter,
};

/// Makes ids of a conversation's messages into those that the server knows them by. Each source of
/// a direct conversation may have used the same ones.
pub fn qualify<'a>(source: &Chat, ids: impl IntoIterator<Item = &'a mut Name>) -> Result<()> {
    let Some(scope) = &source.direct_id else { return Ok(()) };
    for id in ids {
        let digest = xxh3_128(format!("{}:{scope}{}", scope.len(), &**id).as_bytes());
        *id = format!("{digest:032x}").parse().map_err(anyhow::Error::msg)?;
    }
    Ok(())
}

/// Moves all that each pair has into the first of their conversations, in the order of time.
pub fn merge(history: &mut History) -> Result<()> {
    let (mut firsts, mut moved) = (BTreeMap::new(), BTreeMap::new());
    for number in 0..history.chats.len() {
        let (earlier, later) = history.chats.split_at_mut(number);
        let chat = &mut later[0];
        let Some(Conversation::Direct(pair)) = chat.conversation.clone() else { continue };
        let (mut marks, mut last) = (std::mem::take(&mut chat.marks), chat.last.take());
        qualify(chat, marks.values_mut().chain(&mut last).filter_map(|read| read.1.as_mut()))?;
        marks.retain(|_, read| last.as_ref().is_none_or(|last| read.0 < last.0));
        let first = *firsts.entry(pair).or_insert(number);
        if first != number {
            chat.conversation = None;
            history.summary.conversations.found -= 1;
            moved.insert(number, first);
        }
        let whole = earlier.get_mut(first).unwrap_or(chat);
        whole.last = whole.last.take().max(last);
        // What was unread in either stays unread.
        for (user, read) in marks {
            let known = whole.marks.entry(user).or_insert(read.clone());
            *known = read.min(known.clone());
        }
    }
    if moved.is_empty() {
        return Ok(());
    }
    let mut items = std::mem::replace(&mut history.items, Sorter::new()?).sorted()?;
    while let Some(queued) = items.next_if(|_| true)? {
        let (Item::Message(_, json, _) | Item::ThreadMark(json)) = &queued.item;
        let (chat, bytes) = (*moved.get(&queued.chat).unwrap_or(&queued.chat), json.capacity());
        history.items.push(Queued { chat, ..queued }, bytes)?;
    }
    Ok(())
}
