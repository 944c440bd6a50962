//! A connection that makes typed requests, for workloads that time one request at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::SinkExt;
use tidings_protocol::{
    ConversationId,
    event::Event,
    frame::Events,
    request::{Call, Hello, MessageSend, Start},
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

pub struct Caller {
    socket: Socket,
    patience: Duration,
    asked: u64,
    answered: u64,
}

impl Caller {
    /// Skips the backlog.
    pub async fn connect(server: &Server, user: User) -> Result<Self> {
        let mut caller = Self::greet(server, user, Some(Start::Now)).await?;
        caller.next("synced").await?;
        Ok(caller)
    }

    /// The backlog is still to be read.
    pub async fn greet(server: &Server, user: User, start: Option<Start>) -> Result<Self> {
        let hello = Hello { start, ..Hello::new(server.token(&user.to_string())?) };
        let socket = timeout(server.patience, tidings::greet(server, &hello)).await;
        let socket = socket.with_context(|| format!("{user} cannot connect"))??;
        Ok(Self { socket, patience: server.patience, asked: 0, answered: 0 })
    }

    pub async fn call<C: Call>(&mut self, call: C) -> Result<C::Answer> {
        Ok(self.time(call).await?.0)
    }

    /// With the time from writing the request until its answer had arrived.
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
            if self.asked - self.answered <= BURST as u64 {
                for call in calls.by_ref().take(BURST) {
                    let frame = self.frame(&call?);
                    self.socket.feed(frame).await?;
                }
                self.socket.flush().await?;
            }
            if self.asked == self.answered {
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
        self.asked += 1;
        Message::text(call.frame(Some(self.asked)))
    }

    async fn answer<C: Call>(&mut self) -> Result<(C::Answer, Instant)> {
        let (text, reference, arrived) = self.next("ok").await.context(C::TYPE)?;
        self.answered += 1;
        ensure!(reference == Some(self.answered), "{} was answered out of turn", C::TYPE);
        let answer = serde_json::from_slice(&text);
        Ok((answer.with_context(|| format!("{} has an unreadable answer", C::TYPE))?, arrived))
    }

    /// The next frame of this type, with its `ref` and when it arrived. Others are passed over.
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
        timeout(self.patience, reading).await.with_context(|| format!("no `{type}` came"))?
    }
}

/// A send of the body with this number.
pub fn send(bodies: &Bodies, number: u64, conversation: ConversationId) -> Result<MessageSend> {
    Ok(MessageSend { conversation: Some(conversation), ..MessageSend::new(bodies.json(number)?) })
}
