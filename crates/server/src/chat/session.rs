//! The chat's loop: lines in, notices out, and a tidy end.

use std::{collections::VecDeque, io, time::Duration};

use anyhow::{Context, ensure};
use serde_json::json;
use tidings_client::{Client, Error, Event, Sending, Update, Updates};
use tidings_protocol::{Conversation, Presence, UserId, answer::Sent, limits::BODY_BYTES};
use tokio::{
    select,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use super::{
    ChatArgs, escape, input,
    labels::{Labels, labelled},
    login,
    notice::Notice,
    open::{self, Opened},
    place::{Address, Place},
};

/// Input waits in its pipe while this many lines are unsettled.
const UNSETTLED_LINES: usize = 1000;
/// How long an interrupted chat tries to acknowledge.
const HASTY_CLOSE: Duration = Duration::from_secs(5);
/// How long the end waits for the last read mark.
const LAST_MARK: Duration = Duration::from_secs(15);

pub struct Talk {
    args: ChatArgs,
    client: Client,
    /// `None` until it is open.
    place: Option<Place>,
    labels: Labels,
    /// Taken, and waiting for its label. It is printed even if the chat is interrupted meanwhile.
    held: Option<Update>,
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
            place: None,
            labels: Labels::default(),
            held: None,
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

        while let Some(update) = self.held.take().or_else(|| updates.next_in_frame()) {
            self.show(update)?;
        }
        let close = async {
            if let Some(place) = self.place.take() {
                let _ = timeout(LAST_MARK, place.leave()).await;
            }
            updates.close().await
        };
        let acknowledged = select! {
            closed = close => closed,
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
        let address = self.open().await?;
        self.place = Some(Place::new(self.client.clone(), address));
        let (mut lines, mut reading) = (input::lines(), true);
        while reading || !self.synced || !self.unsettled.is_empty() {
            let has_room = self.unsettled.len() < UNSETTLED_LINES;
            select! {
                update = updates.next() => {
                    self.held = Some(update.unwrap_or(Update::Closed(Error::Closed)));
                    self.show_frame(updates).await?;
                }
                (line, outcome) = oldest(&mut self.unsettled) => self.settle(line, outcome)?,
                line = lines.recv(), if reading && has_room => match line {
                    Some(line) => self.send(line.context("cannot read the input")?)?,
                    None => reading = false,
                },
            }
        }
        Ok(())
    }

    async fn open(&mut self) -> anyhow::Result<Address> {
        let Opened { conversation: found, created } = match &self.args {
            ChatArgs { group: Some(name), with, .. } => {
                open::group(&self.client, name, with).await.context("cannot open the group")?
            }
            ChatArgs { channel: Some(name), .. } => {
                open::channel(&self.client, name).await.context("cannot open the channel")?
            }
            ChatArgs { to, .. } => return to.clone().map(Address::Peer).context("give --to"),
        };
        self.labels.add(&found);
        let Conversation { conversation, kind, title, .. } = found;
        let label = self.labels.of(conversation);
        Notice::Opened { conversation, kind, title, created, label }.print(self.args.json)?;
        Ok(Address::Conversation(conversation))
    }

    /// Shows the held update and the rest of its frame.
    async fn show_frame(&mut self, updates: &mut Updates) -> anyhow::Result<()> {
        loop {
            if let Some(Update::Event(event)) = self.held.as_ref().filter(|_| !self.args.json) {
                self.labels.look_up(&self.client, &self.args.user, event).await;
            }
            let Some(update) = self.held.take() else { return Ok(()) };
            self.show(update)?;
            self.held = updates.next_in_frame();
        }
    }

    fn send(&mut self, line: input::Line) -> io::Result<()> {
        let body = line.text.map(|text| json!({"text": text}));
        let Some(body) = body.filter(|body| body.to_string().len() <= BODY_BYTES) else {
            let cause = format!("it is too long; a message takes at most {BODY_BYTES} bytes");
            return self.settle(line.number, Err(Error::Invalid(cause)));
        };
        self.unsettled.extend(self.place.as_ref().map(|place| (line.number, place.send(&body))));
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
                self.labels.forget_failures();
                Notice::Connected { user: welcome.user }
            }
            Update::Disconnected { cause, .. } if self.connected => {
                self.connected = false;
                Notice::Disconnected { cause: cause.to_string() }
            }
            Update::Event(event) if is_shown(&event, user) => {
                Notice::Event { label: self.labels.of_event(&event), event }
            }
            Update::Presence(peer)
                if Some(&peer.user) == to.as_ref() && self.peer.as_ref() != Some(&peer) =>
            {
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
        notice.print(*json).context("cannot print")?;
        if let (Notice::Event { event: Event::Message(message), .. }, Some(place)) =
            (&notice, &self.place)
        {
            place.shown(message);
        }
        Ok(())
    }
}

/// The user's own messages are on the screen already, as input.
fn is_shown(event: &Event, user: &UserId) -> bool {
    match event {
        Event::Message(message) => {
            message.from.as_ref() != Some(user) || message.to.as_ref() == Some(user)
        }
        other => labelled(other).is_some(),
    }
}

/// Takes the oldest line once it has settled. Safe to cancel.
async fn oldest(unsettled: &mut VecDeque<(u64, Sending)>) -> (u64, Result<Sent, Error>) {
    let Some((line, sending)) = unsettled.front_mut() else { return std::future::pending().await };
    let settled = (*line, sending.await);
    unsettled.pop_front();
    settled
}
