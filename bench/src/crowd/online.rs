//! Members who stay connected, count the group's events and acknowledge them.

use std::{
    cell::Cell,
    rc::Rc,
    task::Context,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use memchr::memmem::Finder;
use tokio_tungstenite::tungstenite::Message;

use crate::{
    connection::{self, Behaviour, Connections},
    load::ACK_INTERVAL,
    peers::{
        Protocol,
        tidings::{self, Tidings},
    },
    server::Server,
    wire::User,
};

/// The events that are counted. Parsing them would delay the others, who share this thread.
const TYPES: [&str; 3] =
    [r#""type":"message""#, r#""type":"reaction""#, r#""type":"message.deleted""#];

/// In the order of [`TYPES`].
type Counts = Rc<[Cell<u64>; 3]>;

pub struct Online {
    connections: Connections,
    counts: Vec<Counts>,
}

impl Online {
    pub async fn connect(server: &Server, first: User, count: u32) -> Result<Self> {
        let open = async |User(n)| Ok(tidings::open(server, User(first.0 + n)).await?.0);
        let sockets = connection::open_all(count, server.time_limit, open).await?;
        let mut online = Self { connections: Connections::default(), counts: Vec::new() };
        for (user, socket) in (first.0..).map(User).zip(sockets) {
            let (counts, types) = (Counts::default(), TYPES.map(Finder::new));
            online.counts.push(counts.clone());
            let member = Member { types, counts, ack: None, acknowledged_at: Instant::now() };
            online.connections.add(user, socket, member);
        }
        Ok(online)
    }

    pub async fn run_for(&mut self, time: Duration) -> Result<()> {
        self.connections.run_for(time).await
    }

    /// The deletions that have reached every member.
    pub fn fewest_deletions(&self) -> u64 {
        self.counts.iter().map(|counts| counts[2].get()).min().unwrap_or(0)
    }

    pub fn check(&self, messages: u64, reactions: u64) -> Result<()> {
        for counts in &self.counts {
            let (got, sent) = ((counts[0].get(), counts[1].get()), (messages, reactions));
            ensure!(got == sent, "a member got {got:?} messages and reactions, not {sent:?}");
        }
        Ok(())
    }
}

struct Member {
    types: [Finder<'static>; 3],
    counts: Counts,
    ack: Option<Message>,
    acknowledged_at: Instant,
}

impl Behaviour for Member {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        let protocol = Tidings::default();
        protocol.parse(frame)?;
        for (r#type, count) in self.types.iter().zip(&*self.counts) {
            count.set(count.get() + r#type.find_iter(frame).count() as u64);
        }
        if self.acknowledged_at.elapsed() >= ACK_INTERVAL {
            (self.ack, self.acknowledged_at) = (protocol.acknowledge(frame), Instant::now());
        }
        Ok(())
    }

    fn request(&mut self, _: &mut Context<'_>) -> Option<Message> {
        self.ack.take()
    }
}
