//! Replies, and each member's place in a thread.

use serde_json::{Value, json};

use super::{Chat, Listing, Message, Outcome, World, at, names, number, require, without_nulls};

#[derive(Clone, Copy, Default)]
pub struct ThreadMark {
    /// `None` until the user follows or unfollows.
    following: Option<bool>,
    pub read_seq: usize,
}

impl ThreadMark {
    pub fn is_following(self) -> bool {
        self.following == Some(true)
    }

    pub fn has_unfollowed(self) -> bool {
        self.following == Some(false)
    }

    /// A new follower starts with the replies so far read.
    fn followed(self, last_reply: usize) -> Self {
        let read_seq = self.read_seq.max(if self.is_following() { 0 } else { last_reply });
        Self { following: Some(true), read_seq }
    }

    fn read_through(self, seq: usize) -> Self {
        Self { read_seq: self.read_seq.max(seq), ..self }
    }
}

impl Chat {
    pub fn thread_mark(&self, user: &str, root: usize) -> ThreadMark {
        self.members[user].threads.get(&root).copied().unwrap_or_default()
    }

    /// The replies that are not deleted.
    fn replies(&self, root: usize) -> impl Iterator<Item = &Message> {
        let later = self.messages[root..].iter().map(|message| &**message);
        later.filter(move |message| message.root == Some(root) && !message.is_deleted())
    }

    /// 0 if there is none.
    fn last_reply(&self, root: usize) -> usize {
        number(&self.messages[root - 1].latest().thread["last_seq"])
    }

    fn shows_thread(&self, user: &str, root: usize) -> bool {
        (1..=self.messages.len()).contains(&root)
            && self.may_read(user, root.max(self.last_reply(root)))
    }

    /// Whether the user may reply to this message, or follow its thread.
    pub(super) fn check_root(&self, user: &str, root: usize) -> Outcome<()> {
        require(self.shows_thread(user, root), "not_found")?;
        let message = &self.messages[root - 1];
        require(message.root.is_none(), "bad_request")?;
        require(!message.is_deleted() || self.last_reply(root) > 0, "not_found")
    }

    /// The sender's mark once they have sent the reply `seq`. It is below `seq` if they are behind.
    pub(super) fn mark_of_replier(&self, user: &str, request: &Value, seq: usize) -> ThreadMark {
        let root = number(&request["thread_seq"]);
        let (last, seen) = (self.last_reply(root), request.get("read_seq").map_or(seq, number));
        let mark = self.thread_mark(user, root).followed(last).read_through(seen.min(seq));
        if mark.read_seq < last { mark } else { mark.read_through(seq) }
    }
}

impl World {
    /// Does what the last message, a reply, does to its thread. `own` is its sender's new mark.
    pub(super) fn add_reply(&mut self, chat: &mut Chat, root: usize, own: ThreadMark) {
        let (reply, earlier) = (chat.messages.last().unwrap().clone(), chat.last_reply(root));
        let mentions = &reply.latest().mentions;
        let named = if mentions.is_array() { names(mentions) } else { Default::default() };
        let mut drawn_in = named.clone();
        drawn_in.extend((earlier == 0).then(|| chat.messages[root - 1].from.clone()));
        drawn_in.extend(chat.peer(&reply.from).map(str::to_owned));
        drawn_in.retain(|user| *user != reply.from && chat.role(user).is_some());
        self.cover_if(chat.messages[root - 1].is_deleted(), "reply to a deleted root");
        self.cover_if(reply.is_behind, "reply behind");
        self.update_root(chat, root);
        self.set_thread_mark(chat, &reply.from, root, own);
        for user in drawn_in {
            let mark = chat.thread_mark(&user, root);
            self.cover_if(mark.has_unfollowed(), "reply to one who unfollowed");
            if mark.following.is_none() || named.contains(&user) {
                self.covered.push("follower by another's reply");
                self.set_thread_mark(chat, &user, root, mark.followed(earlier));
            }
        }
    }

    /// Brings a root's `thread` up to date after a reply was sent or deleted.
    pub(super) fn update_root(&mut self, chat: &mut Chat, root: usize) {
        let mut version = chat.messages[root - 1].latest().clone();
        // A name keeps its place for as long as one of its replies is left.
        let mut users = version.thread["users"].as_array().cloned().unwrap_or_default();
        users.retain(|user| chat.replies(root).any(|reply| *user == reply.from));
        let last = chat.messages.iter().rfind(|message| message.root == Some(root)).unwrap();
        if !last.is_deleted() && !users.contains(&json!(last.from)) {
            users.push(json!(last.from));
        }
        version.thread =
            json!({"count": chat.replies(root).count(), "last_seq": last.seq, "users": users});
        let event = json!({"type": "thread.updated", "thread": version.thread});
        self.publish(chat, root, version, event);
    }

    pub(super) fn follow_thread(
        &mut self,
        chat: &mut Chat,
        user: &str,
        request: &Value,
    ) -> Outcome {
        let root = number(&request["thread_seq"]);
        require(chat.role(user).is_some(), "forbidden")?;
        chat.check_root(user, root)?;
        let old = chat.thread_mark(user, root);
        let new = if request["on"] == false {
            ThreadMark { following: Some(false), ..old }
        } else {
            old.followed(chat.last_reply(root))
        };
        self.set_thread_mark(chat, user, root, new);
        Ok(json!({}))
    }

    /// The root need not be readable, since its later replies may be.
    pub(super) fn mark_thread(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let [root, read, delivered] =
            ["thread_seq", "read_seq", "delivered_seq"].map(|field| number(&request[field]));
        require(chat.role(user).is_some(), "forbidden")?;
        require(read.max(delivered) <= chat.messages.len(), "bad_request")?;
        require(root <= chat.messages.len(), "not_found")?;
        let mut answer = self.mark(chat, user, &json!({"delivered_seq": delivered}))?;
        let (mark, mentions) =
            (chat.thread_mark(user, root).read_through(read), chat.unread_mentions(user));
        self.set_thread_mark(chat, user, root, mark);
        self.cover_if(chat.unread_mentions(user) < mentions, "mention read in its thread");
        answer["read_seq"] = json!(mark.read_seq);
        Ok(answer)
    }

    fn set_thread_mark(&mut self, chat: &mut Chat, user: &str, root: usize, new: ThreadMark) {
        let old = chat.members.get_mut(user).unwrap().threads.insert(root, new).unwrap_or_default();
        if (old.is_following(), old.read_seq) != (new.is_following(), new.read_seq) {
            let event = json!({
                "type": "thread.marked", "thread_seq": root,
                "following": new.is_following(), "read_seq": new.read_seq,
            });
            self.tell(chat, user, event);
        }
    }

    pub(super) fn threads(&self, user: &str, request: &Value) -> Outcome<Listing> {
        let mut threads = Vec::new();
        for chat in self.own_chats(user, request)? {
            for (&seq, mark) in &chat.members[user].threads {
                let root = &chat.messages[seq - 1];
                let is_gone = root.is_deleted() && chat.replies(seq).next().is_none();
                if !mark.is_following() || !chat.shows_thread(user, seq) || is_gone {
                    continue;
                }
                let is_unread = |reply: &&Message| {
                    reply.seq > mark.read_seq
                        && reply.from != user
                        && chat.may_read(user, reply.seq)
                };
                let active = chat.messages[chat.last_reply(seq).max(seq) - 1].sent();
                let mentions = chat.mentions_of(user).filter(|one| one.root == Some(seq));
                let thread = without_nulls(json!({
                    "conversation": chat.name, "thread_seq": seq, "unread_mentions": mentions.filter(is_unread).count(),
                    "root": chat.may_read(user, seq).then(|| chat.show(root, user)),
                    "read_seq": mark.read_seq, "active_at": at(active),
                    "unread": chat.replies(seq).filter(is_unread).count(),
                }));
                threads.push((active, thread));
            }
        }
        let unread_threads = threads.iter().filter(|(_, thread)| thread["unread"] != 0).count();
        let mentions: usize =
            threads.iter().map(|(_, thread)| number(&thread["unread_mentions"])).sum();
        threads.retain(|(_, thread)| request["unread"] != (thread["unread"] == 0));
        let totals = json!({"unread_threads": unread_threads, "mention_total": mentions});
        Ok(Listing {
            totals,
            ..Listing::new("threads", "/conversation /thread_seq", threads.into_iter())
        })
    }
}
