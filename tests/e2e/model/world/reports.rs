//! Reporting a message, and resolving its reports.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Chat, Listing, Outcome, World, at, id, number, require, without_nulls};

/// The fields of a message that a report's copy has.
const COPIED: [&str; 10] = [
    "id",
    "conversation",
    "seq",
    "from",
    "body",
    "reply_to_seq",
    "thread_seq",
    "at",
    "rev",
    "edited_at",
];

impl World {
    pub(super) fn report(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let seq = number(&request["seq"]);
        require(chat.may_read(user, seq) && !chat.messages[seq - 1].is_deleted(), "not_found")?;
        let mut copy = chat.show(&chat.messages[seq - 1], user);
        copy.as_object_mut().unwrap().retain(|field, _| COPIED.contains(&field.as_str()));
        let is_same = |report: &&Rc<Value>| {
            is_open(report, seq)
                && report["by"] == user
                && report["message"]["body"] == copy["body"]
        };
        if let Some(first) = chat.reports.iter().find(is_same) {
            self.covered.push("report that repeats");
            return Ok(json!({"report": first["report"]}));
        }
        self.tell_admins(chat, seq, false);
        chat.reports.push(Rc::new(without_nulls(json!({
            "report": id(self.now), "conversation": chat.name, "seq": seq, "by": user,
            "reason": request["reason"], "message": copy, "at": at(self.now), "expires_at": "…",
        }))));
        Ok(json!({"report": id(self.now)}))
    }

    pub(super) fn resolve(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        require(chat.is_admin(user), "forbidden")?;
        let (seq, mut resolved) = (number(&request["seq"]), 0);
        let is_own = |report: &Rc<Value>| is_open(report, seq) && report["message"]["from"] == user;
        require(!chat.reports.iter().any(is_own), "forbidden")?;
        for report in chat.reports.iter_mut().filter(|report| is_open(report, seq)) {
            Rc::make_mut(report)["resolved"] =
                without_nulls(json!({"by": user, "reason": request["reason"], "at": "…"}));
            resolved += 1;
        }
        if resolved > 0 {
            self.covered.push("report resolved");
            self.tell_admins(chat, seq, true);
        }
        Ok(json!({"resolved": resolved}))
    }

    fn tell_admins(&mut self, chat: &Chat, seq: usize, resolved: bool) {
        self.tick();
        let event =
            json!({"type": "report", "conversation": chat.name, "seq": seq, "resolved": resolved});
        for admin in chat.listeners().filter(|user| chat.is_admin(user)) {
            self.deliver(admin, event.clone());
        }
    }

    pub(super) fn reports(&self, user: &str, request: &Value) -> Outcome<Listing> {
        let chat = self.overseen(user, request)?;
        let is_wanted =
            |report: &&Rc<Value>| report["resolved"].is_object() == (request["resolved"] == true);
        let reports = chat.reports.iter().rev().filter(is_wanted).map(|report| {
            let mut report = Value::clone(report);
            if report["message"]["from"] == user {
                report["by"].take();
            }
            (0, without_nulls(report))
        });
        Ok(Listing { is_in_order: true, ..Listing::new("reports", "/report", reports) })
    }
}

fn is_open(report: &Value, seq: usize) -> bool {
    report["seq"] == seq && report["resolved"].is_null()
}
