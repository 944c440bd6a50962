//! The `occupancy` workload: a crowd connects and joins one room, while some watch who is online.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    task::Context,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use clap::value_parser;
use tidings_protocol::{
    ConversationId, History, JoinRule, Occupancy,
    limits::OCCUPANTS_NAMED,
    request::{Call, ConversationJoin, ConversationWatch, GroupCreate, Start},
};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    connection::{self, Behaviour, Connections},
    members,
    report::{KIB, Report},
    requester::Requester,
    server::Server,
    timings::milliseconds,
    wire::{Frame, User},
};

const JOIN_REF: u64 = 1;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A watcher may get a frame each second, so a stray one would come within this time.
const AFTERMATH: Duration = Duration::from_millis(1100);
/// The target is "a few".
const MOST_FRAMES: f64 = 5.0;

#[derive(clap::Args)]
pub struct Options {
    /// Users who connect and join
    #[arg(long, default_value_t = 5000, value_parser = value_parser!(u32).range(1..=99_000))]
    joining: u32,
    /// So many members watch, and as many outsiders
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=1000))]
    watchers: u32,
}

/// What one watcher has received since the crowd began to come.
#[derive(Default)]
struct Seen {
    occupancy_frames: Cell<u32>,
    other_frames: Cell<u32>,
    bytes: Cell<usize>,
    right_since: Cell<Option<Instant>>,
}

struct Watcher {
    seen: Rc<Seen>,
    is_member: bool,
    everybody: u64,
}

/// Asks to join as soon as it is connected, and then reads whatever comes.
struct Joiner {
    request: Option<Message>,
    /// When each of the crowd was let in.
    joins: Rc<RefCell<Vec<Instant>>>,
}

pub async fn run(&Options { joining, watchers }: &Options, server: &Server) -> Result<Report> {
    let (time_limit, everybody) = (server.time_limit, u64::from(joining + watchers));
    let room = create_room(server, watchers).await?;
    let watch = async |user| {
        let mut requester = Requester::connect(server, user).await?;
        let watch = ConversationWatch { conversation: Some(room), ..ConversationWatch::new() };
        requester.call(watch).await.map(|_| requester)
    };
    let (mut connections, mut all) = (Connections::default(), Vec::new());
    let watching = connection::open_all(2 * watchers, time_limit, watch).await?;
    for (user, requester) in (0..).zip(watching) {
        let seen = Rc::<Seen>::default();
        all.push(seen.clone());
        let watcher = Watcher { seen, is_member: user < watchers, everybody };
        connections.add(User(user), requester.into_socket(), watcher);
    }

    let (connections, began, cpu) =
        (RefCell::new(connections), Instant::now(), server.process()?.cpu()?);
    let joins = Rc::<RefCell<Vec<Instant>>>::default();
    let join = async |User(number)| {
        let user = User(2 * watchers + number);
        let socket = Requester::say_hello(server, user, Some(Start::Now)).await?.into_socket();
        let request = Some(Message::text(ConversationJoin::new(room).frame(Some(JOIN_REF))));
        connections.borrow_mut().add(user, socket, Joiner { request, joins: joins.clone() });
        Ok(())
    };
    connection::open_all(joining, time_limit, join).await?;
    let (mut connections, connected) = (connections.into_inner(), Instant::now());
    while all.iter().any(|seen| seen.right_since.get().is_none()) {
        ensure!(connected.elapsed() < time_limit, "some watcher's count never reached {everybody}");
        connections.run_for(POLL_INTERVAL).await?;
    }
    let cpu = server.process()?.cpu()? - cpu;
    connections.run_for(AFTERMATH).await?;
    let right: Option<Vec<_>> = all.iter().map(|seen| seen.right_since.get()).collect();
    let right = right.into_iter().flatten().max().context("a count fell again")?;
    let joined = *joins.borrow().get(joining as usize - 1).context("a join was not answered")?;

    let mut report = server.report("occupancy");
    report.add("joining", joining);
    report.add("watchers", 2 * watchers);
    report.add_rounded("all_joined_ms", milliseconds(joined - began));
    report.add_rounded("right_after_last_join_ms", milliseconds(right - joined));
    report.add_rounded("cpu_per_join_ms", milliseconds(cpu / joining));
    for (name, some) in ["member", "outsider"].into_iter().zip(all.chunks(watchers as usize)) {
        let most = |of: fn(&Seen) -> f64| some.iter().map(|seen| of(seen)).fold(0.0, f64::max);
        let frames = format!("{name}_occupancy_frames");
        report.add(&frames, most(|seen| seen.occupancy_frames.get().into()) as u64);
        report.add_target(&frames, MOST_FRAMES)?;
        let others = most(|seen| seen.other_frames.get().into());
        report.add(&format!("{name}_other_frames"), others as u64);
        report.add_rounded(&format!("{name}_kib"), most(|seen| seen.bytes.get() as f64 / KIB));
    }
    Ok(report)
}

async fn create_room(server: &Server, members: u32) -> Result<ConversationId> {
    let creation = GroupCreate {
        join: Some(JoinRule::Open),
        history: Some(History::All),
        ..GroupCreate::new(members::names(1..members)?)
    };
    Ok(Requester::connect(server, User(0)).await?.call(creation).await?.conversation)
}

impl Behaviour for Watcher {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        let seen = &self.seen;
        seen.bytes.update(|bytes| bytes + frame.len());
        if Frame::parse(frame)?.r#type != "occupancy" {
            seen.other_frames.update(|count| count + 1);
            return Ok(());
        }
        let Occupancy { online, users, .. } = serde_json::from_slice(frame)?;
        ensure!(online <= self.everybody, "{online} are online, of {}", self.everybody);
        let named = self.is_member.then_some(OCCUPANTS_NAMED.min(online as usize));
        ensure!(users.map(|users| users.len()) == named, "a frame names too few or too many");
        seen.occupancy_frames.update(|count| count + 1);
        let since = seen.right_since.get().unwrap_or_else(Instant::now);
        seen.right_since.set((online == self.everybody).then_some(since));
        Ok(())
    }

    fn request(&mut self, _: &mut Context<'_>) -> Option<Message> {
        None
    }
}

impl Behaviour for Joiner {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        if Frame::parse(frame)?.r#ref == Some(JOIN_REF) {
            self.joins.borrow_mut().push(Instant::now());
        }
        Ok(())
    }

    fn request(&mut self, _: &mut Context<'_>) -> Option<Message> {
        self.request.take()
    }
}
