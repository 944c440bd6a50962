//! Compares what arrives with what was sent. No I/O: times are arguments, counted from the start.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasherDefault, Hasher},
    ops::Range,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{payload, wire::User};

struct Sent {
    from: User,
    recipients: Range<u32>,
    echoes: bool,
    /// The sender's message before this one to the same recipients.
    previous: Option<u64>,
    due: Duration,
    /// How many of its deliveries and its answer have not arrived.
    missing: u32,
}

impl Sent {
    fn stream(&self) -> u64 {
        u64::from(self.from.0) << 32 | u64::from(self.recipients.start)
    }
}

/// The effect of one delivery or answer.
#[derive(Debug, Default, PartialEq)]
pub struct Progress {
    /// When the message was due to be sent, if this was a delivery to someone other than its
    /// sender.
    pub delivered: Option<Duration>,
    /// The sender, if this completed the message.
    pub finished: Option<User>,
}

/// The last message of each stream.
type Streams = HashMap<u64, u64, BuildHasherDefault<FastHasher>>;

#[derive(Default)]
struct UserState {
    written: Streams,
    read: Streams,
    unanswered: VecDeque<u64>,
}

pub struct Checker {
    /// The messages from the oldest unfinished one on, so memory grows with the backlog and not
    /// with the run's length.
    open: VecDeque<Sent>,
    first_open: u64,
    users: Vec<UserState>,
}

impl Checker {
    pub fn new(users: u32) -> Self {
        Self {
            open: VecDeque::new(),
            first_open: 0,
            users: (0..users).map(|_| UserState::default()).collect(),
        }
    }

    pub fn sent(&self) -> u64 {
        self.first_open + self.open.len() as u64
    }

    pub fn is_drained(&self) -> bool {
        self.open.is_empty()
    }

    /// Records a send, and returns its number. The sender gets a copy only if `echoes` is set.
    pub fn send(&mut self, from: User, recipients: Range<u32>, echoes: bool, due: Duration) -> u64 {
        let missing = recipients.len() as u32 - u32::from(recipients.contains(&from.0))
            + u32::from(echoes)
            + 1;
        let (number, mut sent) =
            (self.sent(), Sent { from, recipients, echoes, previous: None, due, missing });
        let sender = &mut self.users[from.0 as usize];
        sent.previous = sender.written.insert(sent.stream(), number);
        sender.unanswered.push_back(number);
        self.open.push_back(sent);
        number
    }

    /// The sender's oldest unanswered message was accepted.
    pub fn accept(&mut self, sender: User) -> Result<Progress> {
        let number = self.users[sender.0 as usize]
            .unanswered
            .pop_front()
            .context("an answer came to no send")?;
        Ok(Progress { delivered: None, finished: self.count(number) })
    }

    pub fn deliver(&mut self, reader: User, number: u64) -> Result<Progress> {
        let index = number
            .checked_sub(self.first_open)
            .with_context(|| format!("message {number} came once too often"))?;
        let sent = self
            .open
            .get(index as usize)
            .with_context(|| format!("message {number} was never sent"))?;
        let is_own = reader == sent.from;
        ensure!(
            if is_own { sent.echoes } else { sent.recipients.contains(&reader.0) },
            "message {number} reached the wrong user"
        );
        let last = self.users[reader.0 as usize].read.insert(sent.stream(), number);
        ensure!(
            last == sent.previous,
            "message {number} came after {last:?}, not after {:?}",
            sent.previous
        );
        Ok(Progress { delivered: (!is_own).then_some(sent.due), finished: self.count(number) })
    }

    /// Fails if a message that was due before `cutoff` is unfinished. This finds the losses that
    /// no later message shows as a gap.
    pub fn expect_finished(&self, cutoff: Duration) -> Result<()> {
        match self.open.front() {
            Some(oldest) if oldest.due < cutoff => {
                bail!(
                    "message {} still lacks {} deliveries or answers",
                    self.first_open,
                    oldest.missing
                )
            }
            _ => Ok(()),
        }
    }

    fn count(&mut self, number: u64) -> Option<User> {
        let sent = self.open.get_mut(number.checked_sub(self.first_open)? as usize)?;
        sent.missing -= 1;
        let finished = (sent.missing == 0).then_some(sent.from);
        while self.open.pop_front_if(|oldest| oldest.missing == 0).is_some() {
            self.first_open += 1;
        }
        finished
    }
}

/// A cheap hasher. The default one would be a large part of what a delivery costs.
#[derive(Default)]
struct FastHasher(u64);

impl Hasher for FastHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u64((*byte).into()));
    }

    fn write_u64(&mut self, number: u64) {
        self.0 = payload::key(self.0 ^ number ^ number >> 29);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUE: Duration = Duration::from_secs(1);

    /// User 0 sends two messages to a room of three. Then these reach these readers.
    fn after(echoes: bool, arrivals: &[(u32, u64)]) -> Result<Checker> {
        let mut checker = Checker::new(4);
        (0..2).for_each(|_| _ = checker.send(User(0), 0..3, echoes, DUE));
        arrivals
            .iter()
            .try_for_each(|(reader, number)| checker.deliver(User(*reader), *number).map(drop))?;
        Ok(checker)
    }

    #[test]
    fn a_message_is_finished_by_its_answer_and_all_its_deliveries() {
        let mut checker = after(true, &[(1, 0), (1, 1), (0, 0), (2, 0)]).unwrap();
        assert_eq!(checker.accept(User(0)).unwrap().finished, Some(User(0)));
        assert_eq!(checker.accept(User(0)).unwrap(), Progress::default());
        assert_eq!(checker.deliver(User(0), 1).unwrap(), Progress::default());
        assert!(checker.expect_finished(DUE).is_ok() && checker.expect_finished(DUE * 2).is_err());
        assert_eq!(
            checker.deliver(User(2), 1).unwrap(),
            Progress { delivered: Some(DUE), finished: Some(User(0)) }
        );
        assert!(
            checker.is_drained()
                && checker.accept(User(0)).is_err()
                && checker.deliver(User(2), 1).is_err()
        );
    }

    #[test]
    fn a_gap_a_repeat_a_stray_or_an_invention_is_a_fault() {
        for (arrivals, fault) in [
            (&[(1, 1)][..], "came after None"),
            (&[(1, 0), (1, 0)], "came after Some(0)"),
            (&[(3, 0)], "wrong user"),
            (&[(0, 0)], "wrong user"),
            (&[(1, 2)], "never sent"),
        ] {
            assert!(
                after(false, arrivals).is_err_and(|error| error.to_string().contains(fault)),
                "{fault}"
            );
        }
    }
}
