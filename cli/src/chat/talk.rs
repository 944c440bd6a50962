//! The chat's loop: lines in, notices out, and a tidy end.

use std::{collections::VecDeque, io, time::Duration};

use anyhow::{Context, ensure};
use serde_json::json;
use tidings_client::{Client, Error, Event, Sending, Update, Updates};
use tidings_protocol::{Presence, answer::Sent, limits::BODY_BYTES};
use tokio::{
    select,
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use super::{ChatArgs, escape, input, login, notice::Notice};

/// Input waits in its pipe while this many lines are unsettled.
const UNSETTLED_LINES: usize = 1000;
/// How long an interrupted chat tries to acknowledge.
const HASTY_CLOSE: Duration = Duration::from_secs(5);

pub struct Talk {
    args: ChatArgs,
    client: Client,
    unsettled: VecDeque<(u64, Sending)>,
    failed_lines: usize,
    connected: bool,
    synced: bool,
    peer: Option<Presence>,
}

impl Talk {
    pub fn new(args: ChatArgs, client: Client) -> Self {
        let unsettled = VecDeque::new();
        Self {
            args,
            client,
            unsettled,
            failed_lines: 0,
            connected: false,
            synced: false,
            peer: None,
        }
    }

    pub async fn run(mut self, mut updates: Updates) -> anyhow::Result<()> {
        let mut signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        let mut interrupt = async || {
            let [interrupt, terminate] = &mut signals;
            select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
        };
        // The first update is the welcome, which must be checked before anything is sent.
        self.show(updates.next().await.unwrap_or(Update::Closed(Error::Closed)))?;
        let interrupted = select! {
            ended = self.converse(&mut updates) => ended.map(|()| false)?,
            () = interrupt() => true,
        };

        while let Some(update) = updates.next_in_frame() {
            self.show(update)?;
        }
        let acknowledged = select! {
            closed = updates.close() => closed,
            () = sleep(HASTY_CLOSE), if interrupted => Err(Error::TimedOut),
            () = interrupt() => Err(Error::Closed),
        };
        if acknowledged.is_ok() {
            // The client has ended, so these have all settled.
            while let Some((line, sending)) = self.unsettled.pop_front() {
                self.settle(line, sending.await)?;
            }
        }
        let missing = self.failed_lines + self.unsettled.len();
        ensure!(missing == 0, "{missing} of your lines did not get the server's confirmation");
        acknowledged
            .map_err(login::failure)
            .context("cannot acknowledge, so the last messages may be shown again next time")
    }

    /// Ends when the input has, every line is settled, and the backlog is printed.
    async fn converse(&mut self, updates: &mut Updates) -> anyhow::Result<()> {
        let (mut lines, mut reading) = (input::lines(), true);
        while reading || !self.synced || !self.unsettled.is_empty() {
            let has_room = self.unsettled.len() < UNSETTLED_LINES;
            select! {
                update = updates.next() => self.show(update.unwrap_or(Update::Closed(Error::Closed)))?,
                (line, outcome) = oldest(&mut self.unsettled) => self.settle(line, outcome)?,
                line = lines.recv(), if reading && has_room => match line {
                    Some(line) => self.send(line.context("cannot read the input")?)?,
                    None => reading = false,
                },
            }
        }
        Ok(())
    }

    fn send(&mut self, line: input::Line) -> io::Result<()> {
        let body = line.text.map(|text| json!({"text": text}));
        let Some(body) = body.filter(|body| body.to_string().len() <= BODY_BYTES) else {
            let cause = format!("it is too long; a message takes at most {BODY_BYTES} bytes");
            return self.settle(line.number, Err(Error::Invalid(cause)));
        };
        self.unsettled.push_back((line.number, self.client.send(&self.args.to, &body)));
        Ok(())
    }

    fn settle(&mut self, line: u64, outcome: Result<Sent, Error>) -> io::Result<()> {
        self.failed_lines += usize::from(outcome.is_err());
        let notice = match outcome {
            Ok(sent) => Notice::Sent { line, sent },
            Err(error @ (Error::Refused(_) | Error::Invalid(_))) => {
                Notice::Error { line: Some(line), message: error.to_string() }
            }
            // The client has ended, which is reported once rather than for each line.
            Err(_) => return Ok(()),
        };
        notice.print(self.args.json)
    }

    fn show(&mut self, update: Update) -> anyhow::Result<()> {
        let ChatArgs { user, to, json, .. } = &self.args;
        let notice = match update {
            Update::Connected(welcome) => {
                if welcome.user != *user {
                    let (owner, user) = (escape::name(&welcome.user), escape::name(user));
                    return Err(login::misuse(format!("the token is for {owner}, not {user}")));
                }
                self.connected = true;
                Notice::Connected { user: welcome.user }
            }
            Update::Disconnected { cause, .. } if self.connected => {
                self.connected = false;
                Notice::Disconnected { cause: cause.to_string() }
            }
            Update::Event(Event::Message(message))
                if message.from != *user || message.to.as_ref() == Some(user) =>
            {
                Notice::Message(message)
            }
            Update::Presence(peer) if peer.user == *to && self.peer.as_ref() != Some(&peer) => {
                Notice::Presence(self.peer.insert(peer).clone())
            }
            Update::Throttled { retry_after, .. } => {
                Notice::Throttled { retry_after_ms: retry_after.as_millis() as u64 }
            }
            Update::Reset { reason } => Notice::Reset { reason },
            Update::Problem(problem) => Notice::Error { line: None, message: problem.to_string() },
            Update::Closed(cause) => return Err(login::failure(cause)),
            other => {
                self.synced |= matches!(other, Update::Synced);
                return Ok(());
            }
        };
        notice.print(*json).context("cannot print")
    }
}

/// Takes the oldest line once it has settled. Safe to cancel.
async fn oldest(unsettled: &mut VecDeque<(u64, Sending)>) -> (u64, Result<Sent, Error>) {
    let Some((line, sending)) = unsettled.front_mut() else { return std::future::pending().await };
    let settled = (*line, sending.await);
    unsettled.pop_front();
    settled
}
