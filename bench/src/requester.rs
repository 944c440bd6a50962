//! A connection that makes typed requests, for workloads that time one request at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::SinkExt;
use tidings_protocol::{
    ConversationId,
    event::Event,
    frame::Events,
    request::{Call, Hello, MessageReact, MessageSend, Start},
};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Bytes, Message};

use crate::{
    connection::{self, Socket},
    payload::Bodies,
    peers::tidings,
    server::Server,
    wire::{Frame, User},
};

/// Pipelined requests are written this many at a time, and twice as many may await their answers.
const BURST: usize = 128;

pub struct Requester {
    socket: Socket,
    time_limit: Duration,
    requested: u64,
    answered: u64,
}

impl Requester {
    /// Connects and waits until synced, skipping the backlog.
    pub async fn connect(server: &Server, user: User) -> Result<Self> {
        let mut requester = Self::say_hello(server, user, Some(Start::Now)).await?;
        requester.next("synced").await?;
        Ok(requester)
    }

    /// Connects and says `hello`, without waiting for the backlog.
    pub async fn say_hello(server: &Server, user: User, start: Option<Start>) -> Result<Self> {
        let hello = Hello { start, ..Hello::new(server.token(&user.to_string())?) };
        Self::greet(server, &hello).await.with_context(|| format!("{user} cannot connect"))
    }

    /// The same with any `hello`.
    pub async fn greet(server: &Server, hello: &Hello) -> Result<Self> {
        let socket = timeout(server.time_limit, tidings::say_hello(server, hello)).await??;
        Ok(Self { socket, time_limit: server.time_limit, requested: 0, answered: 0 })
    }

    pub fn into_socket(self) -> Socket {
        self.socket
    }

    pub async fn call<C: Call>(&mut self, call: C) -> Result<C::Answer> {
        Ok(self.time(call).await?.0)
    }

    /// Makes a request, and also returns the time from writing it until its answer arrived.
    pub async fn time<C: Call>(&mut self, call: C) -> Result<(C::Answer, Duration)> {
        let frame = self.frame(&call);
        let start = Instant::now();
        self.socket.send(frame).await?;
        let (answer, arrived) = self.answer::<C>().await?;
        Ok((answer, arrived - start))
    }

    /// Pipelines the requests, and gives their answers in order.
    pub async fn call_all<C: Call>(
        &mut self,
        calls: impl IntoIterator<Item = Result<C>>,
    ) -> Result<Vec<C::Answer>> {
        let (mut calls, mut answers) = (calls.into_iter().fuse(), Vec::new());
        loop {
            if self.requested - self.answered <= BURST as u64 {
                for call in calls.by_ref().take(BURST) {
                    let frame = self.frame(&call?);
                    self.socket.feed(frame).await?;
                }
                self.socket.flush().await?;
            }
            if self.requested == self.answered {
                return Ok(answers);
            }
            answers.push(self.answer::<C>().await?.0);
        }
    }

    /// Reads frames until they have brought `count` events or more.
    pub async fn events(&mut self, count: usize) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        while events.len() < count {
            let (text, ..) = self.next("events").await?;
            events.extend(serde_json::from_slice::<Events>(&text)?.events);
        }
        Ok(events)
    }

    fn frame(&mut self, call: &impl Call) -> Message {
        self.requested += 1;
        Message::text(call.frame(Some(self.requested)))
    }

    async fn answer<C: Call>(&mut self) -> Result<(C::Answer, Instant)> {
        let (text, reference, arrived) = self.next("ok").await.context(C::TYPE)?;
        self.answered += 1;
        ensure!(reference == Some(self.answered), "{} was answered out of turn", C::TYPE);
        let answer = serde_json::from_slice(&text);
        Ok((answer.with_context(|| format!("{} has an unreadable answer", C::TYPE))?, arrived))
    }

    /// Skips to the next frame of this type, and returns it with its `ref` and arrival time.
    pub async fn next(&mut self, r#type: &str) -> Result<(Bytes, Option<u64>, Instant)> {
        let reading = async {
            loop {
                let text = connection::next(&mut self.socket).await?;
                let arrived = Instant::now();
                let frame = Frame::parse(&text)?;
                if frame.r#type == r#type {
                    let reference = frame.r#ref;
                    return Ok((text, reference, arrived));
                }
            }
        };
        timeout(self.time_limit, reading).await.with_context(|| format!("no `{type}` came"))?
    }
}

/// A send of the body with this number.
pub fn send(bodies: &Bodies, number: u64, conversation: ConversationId) -> Result<MessageSend> {
    Ok(MessageSend { conversation: Some(conversation), ..MessageSend::new(bodies.json(number)?) })
}

/// A reaction to the message with this `seq`, which still lacks its conversation.
pub fn react(seq: u64) -> Result<MessageReact> {
    Ok(MessageReact::new(seq, "👍".parse().map_err(anyhow::Error::msg)?))
}
