//! The `crowd` workload: the others' latency beside a busy large group, and beside an erasure in it.

mod online;

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use serde_json::{Value, json};
use tidings_protocol::{Action, ConversationId, limits::GROUP_MEMBERS, request::MessageReact};
use tokio::time::{interval, sleep};

use self::online::Online;
use crate::{
    load::{self, Load},
    members,
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::Peer,
    report::{MOST_RATIO, Report},
    requester::{Requester, react, send},
    server::Server,
    shape::Shape,
    timings::{Comparison, Timings},
    wire::User,
};

/// The group's members are numbered from the owner on, above the others.
const OWNER: User = User(1_000_000);
const TALKER: User = User(OWNER.0 + 1);
const ERASED: User = User(OWNER.0 + 2);
const FIRST_ONLINE: User = User(OWNER.0 + 3);
/// The talker's first message, to which all reactions go.
const REACTED_SEQ: u64 = 1;
const WATCH_INTERVAL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Options {
    /// The size of the group
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(4..=GROUP_MEMBERS as i64))]
    members: u32,
    /// Members who are connected and receive everything
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    online: u32,
    /// Messages in the group by the member who is erased
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    erased: u32,
    /// The others, who write to each other in pairs
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(2..=i64::from(OWNER.0)))]
    connections: u32,
    /// The others' messages a second, in all
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
    /// Of the warm-up, and of each calm or busy phase
    #[arg(long, default_value = "2s", value_parser = crate::duration::parse)]
    duration: Duration,
    /// Each has a calm phase and a busy one
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Stop measuring an erasure that takes longer than this
    #[arg(long, default_value = "60s", value_parser = crate::duration::parse)]
    watch: Duration,
}

impl Options {
    /// The run stops the load when it is done. The duration here only bounds a run that is stuck.
    fn load(&self, time_limit: Duration) -> load::Options {
        let phases = (self.duration + time_limit) * (2 * self.rounds + 1);
        load::Options {
            shape: Shape::Pairs,
            connections: self.connections,
            in_flight: 0,
            random_keys: false,
            rate: Some(self.rate),
            body_bytes: USUAL_BODY_BYTES as u32,
            warm_up: Duration::ZERO,
            duration: phases + self.watch + time_limit,
        }
    }
}

/// When each kind of phase ran.
#[derive(Default)]
struct Phases {
    calm: Vec<Range<Instant>>,
    busy: Vec<Range<Instant>>,
    erasure: Vec<Range<Instant>>,
}

pub async fn run(options: &Options, peer: &Peer) -> Result<Report> {
    let server = peer.tidings().context("it is Tidings")?;
    let most_online = options.members - (FIRST_ONLINE.0 - OWNER.0);
    ensure!(options.online <= most_online, "--online may be at most {most_online}");
    let began = Instant::now();
    let mut group = Group::fill(server, options).await?;
    let mut report = server.report("crowd");
    report.add("members", options.members);
    report.add("online", options.online);
    report.add("others_per_second", options.rate);
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());

    let mut online = Online::connect(server, FIRST_ONLINE, options.online).await?;
    let others = options.load(server.time_limit);
    let mut load = Load::open(&others, peer, true, server.time_limit).await?;
    load.keep_latencies();
    let phases = tokio::select! {
        ended = load.run_until(others.duration) => {
            ended?;
            bail!("the phases took too long");
        }
        phases = run_phases(options, &mut group, &mut online) => phases?,
    };
    let erased = online.fewest_deletions();
    ensure!(erased > 0, "the erasure removed no message within --watch");
    let latencies = load.finish().await?;
    online.check(group.messages, group.reactions)?;

    let busy_seconds = seconds(&phases.busy);
    report.add_rounded("group_messages_per_second", group.messages as f64 / busy_seconds);
    report.add_rounded("group_reactions_per_second", group.reactions as f64 / busy_seconds);
    report.add("messages_to_erase", options.erased);
    report.add("messages_erased", erased);
    report.add_rounded("erasure_seconds", seconds(&phases.erasure));
    let mut calm_p99 = None;
    for (name, spans) in [("calm", phases.calm), ("busy", phases.busy), ("erasure", phases.erasure)]
    {
        let mut times = Timings::default();
        let within = latencies.iter().filter(|(due, _)| spans.iter().any(|one| one.contains(due)));
        report.add(&format!("{name}_samples"), within.clone().count());
        within.for_each(|(_, latency)| times.record(*latency));
        let [_, p99] = times.report(name, &mut report).context("raise --rate")?;
        if let Some(calm) = calm_p99 {
            report.add_rounded(&format!("{name}_p99_ratio"), p99 / calm);
            report.add_target(&format!("{name}_p99_ratio"), MOST_RATIO)?;
        }
        calm_p99.get_or_insert(p99);
    }
    Ok(report)
}

fn seconds(spans: &[Range<Instant>]) -> f64 {
    spans.iter().map(|span| (span.end - span.start).as_secs_f64()).sum()
}

async fn run_phases(
    options: &Options,
    group: &mut Group<'_>,
    online: &mut Online,
) -> Result<Phases> {
    let mut phases = Phases::default();
    online.run_for(options.duration).await?;
    for phase in (0..options.rounds).flat_map(Comparison::order) {
        if phase == 0 {
            let start = Instant::now();
            online.run_for(options.duration).await?;
            phases.calm.push(start..Instant::now());
        } else {
            phases.busy.push(group.talk(options.duration).await?);
        }
    }

    // The phase ends with the last deletion. An erasure then waits idly, which would dilute it.
    let (start, backend) = (Instant::now(), group.server.backend());
    let erase = backend.call::<Value>("user.erase", json!({ "user": ERASED.to_string() }));
    let watch = async {
        while online.fewest_deletions() < options.erased.into() && start.elapsed() < options.watch {
            online.run_for(WATCH_INTERVAL).await?;
        }
        Ok(Instant::now())
    };
    let (_, end) = tokio::try_join!(erase, watch)?;
    phases.erasure.push(start..end);
    Ok(phases)
}

struct Group<'a> {
    server: &'a Server,
    id: ConversationId,
    bodies: Bodies,
    /// How many the talker has sent in the busy phases.
    messages: u64,
    reactions: u64,
}

impl<'a> Group<'a> {
    async fn fill(server: &'a Server, options: &Options) -> Result<Self> {
        let bodies = Bodies::new(USUAL_BODY_BYTES);
        let mut owner = Requester::connect(server, OWNER).await?;
        let id = members::create_group(&mut owner, TALKER.0..OWNER.0 + options.members).await?;
        drop(owner);
        Requester::connect(server, TALKER).await?.call(send(&bodies, 0, id)?).await?;
        let sends = (0..options.erased).map(|number| send(&bodies, number.into(), id));
        Requester::connect(server, ERASED).await?.call_all(sends).await?;
        Ok(Self { server, id, bodies, messages: 0, reactions: 0 })
    }

    /// Sends and reacts at the rates of the default quotas, and gives the time that this covered.
    async fn talk(&mut self, duration: Duration) -> Result<Range<Instant>> {
        let mut sender = Requester::connect(self.server, TALKER).await?;
        let mut reactor = Requester::connect(self.server, TALKER).await?;
        let Self { id, bodies, messages, reactions, .. } = self;
        let sending = at_quota(Action::Send, duration, async || {
            *messages += 1;
            sender.call(send(bodies, *messages, *id)?).await.map(drop)
        });
        let reacting = at_quota(Action::React, duration, async || {
            *reactions += 1;
            // A reaction that changes nothing is free, so every second one takes the last back.
            let (conversation, on) = (Some(*id), Some(*reactions % 2 == 1));
            reactor.call(MessageReact { conversation, on, ..react(REACTED_SEQ)? }).await.map(drop)
        });
        let start = Instant::now();
        tokio::try_join!(sending, reacting)?;
        sleep(duration.saturating_sub(start.elapsed())).await;
        Ok(start..Instant::now())
    }
}

/// Makes the requests that the default quota allows in this time. A late one does not delay the
/// schedule, so a slow server gets no fewer.
async fn at_quota(
    action: Action,
    duration: Duration,
    mut request: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    let period = action.default_quota().rate.interval();
    let mut schedule = interval(period);
    for _ in 0..duration.as_nanos().div_ceil(period.as_nanos()) {
        schedule.tick().await;
        request().await?;
    }
    Ok(())
}
