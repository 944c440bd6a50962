//! A client, written from the protocol alone. It reconnects, resumes and retries.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind, Read, Write},
};

use anyhow::{Result, bail};
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::tungstenite::{
    Error, Message, WebSocket,
    protocol::{Role, WebSocketConfig},
};

use crate::{checker::Checker, group::GUEST, world::SECOND};

const RETRY_DELAY: u64 = SECOND / 5;
pub const USERS: [&str; 4] = ["ann", "ben", "cat", "dan"];

/// A non-blocking stream, for the synchronous WebSocket client.
struct Pipe(DuplexStream);

impl Read for Pipe {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).now_or_never().unwrap_or(Err(ErrorKind::WouldBlock.into()))
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).now_or_never().unwrap_or(Err(ErrorKind::WouldBlock.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Device {
    pub user: &'static str,
    pub name: String,
    /// Whether the device tries to stay connected.
    pub is_active: bool,
    pub is_synced: bool,
    /// Whether this connection began with a cursor.
    pub has_resumed: bool,
    /// It neither reads nor reconnects before this tick.
    pub asleep_until: u64,
    /// The unanswered requests, by `ref`.
    pub pending: BTreeMap<u64, Value>,
    /// Each user's presence, as this connection last received it.
    pub presence: BTreeMap<String, Value>,
    token: String,
    socket: Option<WebSocket<Pipe>>,
    /// Half-open sockets, kept so that the server does not see them close.
    abandoned: Vec<WebSocket<Pipe>>,
    cursor: Value,
    refs: u64,
    /// The tick at which the pending requests are sent again.
    retry_at: Option<u64>,
}

fn is_keyless(request: &Value) -> bool {
    request["type"] == "message.send" && request["key"].is_null()
}

impl Device {
    pub fn new(user: &'static str, name: &str, token: String) -> Self {
        Self { user, name: format!("{user}.{name}"), token, ..Self::default() }
    }

    /// `request` names the conversation. Sends to it are chained, so that none overtakes another.
    pub fn send(&mut self, mut request: Value, body: String) {
        let is_before = |earlier: &&Value| {
            earlier["type"] == "message.send"
                && !is_keyless(earlier)
                && ["to", "conversation"].iter().all(|field| earlier[field] == request[field])
        };
        let before = self.pending.values().rfind(is_before).map(|earlier| earlier["key"].clone());
        request["type"] = json!("message.send");
        request["key"] = json!(format!("{}/{:05}", self.name, self.refs));
        (request["after_key"], request["body"]) = (json!(before), json!(body));
        self.ask(request);
    }

    /// A send without a key is written once, because only the gateway can retry it safely.
    pub fn send_without_key(&mut self, mut request: Value) {
        request["type"] = json!("message.send");
        request["body"] = json!(format!("{} {}", self.name, self.refs));
        if self.socket.is_some() {
            self.ask(request);
        }
    }

    pub fn ask(&mut self, mut request: Value) {
        request["ref"] = json!(self.refs);
        self.write(&request);
        self.pending.insert(self.refs, request);
        self.refs += 1;
    }

    pub fn cut(&mut self) {
        (self.socket, self.is_synced) = (None, false);
        self.presence.clear();
        self.pending.retain(|_, request| !is_keyless(request));
    }

    pub fn abandon(&mut self) {
        self.abandoned.extend(self.socket.take());
        self.cut();
    }

    /// A failure shows at the next read.
    fn write(&mut self, frame: &Value) {
        self.socket.iter_mut().for_each(|socket| drop(socket.send(frame.to_string().into())));
    }

    pub fn step(
        &mut self,
        now: u64,
        connect: impl FnOnce() -> Option<DuplexStream>,
        checker: &mut Checker,
    ) -> Result<()> {
        if !self.is_active || now < self.asleep_until {
            return Ok(());
        }
        if self.socket.is_none() {
            self.say_hello(connect());
            self.retry_at = Some(now);
        }
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            let again = self.pending.clone().into_values().filter(|asked| !is_keyless(asked));
            again.for_each(|request| self.write(&request));
        }
        while let Some(socket) = &mut self.socket {
            drop(socket.flush());
            match socket.read() {
                Ok(Message::Text(text)) => {
                    println!("{now} {} {:.300}", self.name, text.as_str());
                    self.handle_frame(serde_json::from_str(&text)?, now, checker)?;
                }
                Ok(Message::Ping(_)) => {}
                Err(Error::Io(cause)) if cause.kind() == ErrorKind::WouldBlock => return Ok(()),
                _ => self.cut(),
            }
        }
        self.asleep_until = now + rand::random_range(1..=RETRY_DELAY);
        Ok(())
    }

    fn say_hello(&mut self, stream: Option<DuplexStream>) {
        let config = Some(WebSocketConfig::default().read_buffer_size(1024));
        self.socket = stream.map(|one| WebSocket::from_raw_socket(Pipe(one), Role::Client, config));
        self.has_resumed = !self.cursor.is_null();
        // Nobody acknowledges, so a device without a cursor starts at the beginning.
        self.write(&json!({"type": "hello", "token": self.token, "cursor": self.cursor}));
        self.write(&json!({"type": "presence.watch", "ref": "watch", "users": USERS}));
    }

    fn handle_frame(&mut self, frame: Value, now: u64, checker: &mut Checker) -> Result<()> {
        for shown in frame["users"].as_array().into_iter().flatten() {
            let user = shown["user"].as_str().unwrap_or_default();
            self.presence.insert(user.into(), shown["state"].clone());
        }
        if !frame["cursor"].is_null() {
            self.cursor = frame["cursor"].clone();
        }
        let reference = frame["ref"].as_u64();
        let request = reference.and_then(|reference| self.pending.get(&reference));
        let is_transient = frame["code"] == "unavailable" || frame["field"] == "after_key";
        // Requests other than sends and creations are random, so they may be refused. So may
        // the guest's sends to a group.
        let may_be_refused = |request: &Value| {
            request["key"].is_null()
                && (!is_keyless(request) || self.user == GUEST && request["to"].is_null())
                && (frame["code"] == "not_found"
                    || frame["code"] == "forbidden"
                    || frame["field"] == "read_seq")
        };
        match frame["type"].as_str().unwrap_or_default() {
            "events" => {
                for event in frame["events"].as_array().into_iter().flatten() {
                    checker.check_event(self, event)?;
                }
            }
            "synced" => self.is_synced = true,
            "reset" => bail!("{} got a reset, though nothing expired", self.name),
            "error" if is_transient && reference.is_none() => self.cut(),
            "error" if is_transient && !request.is_some_and(is_keyless) => {
                self.retry_at = self.retry_at.or(Some(now + RETRY_DELAY));
            }
            "error" if !is_transient && !request.map_or(reference.is_some(), may_be_refused) => {
                bail!("{} got {frame}", self.name)
            }
            r#type @ ("ok" | "error") => {
                // A second answer finds no request, and may have been overtaken.
                if let Some(request) = request.filter(|_| r#type == "ok") {
                    checker.check_answer(self, request, &frame)?;
                }
                self.pending.retain(|pending, _| Some(*pending) != reference);
            }
            _ => {}
        }
        Ok(())
    }
}
