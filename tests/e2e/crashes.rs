//! Promises 1 to 5 under load: the servers end at seeded moments while pairs of users talk.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::support::{Deployment, Socket, assert_error, eventually, id, keys, numbered};

const IN_FLIGHT: usize = 16;

/// A careful client: it pipelines keyed sends, retries them, and resumes from its last cursor.
#[derive(Default)]
struct Member {
    user: String,
    peer: String,
    cursor: Option<String>,
    /// The `ok` of `m0`, `m1` and so on.
    accepted: Vec<Value>,
    seen: Vec<Value>,
}

impl Member {
    fn resume(&self, server: &Deployment) -> Socket {
        let fields = self.cursor.as_ref().map_or(json!({}), |cursor| json!({"cursor": cursor}));
        server.login_with(&self.user, fields)
    }

    fn talk_until_cut_off(&mut self, mut socket: Socket, progress: &AtomicUsize) {
        let mut in_flight = VecDeque::new();
        loop {
            while in_flight.len() < IN_FLIGHT {
                let number = self.accepted.len() + in_flight.len();
                let mut send =
                    json!({"to": self.peer, "key": format!("m{number}"), "body": number});
                if number > 0 {
                    send["after_key"] = json!(format!("m{}", number - 1));
                }
                in_flight.push_back(socket.request("message.send", send));
            }
            match socket.wait_or_end("an answer", |socket| socket.answers.pop_front()) {
                Some(answer) if answer["type"] == "ok" => {
                    assert_eq!(answer["ref"].as_u64(), in_flight.pop_front());
                    self.accepted.push(answer);
                    progress.fetch_add(1, Ordering::Relaxed);
                }
                Some(refusal) => break assert_error(&refusal, "unavailable", None),
                None => break,
            }
        }
        socket.close_code();
        self.keep(socket);
    }

    fn keep(&mut self, socket: Socket) {
        self.cursor = Some(socket.cursor());
        self.seen.extend(socket.events);
    }

    fn check(&mut self, server: &Deployment, inbox: &[Value]) {
        let mut own = inbox.to_vec();
        own.retain(|event| event["from"] == self.user && event["body"].is_number());
        assert_eq!(keys(&own), numbered(0..own.len()), "lost, repeated or out of order");
        assert!((self.accepted.len()..=self.accepted.len() + IN_FLIGHT).contains(&own.len()));
        for (answer, event) in self.accepted.iter().zip(&own) {
            for field in ["id", "conversation", "seq", "at"] {
                assert_eq!(answer[field], event[field], "{answer} was stored as {event}");
            }
        }

        let mut resumed = self.resume(server);
        self.seen.extend(resumed.exactly(inbox.len() - self.seen.len()));
        assert!(self.seen == inbox, "the connections of {} do not add up", self.user);
        self.keep(resumed);
    }
}

/// Runs before any retry, which would mend what the crash had left half done.
fn check_pair(server: &Deployment, pair: &mut [Member], round: usize) {
    let mut first = server.login(&pair[0].user);
    let count = first.say(&pair[0].peer, &format!("end of round {round}"))["seq"].as_u64().unwrap();
    let inbox = first.exactly(count as usize);
    assert!(server.login(&pair[1].user).exactly(inbox.len()) == inbox, "the inboxes differ");
    assert!(inbox.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    assert!(first.history(&pair[0].peer).iter().map(id).eq(inbox.iter().map(id)));
    pair.iter_mut().for_each(|member| member.check(server, &inbox));
}

fn talk_through(seed: u64, rounds: usize, end: fn(&mut Deployment)) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut server = Deployment::unlimited("--drain-time 100ms");
    let member = |number: usize| Member {
        user: format!("user{number}"),
        peer: format!("user{}", number ^ 1),
        ..Member::default()
    };
    let mut members: Vec<_> = (0..6).map(member).collect();

    for round in 0..rounds {
        let (progress, moment) = (AtomicUsize::new(0), random.random_range(1..600));
        let sockets: Vec<_> = members.iter().map(|member| member.resume(&server)).collect();
        server = thread::scope(|scope| {
            // Owned here, so that a failure kills the servers and the talkers end too.
            let mut server = server;
            for (member, socket) in members.iter_mut().zip(sockets) {
                scope.spawn(|| member.talk_until_cut_off(socket, &progress));
            }
            eventually("enough is accepted", || progress.load(Ordering::Relaxed) >= moment);
            end(&mut server);
            server
        });
        server.start_again();
        members.chunks_mut(2).for_each(|pair| check_pair(&server, pair, round));
    }
}

#[test]
fn after_kill_9_all_that_was_accepted_is_there_for_both_members_once_and_in_order() {
    talk_through(7, 5, Deployment::kill);
}

#[test]
fn after_a_graceful_stop_all_that_was_accepted_is_there_too() {
    talk_through(11, 2, Deployment::stop);
}

#[test]
fn a_clock_that_steps_back_across_a_restart_repeats_no_id_and_hides_nothing() {
    let mut server = Deployment::start();
    let mut bob = server.login("bob");
    let mut sent = server.login("alice").say_all("bob", &numbered(0..5));
    bob.exactly(5);

    server.setup = server.setup.clone().flags("--clock-offset-ms=-5000");
    for round in 1..=2 {
        server.kill_and_restart();
        let missed = numbered(round * 5..round * 5 + 5);
        sent.extend(server.login("alice").say_all("bob", &missed));
        bob = server.login_with("bob", json!({"cursor": bob.cursor()}));
        assert_eq!(keys(&bob.exactly(5)), missed);
    }
    assert!(sent.is_sorted_by(|earlier, later| id(earlier) < id(later)));
}
