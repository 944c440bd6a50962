//! The chat's main loop: it sends the input lines, prints updates, and acknowledges before it exits.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::Context;

use tidings_client::{Client, Error, Event, Update, Updates};
use tidings_protocol::{Conversation, Presence, UserId};
use tokio::{
    select,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use super::{
    args::ChatArgs,
    conversation::{CurrentConversation, Destination},
    escape, input,
    labels::{Labels, conversation_to_label},
    login,
    open::{self, OpenedConversation},
    output::Output,
    pending::PendingLines,
};

/// How long an interrupted chat tries to acknowledge.
const INTERRUPTED_CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the chat waits at exit for its last read receipt.
const LAST_RECEIPT_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Session {
    args: ChatArgs,
    client: Client,
    /// `None` until the conversation is open.
    current: Option<CurrentConversation>,
    labels: Labels,
    /// An update that waits for its conversation's label. It is kept here so that it is printed even
    /// if the chat is interrupted meanwhile.
    held: Option<Update>,
    lines: PendingLines,
    connected: bool,
    synced: bool,
    peer: Option<Presence>,
}

impl Session {
    pub fn new(args: ChatArgs, client: Client) -> Self {
        Self {
            args,
            client,
            current: None,
            labels: Labels::default(),
            held: None,
            lines: PendingLines::default(),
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
            ended = self.exchange_messages(&mut updates) => ended.map(|()| false)?,
            () = interrupt() => true,
        };

        while let Some(update) = self.held.take().or_else(|| updates.next_in_frame()) {
            self.show(update)?;
        }
        let close = async {
            if let Some(current) = self.current.take() {
                let _ = timeout(LAST_RECEIPT_TIMEOUT, current.close()).await;
            }
            updates.close().await
        };
        let acknowledged = select! {
            closed = close => closed,
            () = sleep(INTERRUPTED_CLOSE_TIMEOUT), if interrupted => Err(Error::TimedOut),
            () = interrupt() => Err(Error::Closed),
        };
        if acknowledged.is_ok() {
            // The client has ended, so each of these has its result.
            while !self.lines.is_empty() {
                let outputs = self.lines.next_done().await;
                self.print_all(outputs)?;
            }
        }
        self.lines.check_all_succeeded()?;
        acknowledged
            .map_err(login::client_error)
            .context("cannot acknowledge, so the last messages may be shown again next time")
    }

    /// Returns when the input has ended, every line is answered, and the backlog is printed.
    async fn exchange_messages(&mut self, updates: &mut Updates) -> anyhow::Result<()> {
        let destination = self.open().await?;
        self.current = Some(CurrentConversation::new(self.client.clone(), destination));
        let (mut lines, mut reading) = (input::lines(), true);
        while reading || !self.synced || !self.lines.is_empty() {
            let has_room = self.lines.has_room();
            select! {
                update = updates.next() => {
                    self.held = Some(update.unwrap_or(Update::Closed(Error::Closed)));
                    self.show_frame(updates).await?;
                }
                outputs = self.lines.next_done() => self.print_all(outputs)?,
                line = lines.recv(), if reading && has_room => match line {
                    Some(line) => self.start_line(line.context("cannot read the input")?)?,
                    None => reading = false,
                },
            }
        }
        Ok(())
    }

    async fn open(&mut self) -> anyhow::Result<Destination> {
        let OpenedConversation { conversation: found, created } = match &self.args {
            ChatArgs { group: Some(name), with, .. } => {
                open::group(&self.client, name, with).await.context("cannot open the group")?
            }
            ChatArgs { channel: Some(name), .. } => {
                open::channel(&self.client, name).await.context("cannot open the channel")?
            }
            ChatArgs { to, .. } => return to.clone().map(Destination::Peer).context("give --to"),
        };
        self.labels.add(&found);
        let Conversation { conversation, kind, title, .. } = found;
        let label = self.labels.of(conversation);
        Output::Opened { conversation, kind, title, created, label }.print(self.args.json)?;
        Ok(Destination::Conversation(conversation))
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

    fn start_line(&mut self, line: input::Line) -> io::Result<()> {
        let Some(current) = &self.current else { return Ok(()) };
        let obeys_commands = self.args.commands || io::stdin().is_terminal();
        if let Some(begun) = self.lines.start(&self.client, current, line, obeys_commands) {
            begun.print(self.args.json)?;
        }
        Ok(())
    }

    fn print_all(&self, outputs: Vec<Output>) -> io::Result<()> {
        outputs.iter().try_for_each(|output| output.print(self.args.json))
    }

    fn show(&mut self, update: Update) -> anyhow::Result<()> {
        let ChatArgs { user, to, json, .. } = &self.args;
        let output = match update {
            Update::Connected(welcome) => {
                if welcome.user != *user {
                    let (owner, user) = (escape::name(&welcome.user), escape::name(user));
                    return Err(login::usage_error(format!(
                        "the token is for {owner}, not {user}"
                    )));
                }
                self.connected = true;
                self.labels.forget_failures();
                Output::Connected { user: welcome.user }
            }
            Update::Disconnected { cause, .. } if self.connected => {
                self.connected = false;
                Output::Disconnected { cause: cause.to_string() }
            }
            Update::Event(event) if is_shown(&event, user) => {
                let can_save = match (&event, &self.current) {
                    (Event::Message(message), Some(current)) => current.has(message),
                    _ => false,
                };
                Output::Event { label: self.labels.of_event(&event), event: event.into(), can_save }
            }
            Update::Presence(peer)
                if Some(&peer.user) == to.as_ref() && self.peer.as_ref() != Some(&peer) =>
            {
                Output::Presence(self.peer.insert(peer).clone())
            }
            Update::Throttled { retry_after, .. } => {
                Output::Throttled { retry_after_ms: retry_after.as_millis() as u64 }
            }
            Update::Reset { reason } => Output::Reset { reason },
            Update::Problem(problem) => Output::Error { line: None, message: problem.to_string() },
            Update::Closed(cause) => return Err(login::client_error(cause)),
            other => {
                self.synced |= matches!(other, Update::Synced);
                return Ok(());
            }
        };
        output.print(*json).context("cannot print")?;
        if let (Output::Event { event, .. }, Some(current)) = (&output, &self.current)
            && let Event::Message(message) = &**event
        {
            current.mark_read(message);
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
        other => conversation_to_label(other).is_some(),
    }
}
