//! Compares what arrives with what was sent. No I/O: times are arguments, counted from the start.

#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, VecDeque},
    fmt, mem,
    time::Duration,
};

use tidings_protocol::EventId;

use crate::{payload::Bodies, wire::User};

/// Where the server put a message. Its `ok` and both of its deliveries must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub id: EventId,
    pub seq: u64,
}

#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    pub number: u64,
    pub from: User,
    pub to: User,
    pub place: Place,
    pub body: &'a str,
}

/// What went wrong, and with which message.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault(pub u64, pub Problem);

#[derive(Debug, PartialEq, Eq)]
pub enum Problem {
    NeverSent,
    Repeated,
    WrongUser,
    WrongBody,
    OutOfSequence { expected: u64, received: u64 },
    Overtaken { by: u64 },
    Moved,
    Missing(Step),
}

/// The three things that must happen to every message, once each and in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Delivered,
    Echoed,
    Accepted,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {} ", self.0)?;
        f.write_str(match self.1 {
            Problem::NeverSent => "was never sent",
            Problem::Repeated => "was delivered or answered twice",
            Problem::WrongUser => "reached or named the wrong user",
            Problem::WrongBody => "arrived with another body",
            Problem::Moved => "was seen with two different ids or seqs",
            Problem::Missing(Step::Delivered) => "did not reach its recipient in time",
            Problem::Missing(Step::Echoed) => "did not come back to its sender in time",
            Problem::Missing(Step::Accepted) => "got no `ok` in time",
            Problem::Overtaken { by } => return write!(f, "arrived after the later message {by}"),
            Problem::OutOfSequence { expected, received } => {
                return write!(f, "has seq {received} where {expected} was next");
            }
        })
    }
}

impl std::error::Error for Fault {}

struct Sent {
    from: User,
    to: User,
    due: Duration,
    place: Option<Place>,
    /// By [`Step`].
    done: [bool; 3],
}

impl Sent {
    fn take_step(&mut self, step: Step, place: Place) -> Result<(), Problem> {
        if mem::replace(&mut self.done[step as usize], true) {
            return Err(Problem::Repeated);
        }
        if *self.place.get_or_insert(place) != place {
            return Err(Problem::Moved);
        }
        Ok(())
    }

    fn missing(&self) -> Option<Step> {
        let steps = [Step::Delivered, Step::Echoed, Step::Accepted];
        steps.into_iter().find(|&step| !self.done[step as usize])
    }
}

/// How far one user has read one conversation.
#[derive(Default)]
struct Reading {
    seq: u64,
    latest_from_peer: u64,
}

pub struct Checker {
    pub bodies: Bodies,
    /// From the oldest unfinished message on, so memory follows the backlog, not the run's length.
    open: VecDeque<Sent>,
    first_open: u64,
    /// By reader, then peer. One large map would stall the load whenever it grew.
    readings: Vec<HashMap<User, Reading>>,
}

impl Checker {
    pub fn new(users: u32, bodies: Bodies) -> Self {
        let readings = (0..users).map(|_| HashMap::new()).collect();
        Self { bodies, open: VecDeque::new(), first_open: 0, readings }
    }

    pub fn sent(&self) -> u64 {
        self.first_open + self.open.len() as u64
    }

    pub fn is_settled(&self) -> bool {
        self.open.is_empty()
    }

    /// Gives the next message its number.
    pub fn send(&mut self, from: User, to: User, due: Duration) -> u64 {
        self.open.push_back(Sent { from, to, due, place: None, done: [false; 3] });
        self.sent() - 1
    }

    /// `reader` got an `ok`.
    pub fn accept(&mut self, reader: User, number: u64, place: Place) -> Result<(), Fault> {
        let outcome = self.find(number).and_then(|sent| {
            if reader != sent.from {
                return Err(Problem::WrongUser);
            }
            sent.take_step(Step::Accepted, place)
        });
        self.forget_finished();
        outcome.map_err(|problem| Fault(number, problem))
    }

    /// `reader` got a message. Returns when it was due to be sent, unless it is their own.
    pub fn deliver(&mut self, reader: User, delivery: Delivery) -> Result<Option<Duration>, Fault> {
        let outcome = self.check_delivery(reader, delivery);
        self.forget_finished();
        outcome.map_err(|problem| Fault(delivery.number, problem))
    }

    /// Fails if a message that was due before `cutoff` is unfinished. This finds the losses that
    /// no later message shows as a gap.
    pub fn expect_finished(&self, cutoff: Duration) -> Result<(), Fault> {
        let late = self.open.front().filter(|oldest| oldest.due < cutoff).and_then(Sent::missing);
        late.map_or(Ok(()), |step| Err(Fault(self.first_open, Problem::Missing(step))))
    }

    fn check_delivery(
        &mut self,
        reader: User,
        Delivery { number, from, to, place, body }: Delivery,
    ) -> Result<Option<Duration>, Problem> {
        let sent = self.find(number)?;
        if (from, to) != (sent.from, sent.to) || (reader != from && reader != to) {
            return Err(Problem::WrongUser);
        }
        let (step, peer) = if reader == to { (Step::Delivered, from) } else { (Step::Echoed, to) };
        sent.take_step(step, place)?;
        let due = sent.due;
        if !self.bodies.matches(number, body) {
            return Err(Problem::WrongBody);
        }

        let reading = self.readings[reader.0 as usize].entry(peer).or_default();
        reading.seq += 1;
        if place.seq != reading.seq {
            return Err(Problem::OutOfSequence { expected: reading.seq, received: place.seq });
        }
        if step == Step::Echoed {
            return Ok(None);
        }
        match mem::replace(&mut reading.latest_from_peer, number) {
            by if by > number => Err(Problem::Overtaken { by }),
            _ => Ok(Some(due)),
        }
    }

    fn find(&mut self, number: u64) -> Result<&mut Sent, Problem> {
        let index = number.checked_sub(self.first_open).ok_or(Problem::Repeated)?;
        self.open.get_mut(index as usize).ok_or(Problem::NeverSent)
    }

    fn forget_finished(&mut self) {
        while self.open.pop_front_if(|oldest| oldest.missing().is_none()).is_some() {
            self.first_open += 1;
        }
    }
}
