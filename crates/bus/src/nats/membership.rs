//! This node's lease and its view of the others: one key for each node in a bucket.
//!
//! A renewal counts only once the node receives it back through its own watch. So a node that holds
//! a lease has also seen every earlier change to the roster, and one whose watch is broken owns nothing.

use std::{collections::BTreeSet, mem::replace, sync::Arc, time::Duration};

use async_nats::{
    HeaderMap, Message, Subscriber,
    datetime::{DateTime, parse_rfc3339},
    header,
    jetstream::ErrorCode,
};
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tidings_idgen::Clock;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    NatsError,
    connection::{Connection, RequestError},
    liveness::{self, Entry, LIFE_MS, Liveness, RENEWAL, VALIDITY},
    renewal,
    streams::{self, SETUP_TIMEOUT},
};
use crate::roster::{Node, Role, Roster};

/// A watch that brings nothing for this long, not even this node's own renewals, is made again.
const SILENCE: Duration = Duration::from_millis(1500);
/// Bounds a scan of the bucket, which could otherwise chase new renewals for ever.
const MAX_STORED: usize = 4096;

pub(super) struct Membership {
    member: Arc<Member>,
    stop: CancellationToken,
}

struct Member {
    connection: Arc<Connection>,
    id: u64,
    generation: u32,
    clock: Clock,
    joined: Instant,
    roster: watch::Sender<Roster>,
    /// False until a renewal has shown that this node's clock agrees with the server's.
    may_own: watch::Sender<bool>,
    skew_ms: Mutex<Option<i64>>,
    /// Why the last renewal failed, if it did.
    fault: Mutex<Option<RequestError>>,
}

impl Membership {
    pub async fn join(
        connection: Arc<Connection>,
        node_info: watch::Receiver<Node>,
        generation: u32,
        clock: Clock,
    ) -> Result<Self, NatsError> {
        check_that_no_other_release_runs(&connection).await?;
        let watch =
            streams::with_retries(&connection, "watch the roster", || watch(&connection)).await?;
        let liveness = Liveness::of(stored(&connection, generation).await?);
        let (node, joined) = (node_info.borrow().clone(), Instant::now());
        let member = Arc::new(Member {
            connection,
            id: node.id,
            generation,
            clock,
            joined,
            roster: watch::Sender::new(Roster { valid_until: Some(joined), ..Roster::default() }),
            may_own: watch::Sender::new(false),
            skew_ms: Mutex::default(),
            fault: Mutex::default(),
        });
        let (stop, running) = (CancellationToken::new(), member.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            tokio::join!(
                running.renew(node_info),
                running.listen(watch, liveness),
                running.repair()
            )
        }));
        let membership = Self { member, stop };

        let (member, mut roster) = (&membership.member, membership.roster());
        let is_in = |roster: &Roster| {
            roster.is_valid(Instant::now())
                && roster.nodes.iter().any(|seen| {
                    seen.id == node.id
                        && (seen.roles == node.roles || member.skew_ms.lock().is_some())
                })
        };
        if timeout(SETUP_TIMEOUT, roster.wait_for(is_in)).await.is_err() {
            let fault = member.fault.lock().take().unwrap_or(RequestError::TimedOut);
            return Err(member.connection.unreachable("take a lease", &fault));
        }
        Ok(membership)
    }

    pub fn roster(&self) -> watch::Receiver<Roster> {
        self.member.roster.subscribe()
    }

    /// Why this node can own nothing now.
    pub fn trouble(&self) -> Option<String> {
        let Member { connection, roster, skew_ms, fault, .. } = &*self.member;
        if !roster.borrow().is_valid(Instant::now()) {
            let cause = fault.lock().as_ref().map(|fault| format!(": {fault}")).unwrap_or_default();
            return Some(format!("{connection} does not confirm this node's lease{cause}"));
        }
        let skew_ms = (*skew_ms.lock())?;
        Some(format!(
            "this node's clock is {:.1} s {} that of {connection}, so it owns nothing: set both by NTP",
            skew_ms.unsigned_abs() as f64 / 1000.0,
            if skew_ms > 0 { "ahead of" } else { "behind" },
        ))
    }

    pub async fn leave(&self) {
        let member = &self.member;
        self.stop.cancel();
        member.roster.send_modify(|roster| roster.valid_until = Some(Instant::now()));
        let mut headers = HeaderMap::new();
        headers.insert("KV-Operation", "DEL");
        if let Err(fault) = member.connection.store(member.key(), Some(headers), Bytes::new()).await
        {
            tracing::warn!(%fault, "could not leave the roster; the lease will run out instead");
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Member {
    fn key(&self) -> String {
        streams::key(&self.connection, "nodes", &self.id.to_string())
    }

    async fn renew(&self, mut node_info: watch::Receiver<Node>) {
        let mut may_own = self.may_own.subscribe();
        loop {
            let (mut node, now) = (node_info.borrow_and_update().clone(), Instant::now());
            if !*may_own.borrow_and_update() {
                node.roles.retain(|role| *role == Role::Gateway);
            }
            let renewal = renewal::write(node, self.generation, now - self.joined);
            let stored =
                timeout_at(now + RENEWAL, self.connection.store(self.key(), None, renewal)).await;
            *self.fault.lock() = stored.unwrap_or(Err(RequestError::TimedOut)).err();
            tokio::select! {
                () = sleep_until(now + RENEWAL) => {}
                Ok(()) = node_info.changed() => {}
                Ok(()) = may_own.changed() => {}
            }
        }
    }

    async fn listen(&self, mut entries: Subscriber, mut liveness: Liveness) {
        loop {
            match timeout(SILENCE, entries.next()).await {
                Ok(Some(message)) => self.hear(&message, &mut liveness),
                silent_or_ended => {
                    if silent_or_ended.is_ok() {
                        sleep(RENEWAL).await;
                    }
                    if self.connection.is_connected()
                        && let Ok(fresh) = watch(&self.connection).await
                    {
                        entries = fresh;
                    }
                }
            }
        }
    }

    fn hear(&self, message: &Message, liveness: &mut Liveness) {
        let Some((entry, sent)) = heard(message, self.generation) else { return };
        // A time in the future is not this node's own, and would stretch its lease.
        let own = sent.filter(|at| entry.id == self.id && *at <= self.joined.elapsed());
        let own = own.map(|at| self.joined + at);
        if let Some(round_trip) = own.map(|sent| sent.elapsed()).filter(|trip| *trip < VALIDITY) {
            self.check_clock(liveness::skew_ms(entry.at_ms, self.clock.now_ms(), round_trip));
        }
        liveness.hear(entry);
        self.roster.send_if_modified(|roster| {
            roster.common_format = liveness.common_format();
            let nodes_differ = !roster.nodes.iter().eq(liveness.nodes());
            if nodes_differ {
                roster.nodes = liveness.nodes().cloned().collect();
            }
            if let Some(sent) = own {
                liveness::confirm(roster, sent, Instant::now());
            }
            nodes_differ || own.is_some()
        });
    }

    fn check_clock(&self, skew_ms: Option<i64>) {
        let (before, is_right) = (replace(&mut *self.skew_ms.lock(), skew_ms), skew_ms.is_none());
        self.may_own.send_if_modified(|may_own| replace(may_own, is_right) != is_right);
        if let (None, Some(skew_ms)) = (before, skew_ms) {
            tracing::error!(skew_ms, "this node's clock is too far from NATS's; it owns nothing");
        }
    }

    /// Makes the bucket again if NATS has lost it. A lost journal is for an operator to judge.
    async fn repair(&self) {
        loop {
            sleep(2 * RENEWAL).await;
            if matches!(*self.fault.lock(), Some(RequestError::NoLeader)) {
                drop(
                    streams::find_or_create(&self.connection, &streams::roster(&self.connection))
                        .await,
                );
            }
        }
    }
}

async fn check_that_no_other_release_runs(connection: &Connection) -> Result<(), NatsError> {
    let incompatible = live_names(connection, |entry| entry.is_incompatible).await?;
    if !incompatible.is_empty() {
        return Err(NatsError::Refused(format!(
            "nodes of a release that cannot talk to this one run on {connection} ({incompatible:?}): \
                 stop them all first"
        )));
    }
    Ok(())
}

/// The names of the wanted nodes that renew their leases within the next few seconds.
pub(super) async fn live_names(
    connection: &Connection,
    is_wanted: fn(&Entry) -> bool,
) -> Result<BTreeSet<String>, NatsError> {
    // The generation decides only on roles, which do not matter here.
    let read = || stored(connection, 0);
    let before = read().await?;
    let deadline = Instant::now() + Duration::from_millis(LIFE_MS);
    let newest = before.last().map_or(0, |entry| entry.sequence);
    let mut names = BTreeSet::new();
    while names.is_empty()
        && before.iter().any(|entry| entry.node.is_some() && is_wanted(entry))
        && Instant::now() < deadline
    {
        sleep(2 * RENEWAL).await;
        let renewed = read().await?.into_iter().filter(|entry| entry.sequence > newest);
        names.extend(renewed.filter(is_wanted).filter_map(|entry| Some(entry.node?.name)));
    }
    Ok(names)
}

async fn watch(connection: &Connection) -> Result<Subscriber, RequestError> {
    connection.subscribe(connection.subject("nodes.*")).await
}

/// The bucket's contents, oldest first.
async fn stored(connection: &Connection, generation: u32) -> Result<Vec<Entry>, NatsError> {
    let stream = streams::roster(connection).name;
    let read = || async {
        let (mut entries, mut from) = (Vec::new(), 1);
        for _ in 0..MAX_STORED {
            let found = match connection.entry_from(&stream, from).await {
                Err(fault) if fault.is(ErrorCode::STREAM_NOT_FOUND) => None,
                found => found?,
            };
            let Some(found) = found else { break };
            from = found.sequence + 1;
            let parsed =
                parse(&found.subject, found.sequence, found.time, &found.payload, generation);
            entries.extend(parsed.map(|(entry, _)| entry));
        }
        Ok(entries)
    };
    streams::with_retries(connection, "read the roster", read).await
}

fn heard(message: &Message, generation: u32) -> Option<(Entry, Option<Duration>)> {
    let headers = message.headers.as_ref()?;
    let sequence = headers.get(header::NATS_SEQUENCE)?.as_str().parse().ok()?;
    let time = parse_rfc3339(headers.get(header::NATS_TIME_STAMP)?.as_str()).ok()?;
    parse(&message.subject, sequence, time, &message.payload, generation)
}

/// An entry, and when it was sent if it is a renewal.
fn parse(
    subject: &str,
    sequence: u64,
    time: DateTime,
    value: &[u8],
    generation: u32,
) -> Option<(Entry, Option<Duration>)> {
    let id = subject.rsplit('.').next()?.parse().ok()?;
    let at_ms = u64::try_from(time.unix_timestamp_nanos() / 1_000_000).ok()?;
    Some(renewal::read(id, sequence, at_ms, value, generation))
}
