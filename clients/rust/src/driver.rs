//! The background task: connects, runs the session on the socket, waits, and connects again.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tidings_protocol::{UserId, answer::Welcome, request::TokenRefresh};
use tokio::{
    select,
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    Client, Config, Error, TokenSource, Update, Updates,
    mailbox::{Command, Mailbox},
    session::Session,
    socket::{Activity, Socket},
    token::refresh_delay,
    update_queue::UpdateQueue,
};

pub fn spawn(config: Config) -> (Client, Updates) {
    let (mailbox, commands) = Mailbox::new(&config);
    let (queue, pages, progress) = UpdateQueue::new(config.max_unread_bytes);
    let client = Client::new(mailbox.clone());
    let updates = Updates::new(client.clone(), pages, progress, config.timeout);
    let session = Session::new(&config, queue, mailbox.clone());
    tokio::spawn(Driver { config, mailbox, commands, session, token: None, user: None }.run());
    (client, updates)
}

struct Driver {
    config: Config,
    mailbox: Arc<Mailbox>,
    commands: mpsc::UnboundedReceiver<Command>,
    session: Session,
    /// Kept across reconnects, so that an outage does not become load on the app's own backend.
    token: Option<String>,
    user: Option<UserId>,
}

impl Driver {
    async fn run(mut self) {
        let cause = loop {
            let (cause, lasted) = self.connection().await;
            if !cause.is_retryable() || (cause.is_token_expiry() && self.config.tokens.is_fixed()) {
                break cause;
            }
            if cause.is_token_expiry() {
                self.token = None;
            }
            self.session.disconnected();
            let retry_in = self.config.backoff.after_loss(&cause, lasted, rand::random());
            let mailbox = self.mailbox.clone();
            let reconnect = mailbox.reconnect.notified();
            self.session.updates.notify(Update::Disconnected { cause, retry_in });
            if let Err(cause) = self.offline(timeout(retry_in, reconnect)).await {
                break cause;
            }
        };
        let _ = self.mailbox.end.set(cause.clone());
        self.session.end(cause);
        // Dropping the receiver could strand a command that is being posted just now.
        self.commands.close();
        while self.commands.recv().await.is_some() {}
    }

    /// Runs one connection, and returns why it ended and how long it was up.
    async fn connection(&mut self) -> (Error, Duration) {
        let (mut socket, welcome) = match self.connect().await {
            Ok(connected) => connected,
            Err(cause) => return (cause, Duration::ZERO),
        };
        let since = Instant::now();
        let Err(cause) = self.online(&mut socket, welcome).await;
        if matches!(cause, Error::Closed | Error::FellBehind) {
            self.session.ack().into_iter().for_each(|ack| socket.write(ack));
            socket.close().await;
        }
        (cause, since.elapsed())
    }

    async fn connect(&mut self) -> Result<(Socket, Welcome), Error> {
        let Config { url, tokens, tls, timeout: connect_timeout, .. } = self.config.clone();
        let token = match self.token.take() {
            Some(token) => token,
            None => self.offline(tokens.fetch()).await??,
        };
        let hello = self.session.hello(self.token.insert(token).clone());
        let opened =
            self.offline(timeout(connect_timeout, Socket::open(&url, tls, &hello))).await?;
        let (socket, welcome) = opened.map_err(|_| Error::TimedOut)??;
        // The cursor and the queued sends belong to the first user.
        if *self.user.get_or_insert_with(|| welcome.user.clone()) != welcome.user {
            return Err(Error::Invalid("the new token is for another user".into()));
        }
        self.mailbox.shown().set_user(welcome.user.clone());
        Ok((socket, welcome))
    }

    /// Awaits `work` while taking the app's calls and timing them out.
    async fn offline<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Error> {
        let mut work = pin!(work);
        loop {
            select! {
                done = &mut work => return Ok(done),
                command = self.commands.recv() => self.session.handle_command(command, Instant::now())?,
                () = until(self.session.calls.deadline()) => self.session.calls.expire(Instant::now()),
            }
        }
    }

    async fn online(
        &mut self,
        socket: &mut Socket,
        welcome: Welcome,
    ) -> Result<std::convert::Infallible, Error> {
        let (tokens, mailbox) = (self.config.tokens.clone(), self.mailbox.clone());
        let mut expires_at = now_ms().saturating_add(welcome.expires_in_ms);
        let mut refreshing = pin!(refresh(&tokens, &mailbox, expires_at));
        let max_silence = heartbeat_timeout(welcome.heartbeat_ms);
        let mut received_at = Instant::now();
        let session = &mut self.session;
        session.updates.notify(Update::Connected(welcome));
        loop {
            let now = Instant::now();
            session.calls.expire(now);
            if session.updates.needs_replay() && session.calls.in_flight().next().is_none() {
                return Err(Error::FellBehind);
            }
            if socket.is_flushed() {
                std::iter::from_fn(|| session.next_frame(now))
                    .for_each(|frame| socket.write(frame));
            }
            let paused_until = session.updates.paused_until(now);
            if paused_until.is_some() {
                received_at = now;
            } else if now >= received_at + max_silence {
                return Err(Error::Network("the server has gone silent".into()));
            }
            let wake_at = [session.wake_at(now), paused_until, Some(received_at + max_silence)];
            select! {
                activity = socket.activity(paused_until.is_none()) => match activity? {
                    Activity::Text(text) => {
                        received_at = Instant::now();
                        session.receive(text, received_at)?;
                    }
                    Activity::Control => received_at = Instant::now(),
                    Activity::Flushed => {}
                },
                command = self.commands.recv() => session.handle_command(command, Instant::now())?,
                refreshed = &mut refreshing, if !tokens.is_fixed() => {
                    match refreshed {
                        Ok((token, expiry)) => (self.token, expires_at) = (Some(token), expiry),
                        Err(cause) => session.updates.notify(Update::Problem(cause)),
                    }
                    refreshing.set(refresh(&tokens, &mailbox, expires_at));
                }
                () = session.updates.progressed() => {}
                () = until(wake_at.into_iter().flatten().min()) => {}
            }
        }
    }
}

/// Two missed heartbeats, and time for a slow network.
fn heartbeat_timeout(heartbeat_ms: u64) -> Duration {
    2 * Duration::from_millis(heartbeat_ms.min(86_400_000)) + Duration::from_secs(2)
}

/// Waits until a new token is due and presents it. Gives the token, and its expiry by this
/// machine's clock, which may differ from the server's.
async fn refresh(
    tokens: &TokenSource,
    mailbox: &Mailbox,
    expires_at: u64,
) -> Result<(String, u64), Error> {
    sleep(refresh_delay(expires_at, now_ms(), rand::random())).await;
    let token = tokens.fetch().await?;
    let refreshed = mailbox.request(TokenRefresh::new(token.clone())).await?;
    Ok((token, now_ms().saturating_add(refreshed.expires_in_ms)))
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
