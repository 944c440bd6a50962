//! Reading a conversation's history.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Chat, Moment, chat::Message, number};

const MOST_CHANGES: usize = 200;

impl Chat {
    /// The answer to `message.list`.
    pub fn page(&self, user: &str, request: &Value) -> Value {
        let (all, limit) = (self.readable(user), request.get("limit").map_or(50, number));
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
        if request["changes"] == true {
            let is_first = start == 0 && (end > 0 || all.is_empty());
            let mut changes = self.changes_among(user, &all[start..end], is_first);
            if changes.len() > MOST_CHANGES {
                changes.drain(..changes.len() - MOST_CHANGES);
                page["more_changes"] = json!(true);
            }
            page["changes"] = json!(changes);
        }
        page
    }

    fn changes_among(&self, user: &str, page: &[Rc<Message>], is_first: bool) -> Vec<&Value> {
        let is_shown = |(moment, change): &&(Moment, Rc<Value>)| {
            let last_seq = number(&change["last_seq"]);
            page.iter().any(|message| message.seq == last_seq)
                || is_first
                    && last_seq == self.hidden_seq(user)
                    && *moment >= self.shown_since(user)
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
