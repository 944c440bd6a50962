//! Users who send generated text in pairs on a fixed schedule, and time each send until its `ok`.

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::Rc,
    task::Context,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use tokio_tungstenite::tungstenite::Message;

use super::corpus::Corpus;
use crate::{
    connection::{self, Behaviour, Connections},
    load::ACK_INTERVAL,
    pacer::{Pacer, Schedule},
    peers::{
        Protocol,
        tidings::{self, Tidings},
    },
    server::Server,
    shape::Recipient,
    timings::Timings,
    wire::User,
};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

struct Shared {
    corpus: Rc<Corpus>,
    protocol: Tidings,
    started: Instant,
    warm_up: Duration,
    sent: u64,
    answered: u64,
    times: Timings,
}

pub struct Senders {
    connections: Connections,
    shared: Rc<RefCell<Shared>>,
    schedule: Schedule,
    time_limit: Duration,
}

impl Senders {
    /// Connects the users, and then starts the clock. Sends that are due in `warm_up` are not timed.
    pub async fn start(
        server: &Server,
        corpus: Rc<Corpus>,
        users: u32,
        schedule: Schedule,
        warm_up: Duration,
    ) -> Result<Self> {
        let open = async |user| Ok(tidings::open(server, user).await?.0);
        let sockets = connection::open_all(users, server.time_limit, open).await?;
        let (started, (protocol, sent, answered, times)) = (Instant::now(), Default::default());
        let shared = Shared { corpus, protocol, started, warm_up, sent, answered, times };
        let (shared, mut connections) = (Rc::new(RefCell::new(shared)), Connections::default());
        let pacers = schedule.start(users, started);
        for ((user, socket), pacer) in (0..).map(User).zip(sockets).zip(pacers) {
            let (shared, (unanswered, ack, next_ack)) = (shared.clone(), Default::default());
            connections.add(
                user,
                socket,
                Sender { user, shared, pacer, unanswered, ack, next_ack },
            );
        }
        Ok(Self { connections, shared, schedule, time_limit: server.time_limit })
    }

    /// Runs until every send is answered, and gives the times from when they were due.
    pub async fn finish(mut self) -> Result<Timings> {
        let deadline = self.shared.borrow().started + self.schedule.end + self.time_limit;
        while self.shared.borrow().answered < self.schedule.sends() {
            ensure!(Instant::now() < deadline, "some sends were not answered");
            self.connections.run_for(WATCH_INTERVAL).await?;
        }
        Ok(std::mem::take(&mut self.shared.borrow_mut().times))
    }
}

struct Sender {
    user: User,
    shared: Rc<RefCell<Shared>>,
    pacer: Pacer,
    /// When each was due.
    unanswered: VecDeque<Duration>,
    ack: Option<Message>,
    next_ack: Duration,
}

impl Behaviour for Sender {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        let shared = &mut *self.shared.borrow_mut();
        let now = shared.started.elapsed();
        for _ in 0..shared.protocol.parse(frame)?.accepted {
            let due = self.unanswered.pop_front().context("an answer came to no send")?;
            shared.answered += 1;
            if due >= shared.warm_up {
                shared.times.record(now.saturating_sub(due));
            }
        }
        if now >= self.next_ack
            && let Some(ack) = shared.protocol.acknowledge(frame)
        {
            (self.ack, self.next_ack) = (Some(ack), now + ACK_INTERVAL);
        }
        Ok(())
    }

    fn request(&mut self, context: &mut Context<'_>) -> Option<Message> {
        if let Some(ack) = self.ack.take() {
            return Some(ack);
        }
        let shared = &mut *self.shared.borrow_mut();
        self.unanswered.push_back(self.pacer.next_due(|| shared.started.elapsed(), context)?);
        shared.sent += 1;
        let partner = Recipient::User(User(self.user.0 ^ 1));
        Some(shared.protocol.send(shared.sent, partner, &shared.corpus.body(shared.sent)))
    }
}
