//! The `direct` workload: every user sends one-to-one messages and acknowledges what arrives.

mod sender;

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use rand::{SeedableRng, rngs::SmallRng};
use tidings_protocol::limits::BODY_BYTES;

use self::sender::{Books, Peers, Sender};
use crate::{
    checker::Checker,
    connection::{self, Connections, Socket},
    cost::{Cpu, Stored},
    pace::{Pace, Schedule},
    payload::{Bodies, MIN_BODY_BYTES, USUAL_BODY_BYTES},
    report::{MIB, Report},
    server::Server,
    tally::Tally,
    wire::User,
};

/// How often overdue messages are looked for.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// How long to listen for repeats after the last message.
const AFTERMATH: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Options {
    /// Each belongs to a user of its own, who both sends and receives
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(2..))]
    connections: u32,
    /// Send each message to a random user, not to a fixed partner
    #[arg(long)]
    spread: bool,
    /// Sends that each connection keeps waiting for their `ok`
    #[arg(long, default_value_t = 16, value_parser = value_parser!(u32).range(1..=10_000))]
    in_flight: u32,
    /// Send this many messages a second in all, without waiting for answers
    #[arg(long, conflicts_with = "in_flight", value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// The size of each body, as JSON
    #[arg(long, default_value_t = USUAL_BODY_BYTES as u32)]
    #[arg(value_parser = value_parser!(u32).range(MIN_BODY_BYTES as i64..=BODY_BYTES as i64))]
    body_bytes: u32,
    /// Load that is checked but not measured
    #[arg(long, default_value = "3s", value_parser = crate::duration)]
    warm_up: Duration,
    /// The measured time, 1s or more
    #[arg(long, default_value = "20s", value_parser = crate::duration)]
    duration: Duration,
}

impl Options {
    fn end(&self) -> Duration {
        self.warm_up + self.duration
    }

    fn schedule(&self) -> Option<Schedule> {
        self.rate.map(|per_second| Schedule { per_second, end: self.end() })
    }

    fn paces(&self, zero: Instant) -> Vec<Pace> {
        let closed = |_| Pace::Closed { room: self.in_flight, end: self.end() };
        match self.schedule() {
            Some(schedule) => schedule.start(self.connections, zero),
            None => (0..self.connections).map(closed).collect(),
        }
    }

    fn peers(&self, User(seed): User) -> Peers {
        if !self.spread {
            return Peers::Paired;
        }
        Peers::Spread { users: self.connections, random: SmallRng::seed_from_u64(seed.into()) }
    }

    fn describe(&self, server: &Server) -> Report {
        let mut report = server.report("direct");
        report.add("connections", self.connections);
        report.add("spread", self.spread);
        match self.rate {
            Some(rate) => report.add("offered_per_second", rate),
            None => report.add("in_flight", self.in_flight),
        }
        report.add("body_bytes", self.body_bytes);
        report.add_rounded("seconds", self.duration.as_secs_f64());
        report
    }
}

pub async fn run(options: &Options, server: &Server, patience: Duration) -> Result<Report> {
    ensure!(options.duration.as_secs() >= 1, "--duration must be 1s or more");
    ensure!(
        options.spread || options.connections.is_multiple_of(2),
        "pairs need an even number of --connections; or pass --spread"
    );
    let sockets = connection::open(server, options.connections, patience).await?;
    let stored_before = Stored::read(server)?;

    let mut load = Load::start(options, sockets, patience)?;
    load.run_until(options.warm_up).await?;
    let cpu_before = Cpu::read(server)?;
    load.run_until(options.end()).await?;
    let cpu_after = Cpu::read(server)?;
    load.settle(options.schedule().map_or(0, Schedule::sends)).await?;

    let Books { checker, tally, .. } = &*load.books.borrow();
    let mut report = options.describe(server);
    report.add("messages_checked", checker.sent());
    report_deliveries(&mut report, tally, options.duration)?;
    cpu_after.report_since(&cpu_before, tally.delivered, &mut report);
    report.add_rounded("peak_resident_mib", server.process()?.peak_resident_bytes()? as f64 / MIB);
    Stored::read(server)?.report_since(&stored_before, checker.sent(), &mut report)?;
    Ok(report)
}

struct Load {
    connections: Connections,
    books: Rc<RefCell<Books>>,
    patience: Duration,
}

impl Load {
    fn start(options: &Options, sockets: Vec<Socket>, patience: Duration) -> Result<Self> {
        let checker = Checker::new(options.connections, Bodies::new(options.body_bytes as usize));
        let tally = Tally::new(options.warm_up..options.end())?;
        let zero = Instant::now();
        let books = Rc::new(RefCell::new(Books { zero, checker, tally }));
        let mut connections = Connections::default();
        for ((user, socket), pace) in (0..).map(User).zip(sockets).zip(options.paces(zero)) {
            let sender = Sender { user, peers: options.peers(user), pace, books: books.clone() };
            connections.add(user, socket, sender);
        }
        Ok(Self { connections, books, patience })
    }

    fn now(&self) -> Duration {
        self.books.borrow().zero.elapsed()
    }

    async fn run_until(&mut self, time: Duration) -> Result<()> {
        while let Some(left) = time.checked_sub(self.now()) {
            self.connections.run_for(left.min(WATCH_INTERVAL)).await?;
            let cutoff = self.now().saturating_sub(self.patience);
            self.books.borrow().checker.expect_finished(cutoff)?;
        }
        Ok(())
    }

    /// Waits until the `scheduled` messages are sent, and all that were sent have arrived.
    async fn settle(&mut self, scheduled: u64) -> Result<()> {
        let settled = |checker: &Checker| checker.sent() >= scheduled && checker.is_settled();
        while !settled(&self.books.borrow().checker) {
            self.run_until(self.now() + WATCH_INTERVAL).await?;
        }
        self.connections.run_for(AFTERMATH).await
    }
}

fn report_deliveries(report: &mut Report, tally: &Tally, duration: Duration) -> Result<()> {
    let too_short = "no message fell in the measured time; raise --duration";
    ensure!(tally.delivered > 0, too_short);
    report.add_rounded("delivered_per_second", tally.delivered as f64 / duration.as_secs_f64());
    report.add("slowest_second", tally.seconds.iter().min().copied());
    report.add("fastest_second", tally.seconds.iter().max().copied());
    for (name, quantile) in [
        ("latency_p50_ms", 0.5),
        ("latency_p90_ms", 0.9),
        ("latency_p99_ms", 0.99),
        ("latency_p999_ms", 0.999),
        ("latency_max_ms", 1.0),
    ] {
        report.add_rounded(name, tally.latency_ms(quantile).context(too_short)?);
    }
    Ok(())
}
