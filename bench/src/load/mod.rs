//! The `messages` workload: users send, and acknowledge what arrives, on any of the servers.

mod checker;
mod virtual_user;

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use rand::{SeedableRng, rngs::SmallRng};
use tidings_protocol::limits::BODY_BYTES;

pub use self::virtual_user::ACK_INTERVAL;
use self::{
    checker::Checker,
    virtual_user::{LoadState, VirtualUser},
};
use crate::{
    connection::Connections,
    cost::{Cpu, Stored},
    delivery_stats::DeliveryStats,
    pacer::{Pacer, Schedule},
    payload::{Bodies, MIN_BODY_BYTES, USUAL_BODY_BYTES},
    peers::Peer,
    report::{MIB, Report},
    shape::Shape,
    timings::milliseconds,
    wire::User,
};

/// How often overdue messages are looked for.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// How long to listen for repeats after the last message.
const GRACE_PERIOD: Duration = Duration::from_millis(250);
/// A long run is also reported in this many parts.
const PARTS: u32 = 10;
const LONG_RUN: Duration = Duration::from_mins(1);

#[derive(Clone, clap::Args)]
pub struct Options {
    #[arg(long, value_enum, default_value = "pairs")]
    pub shape: Shape,
    /// Each belongs to a user of its own
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(2..))]
    pub connections: u32,
    /// Messages that each sender keeps on their way
    #[arg(long, default_value_t = 16, value_parser = value_parser!(u32).range(1..=10_000))]
    pub in_flight: u32,
    /// Send this many messages a second in all, without waiting for answers
    #[arg(long, conflicts_with = "in_flight", value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// The size of each body, as JSON
    #[arg(long, default_value_t = USUAL_BODY_BYTES as u32)]
    #[arg(value_parser = value_parser!(u32).range(MIN_BODY_BYTES as i64..=BODY_BYTES as i64))]
    pub body_bytes: u32,
    /// Keys that do not rise, unlike those of our clients, so that Tidings looks each one up
    #[arg(long)]
    pub random_keys: bool,
    /// Load that is checked but not measured
    #[arg(long, default_value = "3s", value_parser = crate::duration::parse)]
    pub warm_up: Duration,
    /// The measured time, 1s or more
    #[arg(long, default_value = "20s", value_parser = crate::duration::parse)]
    pub duration: Duration,
}

impl Options {
    fn end(&self) -> Duration {
        self.warm_up + self.duration
    }

    fn schedule(&self) -> Option<Schedule> {
        self.rate.map(|per_second| Schedule { per_second, end: self.end() })
    }

    fn pacers(&self, started: Instant) -> Vec<Pacer> {
        let (senders, closed) = (self.shape.senders(self.connections), |free_slots| {
            Pacer::Closed { free_slots, end: self.end() }
        });
        let mut pacers = match self.schedule() {
            Some(schedule) => schedule.start(senders, started),
            None => (0..senders).map(|_| closed(self.in_flight)).collect(),
        };
        pacers.resize_with(self.connections as usize, || closed(0));
        pacers
    }

    fn describe(&self, peer: &Peer) -> Report {
        let mut report = peer.report("messages");
        report.add("shape", format!("{:?}", self.shape).to_lowercase());
        report.add("connections", self.connections);
        match self.rate {
            Some(rate) => report.add("offered_per_second", rate),
            None => report.add("in_flight", self.in_flight),
        }
        report.add("body_bytes", self.body_bytes);
        report.add_rounded("seconds", self.duration.as_secs_f64());
        report
    }
}

pub async fn run(options: &Options, peer: &Peer, time_limit: Duration) -> Result<Report> {
    let before = peer.tidings().map(Stored::read).transpose()?;
    let (mut report, sent) = measure(options, peer, time_limit).await?;
    if let Some((server, before)) = peer.tidings().zip(before) {
        Stored::read(server)?.report_since(&before, sent, &mut report)?;
    }
    Ok(report)
}

/// After a long run, also times a start on all that it stored.
pub async fn run_and_crash(
    options: &Options,
    peer: &mut Peer,
    time_limit: Duration,
) -> Result<Report> {
    let mut report = run(options, peer, time_limit).await?;
    if let Peer::Tidings(server) = peer
        && options.duration >= LONG_RUN
    {
        report.add_rounded("start_after_kill_ms", milliseconds(server.crash().await?));
    }
    Ok(report)
}

/// Runs the load, and returns its report and the number of messages sent. Storage is not reported,
/// since other clients may add to it.
pub async fn measure(
    options: &Options,
    peer: &Peer,
    time_limit: Duration,
) -> Result<(Report, u64)> {
    ensure!(options.duration.as_secs() >= 1, "--duration must be 1s or more");
    let mut load = Load::open(options, peer, true, time_limit).await?;
    load.run_until(options.warm_up).await?;
    let (cpu_before, mut parts) = (Cpu::read(peer.process()?)?, Vec::new());
    for part in 1..=PARTS {
        load.run_until(options.warm_up + options.duration * part / PARTS).await?;
        parts.push((load.state.borrow().stats.delivered, peer.process()?.resident_bytes()? >> 20));
    }
    let cpu_after = Cpu::read(peer.process()?)?;
    load.drain(options.schedule().map_or(0, Schedule::sends)).await?;

    let LoadState { checker, stats, .. } = &*load.state.borrow();
    let mut report = options.describe(peer);
    report.add("messages_checked", checker.sent());
    report_deliveries(&mut report, stats, options.duration)?;
    cpu_after.report_since(&cpu_before, stats.delivered, &mut report);
    report.add_rounded("peak_resident_mib", peer.process()?.peak_resident_bytes()? as f64 / MIB);
    if options.duration >= LONG_RUN {
        let (seconds, mut before) = ((options.duration / PARTS).as_secs_f64(), 0);
        let rates = parts
            .iter()
            .map(|(all, _)| ((all - std::mem::replace(&mut before, *all)) as f64 / seconds) as u64);
        report.add("per_second_by_tenth", rates.collect::<Vec<_>>());
        report.add("resident_mib_by_tenth", parts.iter().map(|(_, mib)| *mib).collect::<Vec<_>>());
    }
    Ok((report, checker.sent()))
}

pub struct Load {
    connections: Connections,
    state: Rc<RefCell<LoadState>>,
    time_limit: Duration,
}

impl Load {
    /// Connects all users, and then starts the clock.
    pub async fn open(
        options: &Options,
        peer: &Peer,
        keeps_history: bool,
        time_limit: Duration,
    ) -> Result<Self> {
        let Options { shape, connections: users, .. } = *options;
        ensure!(
            users.is_multiple_of(shape.unit()),
            "this shape needs a multiple of {} --connections",
            shape.unit()
        );
        let protocol = peer.protocol(shape, users, keeps_history, options.random_keys)?;
        let sockets = peer.open(shape, users, keeps_history, time_limit).await?;
        let (bodies, stats) = (
            Bodies::new(options.body_bytes as usize),
            DeliveryStats::new(options.warm_up..options.end())?,
        );
        let (checker, random, started) =
            (Checker::new(users), SmallRng::seed_from_u64(0), Instant::now());
        let pacers = options.pacers(started).into_iter().map(|pacer| (pacer, None)).collect();
        let state = Rc::new(RefCell::new(LoadState {
            started,
            shape,
            protocol,
            bodies,
            checker,
            stats,
            random,
            pacers,
        }));
        let mut connections = Connections::default();
        for (user, socket) in (0..).map(User).zip(sockets) {
            connections.add(user, socket, VirtualUser::new(user, state.clone()));
        }
        Ok(Self { connections, state, time_limit })
    }

    pub fn now(&self) -> Duration {
        self.state.borrow().started.elapsed()
    }

    pub async fn run_until(&mut self, time: Duration) -> Result<()> {
        while let Some(left) = time.checked_sub(self.now()) {
            self.connections.run_for(left.min(WATCH_INTERVAL)).await?;
            let cutoff = self.now().saturating_sub(self.time_limit);
            self.state.borrow().checker.expect_finished(cutoff)?;
        }
        Ok(())
    }

    /// Keeps every latency from now on, for [`Self::finish`].
    pub fn keep_latencies(&mut self) {
        self.state.borrow_mut().stats.latencies = Some(Vec::new());
    }

    /// Stops sending and drains. Gives each kept latency, with the time when its send was due.
    pub async fn finish(mut self) -> Result<Vec<(Instant, Duration)>> {
        for (pacer, _) in &mut self.state.borrow_mut().pacers {
            *pacer = Pacer::Closed { free_slots: 0, end: Duration::ZERO };
        }
        self.drain(0).await?;
        let LoadState { started, stats, .. } = &*self.state.borrow();
        Ok(stats.latencies.iter().flatten().map(|(due, time)| (*started + *due, *time)).collect())
    }

    /// Waits until the `scheduled` messages are sent, and all that were sent have arrived.
    pub async fn drain(&mut self, scheduled: u64) -> Result<()> {
        let is_drained = |checker: &Checker| checker.sent() >= scheduled && checker.is_drained();
        while !is_drained(&self.state.borrow().checker) {
            self.run_until(self.now() + WATCH_INTERVAL).await?;
        }
        self.connections.run_for(GRACE_PERIOD).await
    }
}

fn report_deliveries(report: &mut Report, stats: &DeliveryStats, duration: Duration) -> Result<()> {
    let too_short = "no message fell in the measured time; raise --duration";
    ensure!(stats.delivered > 0, too_short);
    report.add_rounded("delivered_per_second", stats.delivered as f64 / duration.as_secs_f64());
    report.add("slowest_second", stats.seconds.iter().min().copied());
    report.add("fastest_second", stats.seconds.iter().max().copied());
    for (name, quantile) in [
        ("latency_p50_ms", 0.5),
        ("latency_p90_ms", 0.9),
        ("latency_p99_ms", 0.99),
        ("latency_p999_ms", 0.999),
        ("latency_max_ms", 1.0),
    ] {
        report.add_rounded(name, stats.latency_ms(quantile).context(too_short)?);
    }
    Ok(())
}
