//! A conversation in every lane that goes on in the background, and is checked at the end.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{Node, Socket, assert_error, eventually, id, keys, numbered};

const IN_FLIGHT: usize = 4;

/// The pause between one batch of sends and the next.
pub struct SendInterval(Duration);

impl SendInterval {
    /// A commit is nearly always under way.
    pub const BUSY: Self = Self(Duration::ZERO);
    /// Leaves the processor to servers that are starting.
    pub const GENTLE: Self = Self(Duration::from_millis(150));
}

/// The worst delays and refusals that the senders saw.
#[derive(Debug, Default)]
pub struct Report {
    /// From a send to its `ok`, retries included.
    pub longest_wait: Duration,
    /// Answers of `unavailable`.
    pub refusals: usize,
}

pub struct Load {
    pairs: Vec<Pair>,
}

struct Pair {
    sender: String,
    recipient: String,
    progress: Arc<Progress>,
    sending: JoinHandle<(Vec<Value>, Report)>,
    listening: JoinHandle<Socket>,
}

#[derive(Default)]
struct Progress {
    accepted: AtomicUsize,
    refused: AtomicUsize,
    received: AtomicUsize,
    is_over: AtomicBool,
}

pub fn lane_of(event: &Value) -> u64 {
    (id(event) >> 12) & 1023
}

impl Load {
    /// The senders are on one gateway and the recipients on the other. No socket may close.
    pub fn start(from: &Node, to: &Node, SendInterval(pause): SendInterval) -> Self {
        let health = from.health();
        let nodes = health["nodes"].as_array().unwrap().iter();
        let lanes: usize = nodes.map(|node| node["lanes"].as_array().unwrap().len()).sum();
        let (mut by_lane, tag) = (BTreeMap::new(), rand::random::<u32>());
        for number in 0.. {
            let (sender, recipient) = (format!("from{tag}.{number}"), format!("to{tag}.{number}"));
            let mut socket = from.login(&sender);
            let first = socket.say(&recipient, "m0");
            by_lane.entry(lane_of(&first)).or_insert((sender, recipient, socket, first));
            if by_lane.len() >= lanes {
                break;
            }
        }
        let pairs = by_lane.into_values().map(|(sender, recipient, socket, first)| {
            let (progress, listener) = (Arc::<Progress>::default(), to.login(&recipient));
            let (peer, sent, received) = (recipient.clone(), progress.clone(), progress.clone());
            let sending = thread::spawn(move || send(socket, &peer, first, pause, &sent));
            let listening = thread::spawn(move || listen(listener, &received));
            Pair { sender, recipient, progress, sending, listening }
        });
        let load = Self { pairs: pairs.collect() };
        load.wait_for_deliveries();
        load
    }

    /// Waits until sends made after this call have been accepted and delivered in every lane.
    #[track_caller]
    pub fn wait_for_deliveries(&self) {
        self.advances("every lane delivers", |progress| &progress.received);
    }

    /// Like [`wait_for_deliveries`](Self::wait_for_deliveries), but the sends need only be
    /// accepted.
    #[track_caller]
    pub fn wait_for_accepts(&self) {
        self.advances("every lane accepts", |progress| &progress.accepted);
    }

    #[track_caller]
    fn advances(&self, what: &str, count: fn(&Progress) -> &AtomicUsize) {
        let goal = |pair: &Pair| pair.progress.accepted.load(Relaxed) + 2 * IN_FLIGHT;
        self.reaches(what, count, self.pairs.iter().map(goal).collect());
    }

    /// Waits until every sender is told `unavailable` once more.
    #[track_caller]
    pub fn wait_for_refusals(&self) {
        let goals = self.pairs.iter().map(|pair| pair.progress.refused.load(Relaxed) + 1);
        self.reaches("every lane refuses", |progress| &progress.refused, goals.collect());
    }

    #[track_caller]
    fn reaches(&self, what: &str, count: fn(&Progress) -> &AtomicUsize, goals: Vec<usize>) {
        eventually(what, || {
            let has_failed =
                |pair: &Pair| pair.sending.is_finished() || pair.listening.is_finished();
            assert!(!self.pairs.iter().any(has_failed), "a sender or a recipient has failed");
            self.pairs
                .iter()
                .zip(&goals)
                .all(|(pair, goal)| count(&pair.progress).load(Relaxed) >= *goal)
        });
    }

    /// Stops the load, and asserts that every accepted message was delivered live and is in both
    /// inboxes and the history: once, in order, and with nothing else.
    pub fn finish(mut self, gateway: &Node) -> Report {
        self.pairs.iter().for_each(|pair| pair.progress.is_over.store(true, Relaxed));
        let mut worst = Report::default();
        for Pair { sender, recipient, sending, listening, .. } in self.pairs.drain(..) {
            let (accepted, report) = sending.join().unwrap();
            let live = listening.join().unwrap().exactly(accepted.len());
            assert_eq!(keys(&live), numbered(0..accepted.len()));
            for ((answer, event), seq) in accepted.iter().zip(&live).zip(1..) {
                assert!(answer["seq"] == seq && event["seq"] == seq, "{answer} came as {event}");
                assert_eq!(id(answer), id(event));
            }
            assert!(live.is_sorted_by(|earlier, later| id(earlier) < id(later)));
            for (user, peer) in [(&sender, &recipient), (&recipient, &sender)] {
                let mut socket = gateway.login(user);
                assert!(socket.exactly(live.len()) == live, "the inbox of {user} differs");
                assert!(socket.history(peer).iter().map(id).eq(live.iter().map(id)));
            }
            worst.longest_wait = worst.longest_wait.max(report.longest_wait);
            worst.refusals += report.refusals;
        }
        println!("{worst:?}");
        worst
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.pairs.iter().for_each(|pair| pair.progress.is_over.store(true, Relaxed));
    }
}

/// Sends until the load ends. After `unavailable` it retries with the same keys.
fn send(
    mut socket: Socket,
    to: &str,
    first: Value,
    pause: Duration,
    progress: &Progress,
) -> (Vec<Value>, Report) {
    let (mut accepted, mut report) = (vec![first], Report::default());
    while !progress.is_over.load(Relaxed) {
        let (began, goal) = (Instant::now(), accepted.len() + IN_FLIGHT);
        while accepted.len() < goal {
            let request = |number: usize| {
                let (key, after_key) = (format!("m{number}"), format!("m{}", number - 1));
                let fields = json!({"to": to, "key": key, "after_key": after_key, "body": number});
                socket.request("message.send", fields)
            };
            let references: Vec<_> = (accepted.len()..goal).map(request).collect();
            let mut answers = references.into_iter().map(|reference| socket.answer(reference));
            if let Some(refusal) = answers.find_map(|answer| record_if_ok(answer, &mut accepted)) {
                assert_error(&refusal, "unavailable", None);
                answers.for_each(drop);
                report.refusals = progress.refused.fetch_add(1, Relaxed) + 1;
                thread::sleep(SendInterval::GENTLE.0);
            }
        }
        report.longest_wait = report.longest_wait.max(began.elapsed());
        progress.accepted.store(accepted.len(), Relaxed);
        socket.events.clear();
        thread::sleep(pause);
    }
    (accepted, report)
}

/// Records an `ok`, and returns any other answer.
fn record_if_ok(answer: Value, accepted: &mut Vec<Value>) -> Option<Value> {
    if answer["type"] != "ok" {
        return Some(answer);
    }
    accepted.push(answer);
    None
}

/// Receives until the load ends. It has no timeout, since a test may withhold events for any time.
fn listen(mut socket: Socket, progress: &Progress) -> Socket {
    while !progress.is_over.load(Relaxed) {
        let until = Instant::now() + Duration::from_millis(20);
        socket.wait("the end of the load", |_| (Instant::now() >= until).then_some(()));
        progress.received.store(socket.events.len(), Relaxed);
    }
    socket
}
