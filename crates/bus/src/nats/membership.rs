//! This node's lease and its view of the others: one key for each node in a bucket.
//!
//! A renewal counts when it is heard back through the watch. So a node that holds its lease has
//! also heard all that came before it, and one that hears nothing owns nothing.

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
    link::{Fault, Link},
    liveness::{self, Entry, LIFE_MS, Liveness, RENEWAL, VALIDITY},
    renewal,
    streams::{self, PATIENCE},
};
use crate::{Node, Role, Roster};

/// A watch that brings nothing for this long, not even this node's own renewals, is made again.
const SILENCE: Duration = Duration::from_millis(1500);
/// Ends a reading of the bucket that renewals keep ahead of.
const MAX_STORED: usize = 4096;

pub(super) struct Membership {
    member: Arc<Member>,
    stop: CancellationToken,
}

struct Member {
    link: Arc<Link>,
    id: u64,
    generation: u32,
    clock: Clock,
    joined: Instant,
    roster: watch::Sender<Roster>,
    /// Not until the first renewal has shown that the clock is right.
    may_own: watch::Sender<bool>,
    skew_ms: Mutex<Option<i64>>,
    /// Why the last renewal failed, if it did.
    fault: Mutex<Option<Fault>>,
}

impl Membership {
    pub async fn join(
        link: Arc<Link>,
        node_info: watch::Receiver<Node>,
        generation: u32,
        clock: Clock,
    ) -> Result<Self, NatsError> {
        check_that_no_other_release_runs(&link).await?;
        let watch = streams::patiently(&link, "watch the roster", || watch(&link)).await?;
        let liveness = Liveness::of(stored(&link, generation).await?);
        let (node, joined) = (node_info.borrow().clone(), Instant::now());
        let member = Arc::new(Member {
            link,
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
        if timeout(PATIENCE, roster.wait_for(is_in)).await.is_err() {
            let fault = member.fault.lock().take().unwrap_or(Fault::TimedOut);
            return Err(member.link.unreachable("take a lease", &fault));
        }
        Ok(membership)
    }

    pub fn roster(&self) -> watch::Receiver<Roster> {
        self.member.roster.subscribe()
    }

    /// Why this node can own nothing now.
    pub fn trouble(&self) -> Option<String> {
        let Member { link, roster, skew_ms, fault, .. } = &*self.member;
        if !roster.borrow().is_valid(Instant::now()) {
            let cause = fault.lock().as_ref().map(|fault| format!(": {fault}")).unwrap_or_default();
            return Some(format!("{link} does not confirm this node's lease{cause}"));
        }
        let skew_ms = (*skew_ms.lock())?;
        Some(format!(
            "this node's clock is {:.1} s {} that of {link}, so it owns nothing: set both by NTP",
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
        if let Err(fault) = member.link.store(member.key(), Some(headers), Bytes::new()).await {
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
        streams::key(&self.link, "nodes", &self.id.to_string())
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
                timeout_at(now + RENEWAL, self.link.store(self.key(), None, renewal)).await;
            *self.fault.lock() = stored.unwrap_or(Err(Fault::TimedOut)).err();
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
                    if self.link.is_connected()
                        && let Ok(fresh) = watch(&self.link).await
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
            if matches!(*self.fault.lock(), Some(Fault::NoLeader)) {
                drop(streams::find_or_create(&self.link, &streams::roster(&self.link)).await);
            }
        }
    }
}

pub(super) async fn check_that_no_other_release_runs(link: &Link) -> Result<(), NatsError> {
    let foreign = live_names(link, |entry| entry.is_foreign).await?;
    if !foreign.is_empty() {
        return Err(NatsError::Refused(format!(
            "nodes of a release that cannot talk to this one run on {link} ({foreign:?}): \
                 stop them all first"
        )));
    }
    Ok(())
}

/// The wanted nodes that renew their leases while this looks on.
pub(super) async fn live_names(
    link: &Link,
    is_wanted: fn(&Entry) -> bool,
) -> Result<BTreeSet<String>, NatsError> {
    // The generation decides only on roles, which do not matter here.
    let read = || stored(link, 0);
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

async fn watch(link: &Link) -> Result<Subscriber, Fault> {
    link.subscribe(link.subject("nodes.*")).await
}

/// The bucket's contents, oldest first.
async fn stored(link: &Link, generation: u32) -> Result<Vec<Entry>, NatsError> {
    let stream = streams::roster(link).name;
    let read = || async {
        let (mut entries, mut from) = (Vec::new(), 1);
        for _ in 0..MAX_STORED {
            let found = match link.entry_from(&stream, from).await {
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
    streams::patiently(link, "read the roster", read).await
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
