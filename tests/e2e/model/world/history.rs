//! Reading a conversation's history.

use std::{ops::Range, rc::Rc};

use serde_json::{Value, json};

use super::{Chat, Message, Moment, Outcome, number, require};

const MOST_CHANGES: usize = 200;

impl Chat {
    /// The answer to `message.list`.
    pub fn page(&self, user: &str, request: &Value) -> Outcome {
        let (root, limit) =
            (request.get("thread_seq").map(number), request.get("limit").map_or(50, number));
        let mut all = self.readable(user).to_vec();
        if root.is_some() || request["top_level"] == true {
            all.retain(|message| message.root == root);
        }
        let count_below = |seq: usize| all.partition_point(|message| message.seq < seq);
        let [before, after, around] =
            ["before_seq", "after_seq", "around_seq"].map(|bound| request.get(bound).map(number));
        let start = match (after, around) {
            (Some(after), _) => Some(count_below(after + 1)),
            (_, Some(around)) => Some(
                count_below(around).saturating_sub(limit / 2).min(all.len().saturating_sub(limit)),
            ),
            _ => None,
        };
        let end = start.map_or(count_below(before.unwrap_or(usize::MAX)), |start| {
            all.len().min(start + limit)
        });
        let start = start.unwrap_or(end.saturating_sub(limit));

        let (more_before, more_after) = (start > 0, end < all.len());
        let messages = all[start..end].iter().map(|message| self.show(message, user));
        let more = if after.is_some() { more_after } else { more_before };
        let mut page = json!({"messages": Vec::from_iter(messages), "more": more});
        if around.is_some() {
            (page["more_before"], page["more_after"]) = (json!(more_before), json!(more_after));
            page["more"] = json!(more_before || more_after);
        }
        if let Some(root) = root {
            self.describe_thread(user, root, &mut page)?;
        } else if request["changes"] == true {
            let is_first = start == 0 && (end > 0 || all.is_empty());
            let mut changes = self.changes_among(user, &all, start..end, is_first);
            if changes.len() > MOST_CHANGES {
                changes.drain(..changes.len() - MOST_CHANGES);
                page["more_changes"] = json!(true);
            }
            page["changes"] = json!(changes);
        }
        Ok(page)
    }

    fn describe_thread(&self, user: &str, seq: usize, page: &mut Value) -> Outcome<()> {
        let root = self.messages.get(seq - 1).ok_or("not_found")?;
        if self.may_read(user, seq) {
            require(root.root.is_none(), "bad_request")?;
            page["root"] = self.show(root, user);
        }
        if self.role(user).is_some() {
            let mark = self.thread_mark(user, seq);
            (page["following"], page["read_seq"]) =
                (json!(mark.is_following()), json!(mark.read_seq));
        }
        Ok(())
    }

    /// Each change is on one page: that of the last listed message before it, or else the first.
    fn changes_among(
        &self,
        user: &str,
        all: &[Rc<Message>],
        page: Range<usize>,
        is_first: bool,
    ) -> Vec<&Value> {
        let is_shown = |(moment, change): &&(Moment, Rc<Value>)| {
            let last_seq = number(&change["last_seq"]);
            match all.partition_point(|message| message.seq <= last_seq) {
                0 => {
                    is_first
                        && last_seq >= self.hidden_seq(user)
                        && *moment >= self.shown_since(user)
                }
                before => page.contains(&(before - 1)),
            }
        };
        self.changes.iter().filter(is_shown).map(|(_, change)| &**change).collect()
    }

    /// The moment from which the user may see who joined, left or renamed.
    fn shown_since(&self, user: &str) -> Moment {
        let Some(member) = self.members.get(user) else { return 0 };
        member.cleared.map_or(if self.open_history { 0 } else { member.joined }, |(at, _)| at)
    }

    /// The answer to `message.get`.
    pub fn chosen(&self, user: &str, request: &Value) -> Value {
        let seqs = request["seqs"].as_array().unwrap();
        let chosen = self.readable(user).iter().filter(|one| seqs.contains(&json!(one.seq)));
        json!({"messages": Vec::from_iter(chosen.map(|one| self.show(one, user))), "more": false})
    }
}
