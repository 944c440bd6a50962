//! A WebSocket that sorts what arrives by kind, so that a test can wait for things in any order.
//!
//! It reads, and answers pings, only while a test waits on it.

use std::{
    collections::VecDeque,
    io::ErrorKind,
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{
    Error, Message, WebSocket, client::client_with_config, protocol::WebSocketConfig,
};

use super::TIMEOUT;

/// Barriers are messages to this user. They are kept out of [`Socket::events`].
pub const BARRIER: &str = "the barrier";
const POLL: Duration = Duration::from_millis(20);

pub struct Socket {
    wire: WebSocket<TcpStream>,
    last_ref: u64,
    pub(super) barriers: Vec<Value>,
    /// [`BARRIER`], unless the user has a tenant and so cannot write to that name.
    pub barrier_peer: String,
    /// The `ok` of `hello`.
    pub welcome: Value,
    /// `ok` and `error` frames that no test has taken yet.
    pub answers: VecDeque<Value>,
    /// Events that no test has taken yet.
    pub events: VecDeque<Value>,
    /// Entries of `presence` frames that no test has taken yet.
    pub presence: VecDeque<Value>,
    /// `synced`, `reset`, `heartbeat` and any other frame that no test has taken yet.
    pub notices: VecDeque<Value>,
    /// Every cursor so far, with the number of events that came up to it.
    pub cursors: Vec<(String, usize)>,
    /// The `type` of every frame so far.
    pub frame_types: Vec<String>,
    pub largest_frame: usize,
    pub pings: usize,
    event_count: usize,
    /// Set when the connection has ended: 1006 if no close frame came.
    pub closed: Option<u16>,
}

impl Socket {
    pub fn open(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let config = WebSocketConfig::default().read_buffer_size(16 * 1024);
        let (wire, _) =
            client_with_config(format!("ws://{address}/v1/ws"), stream, Some(config)).unwrap();
        wire.get_ref().set_read_timeout(Some(POLL)).unwrap();
        wire.get_ref().set_write_timeout(Some(POLL)).unwrap();
        Self {
            wire,
            last_ref: 0,
            barriers: Vec::new(),
            barrier_peer: BARRIER.to_owned(),
            welcome: Value::Null,
            answers: VecDeque::new(),
            events: VecDeque::new(),
            presence: VecDeque::new(),
            notices: VecDeque::new(),
            cursors: Vec::new(),
            frame_types: Vec::new(),
            largest_frame: 0,
            pings: 0,
            event_count: 0,
            closed: None,
        }
    }

    /// Writes a frame. On a connection that has ended, the next wait fails instead.
    pub fn write(&mut self, frame: impl Into<Message>) {
        let deadline = Instant::now() + TIMEOUT;
        let mut written = self.wire.send(frame.into());
        // The server may stop reading until this side reads.
        while written.as_ref().is_err_and(is_timeout) {
            assert!(Instant::now() < deadline, "the server does not read");
            while self.read_frame() {}
            written = self.wire.flush();
        }
    }

    /// Sends a request with a new `ref`, which it returns.
    pub fn request(&mut self, r#type: &str, mut fields: Value) -> u64 {
        self.last_ref += 1;
        fields["type"] = json!(r#type);
        fields["ref"] = json!(self.last_ref);
        self.write(fields.to_string());
        self.last_ref
    }

    /// The next text frame as it was on the wire, or `None` if none comes at once. Not sorted.
    pub fn read_text(&mut self) -> Option<String> {
        while self.closed.is_none() {
            match self.wire.read() {
                Ok(Message::Text(text)) => return Some(text.as_str().to_owned()),
                Ok(Message::Ping(_)) => self.pings += 1,
                Ok(Message::Pong(_)) => {}
                Ok(Message::Close(frame)) => {
                    self.closed = Some(frame.map_or(1005, |frame| frame.code.into()));
                    let _ = self.wire.flush();
                }
                Ok(other) => panic!("the server sent {other:?}"),
                Err(error) if is_timeout(&error) => break,
                Err(_) => self.closed = Some(1006),
            }
        }
        None
    }

    fn read_frame(&mut self) -> bool {
        let Some(text) = self.read_text() else { return false };
        self.largest_frame = self.largest_frame.max(text.len());
        let mut frame: Value = serde_json::from_str(&text).unwrap();
        let r#type = frame["type"].as_str().unwrap().to_owned();
        let cursor = frame["cursor"].as_str().map(str::to_owned);
        let mut list = |name| std::mem::take(frame[name].as_array_mut().unwrap());
        match r#type.as_str() {
            "events" => list("events").into_iter().for_each(|event| self.keep_event(event)),
            "presence" => self.presence.extend(list("users")),
            "ok" | "error" => self.answers.push_back(frame),
            _ => self.notices.push_back(frame),
        }
        self.cursors.extend(cursor.map(|cursor| (cursor, self.event_count)));
        self.frame_types.push(r#type);
        true
    }

    fn keep_event(&mut self, mut event: Value) {
        if event["to"] == self.barrier_peer {
            self.barriers.push(event["id"].take());
        } else {
            self.event_count += 1;
            self.events.push_back(event);
        }
    }

    /// Reads until `found` gives something, or with `None` until the connection ends.
    #[track_caller]
    pub fn wait_or_end<T>(
        &mut self,
        what: &str,
        mut found: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let value = found(self);
            if value.is_some() || self.closed.is_some() {
                return value;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what}; {}", self.summary());
            self.read_frame();
        }
    }

    /// Reads until `found` gives something.
    #[track_caller]
    pub fn wait<T>(&mut self, what: &str, found: impl FnMut(&mut Self) -> Option<T>) -> T {
        match self.wait_or_end(what, found) {
            Some(value) => value,
            None => panic!("the connection ended before {what}; {}", self.summary()),
        }
    }

    fn summary(&self) -> String {
        let last = |queue: &VecDeque<Value>| {
            format!("{} (last {:.300})", queue.len(), json!(queue.back()).to_string())
        };
        format!(
            "close code {:?}, answers {}, events {}, presence {}, notices {}",
            self.closed,
            last(&self.answers),
            last(&self.events),
            last(&self.presence),
            last(&self.notices),
        )
    }

    /// Reads to the end of the connection.
    #[track_caller]
    pub fn close_code(&mut self) -> u16 {
        self.wait("the close", |socket| socket.closed)
    }

    /// Closes with a close frame. Dropping a socket ends it without one.
    #[track_caller]
    pub fn close(mut self) {
        let _ = self.wire.close(None);
        self.close_code();
    }
}

fn is_timeout(error: &Error) -> bool {
    use ErrorKind::{Interrupted, TimedOut, WouldBlock};
    matches!(error, Error::Io(cause) if matches!(cause.kind(), WouldBlock | TimedOut | Interrupted))
}
