//! Where one record names a message: threads, quotes and read marks.
//!
//! They are sorted by the id that they name, so each message meets its links with no index in memory.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Mentions, Name, UserId,
    admin::import::{Mark, Message},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    history::{Chat, History, Item, Position, Queued, ReadUpTo},
    problems::{Place, Problems, quoted},
    sorter::{Sorted, Sorter},
};

/// About what a name takes in memory.
const NAME_BYTES: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Strictness {
    /// The user has written the file, so a link to nothing is a mistake.
    Strict,
    /// Slack's export of some months has replies to earlier messages, and may repeat a message.
    Slack,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    chat: usize,
    id: Name,
    link: Link,
}

/// The message itself sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Link {
    Target(Target),
    Reply(Reply),
    Quote(Position),
    Reader(Place, UserId),
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Target {
    position: Position,
    from: Option<UserId>,
    /// Of its body. It is zero where a repeat may differ.
    hash: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Reply {
    position: Position,
    id: Name,
    from: Option<UserId>,
    mentioned: Vec<UserId>,
    strictness: Strictness,
}

pub struct Links(Sorter<Entry>);

impl Links {
    pub fn new() -> Result<Self> {
        Sorter::new().map(Self)
    }

    pub fn add_message(
        &mut self,
        chat: usize,
        position: Position,
        message: &Message,
        strictness: Strictness,
    ) -> Result<()> {
        let Message { id, from, body, thread, reply_to, mentions, .. } = message;
        let text = body.as_ref().filter(|_| strictness == Strictness::Strict);
        let hash =
            text.map_or(0, |body| xxh3_64_with_seed(body.text().as_bytes(), position.micros));
        self.add(chat, id, Link::Target(Target { position, from: from.clone(), hash }), 0)?;
        if let Some(root) = thread {
            let mentioned = Vec::from(mentions.as_ref().map_or(&[][..], Mentions::users));
            let names = 1 + mentioned.len();
            let reply =
                Reply { position, id: id.clone(), from: from.clone(), mentioned, strictness };
            self.add(chat, root, Link::Reply(reply), names)?;
        }
        reply_to.iter().try_for_each(|quoted| self.add(chat, quoted, Link::Quote(position), 0))
    }

    pub fn add_reader(&mut self, chat: usize, id: Name, place: Place, user: UserId) -> Result<()> {
        self.add(chat, &id, Link::Reader(place, user), 0)
    }

    fn add(&mut self, chat: usize, id: &Name, link: Link, more_names: usize) -> Result<()> {
        self.0.push(Entry { chat, id: id.clone(), link }, (2 + more_names) * NAME_BYTES)
    }

    /// Reports the links that lead nowhere, and works out the read marks.
    pub fn resolve(mut self, history: &mut History, problems: &mut Problems) -> Result<()> {
        let mut sorted = self.0.sorted()?;
        while let Some(Entry { chat, id, link }) = sorted.next_if(|_| true)? {
            let (mut next, mut target) = (Some(link), None);
            while let Some(link) = next {
                check(link, (&id, &mut target), &mut history.chats[chat], problems);
                next = next_link(&mut sorted, chat, &id)?;
            }
        }
        // Marks in threads depend on those of the conversation, which are complete only now.
        let mut sorted = self.0.sorted()?;
        while let Some(Entry { chat, id, link }) = sorted.next_if(|_| true)? {
            let (mut next, mut thread) = (Some(link), Thread::default());
            while let Some(link) = next {
                thread.add(link);
                next = next_link(&mut sorted, chat, &id)?;
            }
            for mark in thread.marks(&id, &history.chats[chat]) {
                let json = serde_json::to_string(&mark)?;
                let bytes = json.capacity();
                history
                    .items
                    .push(Queued { chat, item: Item::ThreadMark(json), source: chat }, bytes)?;
            }
        }
        Ok(())
    }
}

fn next_link(sorted: &mut Sorted<Entry>, chat: usize, id: &Name) -> Result<Option<Link>> {
    Ok(sorted.next_if(|next| next.chat == chat && next.id == *id)?.map(|next| next.link))
}

fn check(
    link: Link,
    (id, target): (&Name, &mut Option<Target>),
    chat: &mut Chat,
    problems: &mut Problems,
) {
    let absent = || format!("no message of this conversation has the id {}", quoted(id));
    let later = || format!("the message {} does not come before this one", quoted(id));
    match (link, &*target) {
        (Link::Target(first), None) => *target = Some(first),
        (Link::Target(again), Some(first)) => {
            if (again.hash, &again.from) != (first.hash, &first.from) {
                // Only one of the two is stored, so this id cannot tell who a sender is.
                chat.firsts.retain(|_, (_, first)| first != id);
                let other = problems.name(first.position.place);
                problems.error(
                    again.position.place,
                    "id",
                    format!("{other} has another message of this id"),
                );
            }
        }
        (Link::Reply(Reply { position, strictness: Strictness::Slack, .. }), None) => {
            let why = "its thread began before this export; unless an earlier import has brought \
                       that, it becomes a plain message";
            problems.warn(position.place, "thread_ts", why);
        }
        (Link::Reply(Reply { strictness: Strictness::Slack, .. }), Some(_)) => {}
        (Link::Reply(reply), None) => problems.error(reply.position.place, "thread", absent()),
        (Link::Reply(Reply { position, .. }), Some(root)) => {
            if root.position.is_reply {
                let why = format!("threads do not nest, and {} is a reply itself", quoted(id));
                problems.error(position.place, "thread", why);
            } else if root.position > position {
                problems.error(position.place, "thread", later());
            }
        }
        (Link::Quote(position), None) => problems.error(position.place, "reply_to", absent()),
        (Link::Quote(position), Some(quoted)) => {
            if quoted.position >= position {
                problems.error(position.place, "reply_to", later());
            }
        }
        (Link::Reader(place, _), None) => problems.error(place, "message", absent()),
        (Link::Reader(_, user), Some(read)) => {
            chat.raise_mark(user, ReadUpTo(read.position, Some(id.clone())));
        }
    }
}

/// Who follows a thread is as it would be had the replies been sent here.
#[derive(Default)]
struct Thread {
    author: Option<UserId>,
    /// Each with their own last reply.
    followers: BTreeMap<UserId, Option<ReadUpTo>>,
    last: Option<ReadUpTo>,
}

impl Thread {
    fn add(&mut self, link: Link) {
        match link {
            Link::Target(root) => self.author = self.author.take().or(root.from),
            Link::Reply(Reply { position, id, from, mentioned, .. }) => {
                self.last = Some(ReadUpTo(position, Some(id)));
                mentioned.into_iter().for_each(|user| _ = self.followers.entry(user).or_default());
                self.followers.extend(from.map(|user| (user, self.last.clone())));
            }
            Link::Quote(_) | Link::Reader(..) => {}
        }
    }

    fn marks(mut self, root: &Name, chat: &Chat) -> Vec<Mark> {
        let Some(last) = &self.last else { return Vec::new() };
        let pair = chat.members.keys().take_while(|_| chat.is_direct()).cloned();
        pair.chain(self.author).for_each(|user| _ = self.followers.entry(user).or_default());
        let mark = |(user, own): (&UserId, &Option<ReadUpTo>)| {
            let read = chat.marks.get(user).map_or(last, |read| read.min(last));
            own.as_ref().map_or(read, |own| own.max(read)).mark(user, Some(root))
        };
        self.followers
            .iter()
            .filter(|(user, _)| chat.members.contains_key(*user))
            .map(mark)
            .collect()
    }
}
