//! Chat requests and waits on a [`Socket`].

use std::{collections::VecDeque, ops::Range};

use serde_json::{Value, json};

use super::{Socket, token};

impl Socket {
    /// Says `hello` and reads up to `synced`. The backlog waits in `events`.
    #[track_caller]
    pub fn login(mut self, user: &str, mut hello_fields: Value) -> Self {
        if hello_fields.get("token").is_none() {
            hello_fields["token"] = json!(token(user));
        }
        self.welcome = self.ok("hello", hello_fields);
        self.notice("synced");
        self
    }

    /// The next `ok` or `error`.
    #[track_caller]
    pub fn next_answer(&mut self) -> Value {
        self.wait("an answer", |socket| socket.answers.pop_front())
    }

    /// The answer to a request, without its `ref`. Answers must come in the order asked.
    #[track_caller]
    pub fn answer(&mut self, reference: u64) -> Value {
        let mut answer = self.next_answer();
        assert_eq!(answer["ref"], reference, "{answer}");
        answer.as_object_mut().unwrap().remove("ref");
        answer
    }

    #[track_caller]
    pub fn call(&mut self, r#type: &str, fields: Value) -> Value {
        let reference = self.request(r#type, fields);
        self.answer(reference)
    }

    /// Makes a request that must succeed, and returns the answer's own fields.
    #[track_caller]
    pub fn ok(&mut self, r#type: &str, fields: Value) -> Value {
        let mut answer = self.call(r#type, fields);
        assert_eq!(answer["type"], "ok", "{answer}");
        answer.as_object_mut().unwrap().remove("type");
        answer
    }

    /// Sends a message whose key and text are both `key`.
    #[track_caller]
    pub fn say(&mut self, to: &str, key: &str) -> Value {
        self.ok("message.send", message(to, key))
    }

    /// Like [`say`](Self::say), but returns the `ref` and does not wait.
    pub fn start_saying(&mut self, to: &str, key: &str) -> u64 {
        self.request("message.send", message(to, key))
    }

    /// Pipelines requests that must all succeed, and returns their answers.
    #[track_caller]
    pub fn all_ok(&mut self, r#type: &str, requests: impl Iterator<Item = Value>) -> Vec<Value> {
        let references: Vec<_> = requests.map(|fields| self.request(r#type, fields)).collect();
        let answers: Vec<_> =
            references.into_iter().map(|reference| self.answer(reference)).collect();
        assert_eq!(answers.iter().find(|answer| answer["type"] != "ok"), None);
        answers
    }

    #[track_caller]
    pub fn say_all(&mut self, to: &str, keys: &[String]) -> Vec<Value> {
        self.all_ok("message.send", keys.iter().map(|key| message(to, key)))
    }

    /// Takes the next `count` events.
    #[track_caller]
    pub fn take_events(&mut self, count: usize) -> Vec<Value> {
        self.wait(&format!("{count} events"), |socket| {
            (socket.events.len() >= count).then(|| socket.events.drain(..count).collect())
        })
    }

    /// Sends a marker message and waits for its event, which proves that every earlier event has
    /// arrived. It costs one send of the user's quota.
    #[track_caller]
    pub fn barrier(&mut self) {
        let sent = self.ok("message.send", json!({"to": self.barrier_peer, "body": null}));
        self.wait("the barrier", |socket| socket.barriers.contains(&sent["id"]).then_some(()));
    }

    /// Takes `count` events, and proves by a [`barrier`](Self::barrier) that there are no more.
    #[track_caller]
    pub fn exactly(&mut self, count: usize) -> Vec<Value> {
        let events = self.take_events(count);
        self.barrier();
        assert_eq!(self.events.front(), None, "more events came after {events:?}");
        events
    }

    /// Takes the next frame of this type, such as `synced`.
    #[track_caller]
    pub fn notice(&mut self, r#type: &str) -> Value {
        self.wait(r#type, |socket| take_first(&mut socket.notices, "type", r#type))
    }

    /// Takes the next presence update about `user`.
    #[track_caller]
    pub fn presence_of(&mut self, user: &str) -> Value {
        let what = format!("the presence of {user}");
        self.wait(&what, |socket| take_first(&mut socket.presence, "user", user))
    }

    /// The last cursor that came.
    pub fn cursor(&self) -> String {
        self.cursors.last().unwrap().0.clone()
    }

    /// Acknowledges all that came, and waits until that is stored.
    #[track_caller]
    pub fn ack(&mut self) {
        self.ok("ack", json!({"cursor": self.cursor()}));
    }

    /// The whole direct conversation with `peer`, oldest first.
    #[track_caller]
    pub fn history(&mut self, peer: &str) -> Vec<Value> {
        let mut messages = Vec::<Value>::new();
        loop {
            let after = messages.last().map_or(json!(0), |last| last["seq"].clone());
            let page =
                self.ok("message.list", json!({"to": peer, "after_seq": after, "limit": 200}));
            messages.extend_from_slice(page["messages"].as_array().unwrap());
            if page["more"] == false {
                return messages;
            }
        }
    }
}

fn message(to: &str, key: &str) -> Value {
    json!({"to": to, "key": key, "body": {"text": key}})
}

fn take_first(queue: &mut VecDeque<Value>, field: &str, value: &str) -> Option<Value> {
    queue.remove(queue.iter().position(|item| item[field] == value)?)
}

/// The keys `m0`, `m1` and so on.
pub fn numbered(range: Range<usize>) -> Vec<String> {
    range.map(|number| format!("m{number}")).collect()
}

#[track_caller]
pub fn keys(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|message| message["key"].as_str().unwrap()).collect()
}

/// The id of an event or an `ok`, which must be a decimal string.
#[track_caller]
pub fn id(of: &Value) -> u64 {
    of["id"].as_str().unwrap().parse().unwrap()
}

/// Asserts that `answer` is an error with this code and a message, and names `field` if one is
/// given.
#[track_caller]
pub fn assert_error(answer: &Value, code: &str, field: Option<&str>) {
    assert!(answer["type"] == "error" && answer["code"] == code, "expected {code}: {answer}");
    assert!(answer["message"].as_str().is_some_and(|message| !message.is_empty()), "{answer}");
    assert!(field.is_none_or(|field| answer["field"] == field), "expected {field:?}: {answer}");
}
