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

/// The rest between one flight of sends and the next.
pub struct Pace(Duration);

impl Pace {
    /// A commit is nearly always under way.
    pub const BUSY: Self = Self(Duration::ZERO);
    /// Leaves the processor to servers that are starting.
    pub const GENTLE: Self = Self(Duration::from_millis(150));
}

/// The worst that a sender met.
#[derive(Debug, Default)]
pub struct Report {
    /// From a send to its `ok`, retries included.
    pub longest_wait: Duration,
    /// Answers of `unavailable`.
    pub refusals: usize,
}

pub struct Load {
    talks: Vec<Talk>,
}

struct Talk {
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
    heard: AtomicUsize,
    is_over: AtomicBool,
}

pub fn lane_of(event: &Value) -> u64 {
    (id(event) >> 12) & 1023
}

impl Load {
    /// The senders are on one gateway and the recipients on the other. No socket may close.
    pub fn start(from: &Node, to: &Node, Pace(rest): Pace) -> Self {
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
        let talks = by_lane.into_values().map(|(sender, recipient, socket, first)| {
            let (progress, listener) = (Arc::<Progress>::default(), to.login(&recipient));
            let (peer, sent, heard) = (recipient.clone(), progress.clone(), progress.clone());
            let sending = thread::spawn(move || send(socket, &peer, first, rest, &sent));
            let listening = thread::spawn(move || listen(listener, &heard));
            Talk { sender, recipient, progress, sending, listening }
        });
        let load = Self { talks: talks.collect() };
        load.goes_on();
        load
    }

    /// Waits until sends made after this call have been accepted in every lane, and heard.
    #[track_caller]
    pub fn goes_on(&self) {
        self.advances("every lane delivers", |progress| &progress.heard);
    }

    /// Like [`goes_on`](Self::goes_on), but the recipients need not hear them yet.
    #[track_caller]
    pub fn is_accepted(&self) {
        self.advances("every lane accepts", |progress| &progress.accepted);
    }

    #[track_caller]
    fn advances(&self, what: &str, count: fn(&Progress) -> &AtomicUsize) {
        let goal = |talk: &Talk| talk.progress.accepted.load(Relaxed) + 2 * IN_FLIGHT;
        self.reaches(what, count, self.talks.iter().map(goal).collect());
    }

    /// Waits until every sender is told `unavailable` once more.
    #[track_caller]
    pub fn is_refused(&self) {
        let goals = self.talks.iter().map(|talk| talk.progress.refused.load(Relaxed) + 1);
        self.reaches("every lane refuses", |progress| &progress.refused, goals.collect());
    }

    #[track_caller]
    fn reaches(&self, what: &str, count: fn(&Progress) -> &AtomicUsize, goals: Vec<usize>) {
        eventually(what, || {
            let has_failed =
                |talk: &Talk| talk.sending.is_finished() || talk.listening.is_finished();
            assert!(!self.talks.iter().any(has_failed), "a sender or a recipient has failed");
            self.talks
                .iter()
                .zip(&goals)
                .all(|(talk, goal)| count(&talk.progress).load(Relaxed) >= *goal)
        });
    }

    /// What was accepted came live, and is in both inboxes and the history: once, in order, and
    /// with nothing else.
    pub fn finish(mut self, gateway: &Node) -> Report {
        self.talks.iter().for_each(|talk| talk.progress.is_over.store(true, Relaxed));
        let mut worst = Report::default();
        for Talk { sender, recipient, sending, listening, .. } in self.talks.drain(..) {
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
        self.talks.iter().for_each(|talk| talk.progress.is_over.store(true, Relaxed));
    }
}

/// A careful client: after `unavailable` it sends the same keys again.
fn send(
    mut socket: Socket,
    to: &str,
    first: Value,
    rest: Duration,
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
            let asked: Vec<_> = (accepted.len()..goal).map(request).collect();
            let mut answers = asked.into_iter().map(|reference| socket.answer(reference));
            if let Some(refusal) = answers.find_map(|answer| keep(answer, &mut accepted)) {
                assert_error(&refusal, "unavailable", None);
                answers.for_each(drop);
                report.refusals = progress.refused.fetch_add(1, Relaxed) + 1;
                thread::sleep(Pace::GENTLE.0);
            }
        }
        report.longest_wait = report.longest_wait.max(began.elapsed());
        progress.accepted.store(accepted.len(), Relaxed);
        socket.events.clear();
        thread::sleep(rest);
    }
    (accepted, report)
}

/// Gives back an answer that is not `ok`.
fn keep(answer: Value, accepted: &mut Vec<Value>) -> Option<Value> {
    if answer["type"] != "ok" {
        return Some(answer);
    }
    accepted.push(answer);
    None
}

/// Has no deadline of its own: a test may keep events from it for as long as it likes.
fn listen(mut socket: Socket, progress: &Progress) -> Socket {
    while !progress.is_over.load(Relaxed) {
        let until = Instant::now() + Duration::from_millis(20);
        socket.wait("the end of the load", |_| (Instant::now() >= until).then_some(()));
        progress.heard.store(socket.events.len(), Relaxed);
    }
    socket
}
