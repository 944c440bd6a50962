//! Decides which devices get a job, and when it is due.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_bus::{Role, messages::node::GetConnected};
use tidings_notifier::{Candidate, Planned, Screened, screen};
use tidings_protocol::{ConversationId, EventId, UserId, limits::INBOX_MEMBERS};
use tidings_schema::{
    IdParts,
    changes::Change,
    notification_queue::{Burst, Priority},
    push::{Device, Devices, Shown},
    tables,
};
use tidings_store::{Lookup, Result, UnlessUnreadable};

use crate::{ledger::Ledger, sender::Push};

/// The users of a gateway that is silent for this long count as having no connection.
const GATEWAY_TIMEOUT: Duration = Duration::from_millis(250);
const CONCURRENT_SCANS: usize = 16;

/// Those of the users who have any. A damaged list counts as none.
async fn devices_of(push: &Push, users: HashSet<&UserId>) -> Result<HashMap<UserId, Devices>> {
    let slots = Vec::from_iter(users.iter().map(|user| tables::push_devices(user)));
    let found = users.into_iter().zip(push.queries.store.get_each(slots).await?);
    Ok(found.filter_map(|(user, devices)| Some((user.clone(), devices.ok()??))).collect())
}

async fn connected_among(push: &Push, users: Vec<UserId>) -> HashSet<UserId> {
    if users.is_empty() {
        return HashSet::new();
    }
    let gateways = Vec::from_iter(push.bus.roster().with(Role::Gateway).cloned());
    let replies = push.bus.ask(&gateways, GetConnected(users), GATEWAY_TIMEOUT).await;
    replies.into_iter().flatten().flatten().collect()
}

fn job(
    push: &Push,
    (user, device): (&UserId, &Device),
    burst: Burst,
    priority: Priority,
) -> Planned {
    let (service, delay) = (push.service_of(device), Duration::ZERO);
    Planned { service, priority, delay, burst, user: user.clone(), device: Some(device.id) }
}

pub async fn for_messages(
    push: &Push,
    ledger: &Ledger,
    mut candidates: Vec<Candidate>,
) -> Result<Vec<Planned>> {
    let store = &push.queries.store;
    let devices = devices_of(push, candidates.iter().map(|one| &one.user).collect()).await?;
    candidates.retain(|one| devices.contains_key(&one.user));
    let (owed, others): (Vec<_>, Vec<_>) =
        screen(store, candidates).await?.into_iter().partition(|one| one.may_be_owed);

    let (mut jobs, after) = (Vec::new(), push.settings.after);
    let old_before = push.now_ms().saturating_sub(after.as_millis() as u64);
    let recent = owed.iter().filter(|one| one.candidate.burst.last_id.unix_ms() > old_before);
    let connected =
        connected_among(push, recent.map(|one| one.candidate.user.clone()).collect()).await;
    for Screened { candidate: Candidate { burst, user, priority, .. }, .. } in &owed {
        let delay = if connected.contains(user) { after } else { Duration::ZERO };
        let each = devices[user].iter().map(|device| job(push, (user, device), *burst, *priority));
        jobs.extend(each.map(|job| Planned { delay, ..job }));
    }

    // Writing marks earlier messages as read, and no change of its own tells of that.
    let senders = others.iter().filter(|one| {
        one.member.as_ref().is_some_and(|member| member.has_read(one.candidate.burst.last_seq))
    });
    let readers = senders.map(|Screened { candidate: Candidate { burst, user, .. }, .. }| {
        (Burst::empty(burst.conversation, burst.last_id), user)
    });
    jobs.extend(for_readers(push, ledger, readers.collect(), &devices).await?);
    Ok(jobs)
}

/// A job for each of a reader's devices that shows the conversation, or any badge.
async fn for_readers(
    push: &Push,
    ledger: &Ledger,
    readers: Vec<(Burst, &UserId)>,
    devices: &HashMap<UserId, Devices>,
) -> Result<Vec<Planned>> {
    let (mut lookup, mut checks) = (Lookup::default(), Vec::new());
    for (burst, user) in readers {
        for device in devices.get(user).into_iter().flatten() {
            let place = (burst.conversation, device.id);
            let is_showing = ledger.is_claimed(place)
                || ledger.unstored(place).is_some_and(|shown| !shown.is_cleared);
            let has_badge = device.has_badge();
            let is_known = is_showing || (has_badge && ledger.unstored_badge(device.id) > Some(0));
            let shown = lookup.add(tables::shown_notifications(burst.conversation).at(device.id));
            let badge = has_badge.then(|| lookup.add(tables::push_badge(device.id)));
            checks.push((burst, (user, device), is_known, shown, badge));
        }
    }
    let rows = push.queries.store.fetch(lookup).await?;
    checks.retain(|(.., is_known, shown, badge)| {
        *is_known
            || rows.get(*shown).ok().flatten().is_some_and(|shown| !shown.is_cleared)
            || badge.and_then(|badge| rows.get(badge).ok()?) > Some(0)
    });
    // A clear is never as urgent as a direct message.
    Ok(checks
        .into_iter()
        .map(|(burst, whose, ..)| job(push, whose, burst, Priority::SmallGroup))
        .collect())
}

/// What has happened in one conversation that may end some of its notifications.
#[derive(Default)]
struct Endings {
    last_id: EventId,
    first_deleted: Option<u64>,
    last_deleted: u64,
    removed_through: u64,
}

impl Endings {
    /// The deletion of an earlier message leaves the notification, but may lower the badge.
    fn affect(&self, shown: &Shown) -> bool {
        shown.seq <= self.removed_through || self.first_deleted.is_some_and(|seq| seq <= shown.seq)
    }
}

/// Those whose badge may have counted a message that is gone. A large group has too many to ask.
async fn members_with_unread(
    push: &Push,
    endings: &BTreeMap<ConversationId, Endings>,
) -> Result<Vec<(Burst, UserId)>> {
    let store = &push.queries.store;
    let each = Vec::from_iter(
        endings.iter().map(|(id, one)| (Burst::empty(*id, one.last_id), one.last_deleted)),
    );
    let reads = stream::iter(each).map(|(burst, last_deleted)| async move {
        let users =
            store.members(burst.conversation).await.unless_unreadable()?.unwrap_or_default();
        let slots =
            Vec::from_iter(users.iter().map(|user| tables::membership(user, burst.conversation)));
        let members = users.into_iter().zip(store.get_each(slots).await?);
        Result::Ok(Vec::from_iter(members.filter_map(|(user, member)| {
            (member.ok()??.own_read_seq() < last_deleted).then_some((burst, user))
        })))
    });
    reads.buffer_unordered(CONCURRENT_SCANS).try_concat().await
}

pub async fn for_clearing(
    push: &Push,
    ledger: &Ledger,
    changes: &[(EventId, Change)],
) -> Result<Vec<Planned>> {
    let (mut endings, mut reads) = (BTreeMap::<ConversationId, Endings>::new(), BTreeMap::new());
    for (id, change) in changes {
        let (conversation, deleted, through) = match *change {
            Change::Deleted { conversation, seq } => (conversation, Some(seq), 0),
            Change::MessagesRemoved { conversation, through_seq } => {
                (conversation, None, through_seq)
            }
            Change::Read { conversation, reader } => {
                reads.insert((reader, conversation), Burst::empty(conversation, *id));
                continue;
            }
            _ => continue,
        };
        let one = endings.entry(conversation).or_default();
        (one.last_id, one.removed_through) = (*id, one.removed_through.max(through));
        one.first_deleted = one.first_deleted.into_iter().chain(deleted).min();
        one.last_deleted = one.last_deleted.max(deleted.unwrap_or(through));
    }
    let store = &push.queries.store;
    let with_unread = members_with_unread(push, &endings).await?;
    let scans = stream::iter(endings).map(|(conversation, endings)| async move {
        let found = ledger.showing(store, conversation, |one| endings.affect(one)).await?;
        let priority =
            if found.len() > INBOX_MEMBERS { Priority::Bulk } else { Priority::SmallGroup };
        let burst = Burst::empty(conversation, endings.last_id);
        Result::Ok(Vec::from_iter(found.into_iter().map(|(id, user)| (burst, priority, id, user))))
    });
    let found: Vec<_> = scans.buffer_unordered(CONCURRENT_SCANS).try_concat().await?;

    let slots = Vec::from_iter(reads.keys().map(|(reader, _)| tables::push_owner(*reader)));
    let names = store.get_each(slots).await?;
    let readers = reads.into_values().zip(&names);
    let readers = Vec::from_iter(
        readers
            .filter_map(|(burst, user)| Some((burst, user.as_ref().ok()?.as_ref()?)))
            .chain(with_unread.iter().map(|(burst, user)| (*burst, user))),
    );

    let users = found.iter().map(|(.., user)| user).chain(readers.iter().map(|(_, user)| *user));
    let devices = devices_of(push, users.collect()).await?;

    let jobs = found.iter().filter_map(|(burst, priority, id, user)| {
        let device = devices.get(user)?.iter().find(|device| device.id == *id)?;
        Some(job(push, (user, device), *burst, *priority))
    });
    let (others, mut places) =
        (for_readers(push, ledger, readers, &devices).await?, HashSet::new());
    Ok(jobs
        .chain(others)
        .filter(|one| places.insert((one.burst.conversation, one.device)))
        .collect())
}
