//! The state that outlives a connection. It turns frames into updates and answers, and chooses what
//! to write.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tidings_protocol::{
    self as protocol, ErrorCode, Json, Occupancy, UserId,
    answer::{Presences, Profiles, Watching},
    frame::Frame,
    request::{Ack, Call, Hello},
};

use tokio_tungstenite::tungstenite::Utf8Bytes;

use crate::{
    Config, Error, Update,
    calls::{Calls, Waiter},
    flood::FloodBudget,
    mailbox::{Command, Mailbox},
    outbox::Outbox,
    profiles::{self, ProfileWatches},
    update_queue::UpdateQueue,
    watches::{ConnectionChange, Target, Watches},
};

const ACK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Session {
    pub updates: UpdateQueue,
    pub calls: Calls,
    mailbox: Arc<Mailbox>,
    timeout: Duration,
    hello: Hello,
    outbox: Outbox<Waiter>,
    throttled: bool,
    watched_users: Watches<UserId>,
    watched_conversations: Watches<Target>,
    watched_profiles: ProfileWatches,
    flood: FloodBudget,
    /// The last cursor acknowledged on this connection. Each connection starts over, since the
    /// server may have lost an earlier one's `ack`.
    acked: Option<String>,
    next_ack_at: Instant,
}

impl Session {
    pub fn new(config: &Config, updates: UpdateQueue, mailbox: Arc<Mailbox>) -> Self {
        Self {
            updates,
            calls: Calls::default(),
            mailbox,
            timeout: config.timeout,
            hello: config.hello.clone(),
            outbox: Outbox::new(),
            throttled: false,
            watched_users: Watches::new(config.watches.iter().cloned()),
            watched_conversations: Watches::new([]),
            watched_profiles: ProfileWatches::new(),
            flood: FloodBudget::default(),
            acked: None,
            next_ack_at: Instant::now(),
        }
    }

    /// Returns the `hello` for the next connection.
    pub fn hello(&mut self, token: String) -> Hello {
        self.updates.connecting();
        let hello = Hello { token, ..self.hello.clone() };
        match self.updates.cursor.clone() {
            None => hello,
            cursor => Hello { cursor, start: None, ..hello },
        }
    }

    pub fn disconnected(&mut self) {
        self.outbox.rewind();
        self.calls.interrupt();
        self.watched_users.disconnected();
        self.watched_conversations.disconnected();
        self.watched_profiles.watches.disconnected();
        self.flood = FloodBudget::default();
        self.acked = None;
    }

    pub fn handle_command(&mut self, command: Option<Command>, now: Instant) -> Result<(), Error> {
        match command {
            Some(Command::Send(queued)) => self.outbox.push(queued),
            Some(Command::Attach(reference, Ok(files))) => self.outbox.attach(reference, files),
            Some(Command::Attach(reference, Err(cause))) => {
                if let Some(waiter) = self.outbox.withdraw(reference) {
                    waiter.complete(Err(cause));
                }
            }
            Some(Command::Throttled(retry_after)) => self.throttle(retry_after),
            Some(Command::Request(request)) => self.calls.push(request, now + self.timeout),
            Some(Command::Stop) | None => return Err(Error::Closed),
        }
        Ok(())
    }

    /// The next frame to write.
    pub fn next_frame(&mut self, now: Instant) -> Option<String> {
        if now >= self.next_ack_at
            && let Some(ack) = self.ack()
        {
            self.next_ack_at = now + ACK_INTERVAL;
            return Some(ack);
        }
        if self.flood.blocked_until(now).is_some() || self.updates.needs_replay() {
            return None;
        }
        // An unwatch in flight must not be undone by a watch restored behind it.
        let reference = || self.mailbox.reference();
        if self.calls.in_flight().all(|request| request.change.is_none())
            && let Some(watch) = (self.watched_users.next(now, reference))
                .or_else(|| self.watched_conversations.next(now, reference))
                .or_else(|| self.watched_profiles.watches.next(now, reference))
        {
            return Some(watch);
        }
        let send = self.outbox.next(now).map(|(reference, send)| send.frame(Some(reference)));
        send.or_else(|| self.calls.next())
    }

    /// Acknowledges what the app has handled since the last time.
    pub fn ack(&mut self) -> Option<String> {
        let cursor = self.updates.handled().filter(|cursor| Some(cursor) != self.acked.as_ref())?;
        self.acked = Some(cursor.clone());
        Some(Ack::new(cursor).frame(None))
    }

    /// The time of the session's next timer.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let times = [
            Some(self.next_ack_at).filter(|at| *at > now),
            self.flood.blocked_until(now),
            self.outbox.wake_at(now),
            self.watched_users.wake_at(now),
            self.watched_conversations.wake_at(now),
            self.watched_profiles.watches.wake_at(now),
            self.calls.deadline(),
        ];
        times.into_iter().flatten().min()
    }

    pub fn receive(&mut self, text: Utf8Bytes, now: Instant) -> Result<(), Error> {
        let (updates, cursor) = match Frame::parse(&text).map_err(Error::unreadable)? {
            Frame::Events(page) => {
                (page.events.into_iter().map(Update::Event).collect(), Some(page.cursor))
            }
            Frame::Synced(position) => (vec![Update::Synced], Some(position.cursor)),
            Frame::Heartbeat(position) => (Vec::new(), Some(position.cursor)),
            Frame::Reset(reset) => {
                (vec![Update::Reset { reason: reset.reason.into_owned() }], Some(reset.cursor))
            }
            Frame::Presence(presences) => (presence_updates(presences), None),
            Frame::Ok { reference } => (self.accepted(&reference, &text)?, None),
            Frame::Error(refusal) => {
                self.flood.refused(now);
                // Only an `ack` has no reference, and the next `ack` replaces a refused one.
                if let Some(reference) = refusal.reference.as_ref().and_then(number) {
                    self.refused(reference, refusal.error, now);
                }
                (Vec::new(), None)
            }
            Frame::Typing(typing) => (vec![Update::Typing(typing)], None),
            Frame::Signal(signal) => (vec![Update::Signal(signal)], None),
            Frame::Delta(delta) => (vec![Update::Delta(delta)], None),
            Frame::Profile(profile) => (vec![Update::Profile(profile)], None),
            Frame::Occupancy(now) => (vec![Update::Occupancy(now)], None),
            Frame::Unknown => (Vec::new(), None),
        };
        self.throttled &= self.outbox.len() > 0;
        if !updates.is_empty() || cursor.is_some() {
            self.updates.push_frame(updates, cursor, text.len());
        }
        Ok(())
    }

    /// Fails every send with `cause`, and tells the app.
    pub fn end(self, cause: Error) {
        for waiter in self.outbox.into_waiters() {
            waiter.complete(Err(cause.clone()));
        }
        self.updates.finish(Update::Closed(cause));
    }

    /// The answer to a presence watch also gives updates, so that presence has one path and one order.
    fn accepted(&mut self, reference: &Json, text: &Utf8Bytes) -> Result<Vec<Update>, Error> {
        let Some(reference) = number(reference) else { return Ok(Vec::new()) };
        if let Some(restored) = self.watched_conversations.answered(reference) {
            let Some(conversation) = restored.first().and_then(|target| target.conversation) else {
                return Ok(Vec::new());
            };
            let Watching { online, users, .. } =
                serde_json::from_str(text).map_err(Error::unreadable)?;
            let now =
                online.map(|online| Update::Occupancy(Occupancy { conversation, online, users }));
            return Ok([Update::WatchRestored(conversation)].into_iter().chain(now).collect());
        }
        if let Some(asked) = self.watched_profiles.watches.answered(reference) {
            let found: Profiles = serde_json::from_str(text).map_err(Error::unreadable)?;
            return Ok(profiles::current(asked, &found.profiles)
                .into_iter()
                .map(Update::Profile)
                .collect());
        }
        let mut is_watch = self.watched_users.answered(reference).is_some();
        if let Some(waiter) = self.outbox.accepted(reference) {
            waiter.complete(Ok(text.clone()));
        } else if let Some(request) = self.calls.answered(reference) {
            is_watch = matches!(request.change, Some(ConnectionChange::WatchUsers(_)));
            match request.change {
                Some(ConnectionChange::WatchUsers(users)) => self.watched_users.add(users),
                Some(ConnectionChange::UnwatchUsers(users)) => self.watched_users.remove(&users),
                Some(ConnectionChange::WatchConversation(target)) => {
                    self.watched_conversations.add(vec![target])
                }
                Some(ConnectionChange::UnwatchConversation(target)) => {
                    self.watched_conversations.remove(&[target])
                }
                Some(ConnectionChange::WatchProfiles(users)) => self.watched_profiles.add(users),
                Some(ConnectionChange::Presence(state)) => self.hello.presence = Some(state),
                None => {}
            }
            request.waiter.complete(Ok(text.clone()));
        }
        if !is_watch {
            return Ok(Vec::new());
        }
        serde_json::from_str(text).map(presence_updates).map_err(Error::unreadable)
    }

    fn refused(&mut self, reference: u64, refusal: protocol::Error, now: Instant) {
        if let Some(request) = self.calls.answered(reference) {
            request.waiter.complete(Err(refusal.into()));
        } else if let Some(users) = self.watched_users.answered(reference) {
            if !self.watched_users.retry(users, &refusal, now, rand::random()) {
                self.updates.notify(Update::Problem(refusal.into()));
            }
        } else if let Some(asked) = self.watched_profiles.watches.answered(reference) {
            if !self.watched_profiles.watches.retry(asked, &refusal, now, rand::random()) {
                self.updates.notify(Update::Problem(refusal.into()));
            }
        } else if let Some(targets) = self.watched_conversations.answered(reference) {
            let conversation = targets.first().and_then(|target| target.conversation);
            if !self.watched_conversations.retry(targets, &refusal, now, rand::random()) {
                self.updates.notify(match conversation {
                    Some(conversation) => Update::WatchLost { conversation, cause: refusal.into() },
                    None => Update::Problem(refusal.into()),
                });
            }
        } else if let Some(waiter) = self.outbox.refused(reference, &refusal, now, rand::random()) {
            waiter.complete(Err(refusal.into()));
        } else if refusal.code == ErrorCode::RateLimited && self.outbox.is_in_flight(reference) {
            self.throttle(Duration::from_millis(refusal.retry_after_ms.unwrap_or(0)));
        }
    }

    fn throttle(&mut self, retry_after: Duration) {
        if !std::mem::replace(&mut self.throttled, true) {
            self.updates.notify(Update::Throttled { retry_after, queued: self.outbox.len() });
        }
    }
}

fn number(reference: &Json) -> Option<u64> {
    reference.text().parse().ok()
}

fn presence_updates(presences: Presences) -> Vec<Update> {
    presences.users.into_iter().map(Update::Presence).collect()
}
