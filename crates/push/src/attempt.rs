//! One attempt at a job. Everything is read anew each time, so nothing read or deleted is ever shown.

use std::time::Duration;

use futures_util::try_join;
use tidings_notifier::{Outcome, RecipientRows, relation};
use tidings_protocol::{
    ConversationId, EventId,
    push::{Notification, NotificationType, Silence},
};
use tidings_push_services as services;
use tidings_schema::{
    notification::Recipient,
    notification_queue::{Job, Priority},
    push::{Device, Shown},
    record::Message,
    tables,
};
use tidings_store::{Lookup, Result, UnlessUnreadable};

use crate::{
    content,
    ledger::{Ledger, Place},
    pace::{Pace, pace},
    search::Search,
    sender::Push,
};

const PAUSE_WHILE_CLAIMED: Duration = Duration::from_millis(250);
const PAUSE_WHEN_THROTTLED: Duration = Duration::from_secs(30);

enum Step {
    Done(Outcome),
    Revoked(Device),
    /// The device is not told, because its platform allows no push that shows nothing.
    Forget(Shown),
    Send(Box<Call>),
}

struct Call {
    device: Device,
    notification: Notification,
    /// The id of the message that it shows.
    message: Option<EventId>,
    /// What the device shows afterwards.
    shown: Shown,
}

pub async fn run(push: &Push, ledger: &Ledger, job: &Job, priority: Priority) -> Result<Outcome> {
    let place = (job.burst.conversation, job.device.unwrap_or_default());
    let turn = push.readers[priority as usize].acquire().await;
    // The claim comes before any read, so that a later deletion or receipt finds this device.
    let Some(_claim) = ledger.claim(place, &job.user) else {
        return Ok(Outcome::Later(PAUSE_WHILE_CLAIMED));
    };
    // Boxed, so that the many calls in flight do not each keep room for it.
    let step = Box::pin(decide(push, job, place, ledger.unstored(place))).await?;
    drop(turn);
    let Call { device, notification, message, shown } = match step {
        Step::Done(outcome) => return Ok(outcome),
        Step::Revoked(device) => {
            Box::pin(push.drop_device(&job.user, &device, device.registered_at)).await;
            return Ok(Outcome::Skipped);
        }
        Step::Forget(shown) => {
            ledger.note_shown(place, shown);
            return Ok(Outcome::Skipped);
        }
        Step::Send(call) => *call,
    };

    let (outcome, last) =
        push.send((&job.user, &device), (&notification, message), priority).await?;
    if message.is_some() {
        ledger.note_outcome(device.id, last);
    }
    Ok(match outcome {
        services::Outcome::Sent => {
            ledger.note_shown(place, shown);
            Outcome::Sent
        }
        // The service works, and the job is over.
        services::Outcome::Gone { .. } => Outcome::Sent,
        services::Outcome::Refused { reason } => Outcome::Rejected(reason),
        services::Outcome::Throttled { retry_after, .. } => {
            Outcome::Later(retry_after.unwrap_or(PAUSE_WHEN_THROTTLED).max(Duration::from_secs(1)))
        }
        services::Outcome::Down { reason, retry_after } => Outcome::Down { reason, retry_after },
    })
}

async fn decide(push: &Push, job: &Job, place: Place, unstored: Option<Shown>) -> Result<Step> {
    let (store, (conversation, id), now_ms) = (&push.queries.store, place, push.now_ms());
    let mut lookup = Lookup::default();
    let own = RecipientRows::add_to(&mut lookup, &push.queries.dataset, &job.user, conversation);
    let devices = lookup.add(tables::push_devices(&job.user));
    let stored = lookup.add(tables::shown_notifications(conversation).at(id));
    let rows = store.fetch(lookup).await?;
    let (access, devices) = (own.access(&rows)?, rows.get(devices)?.unwrap_or_default());
    let device = match devices.into_iter().find(|device| device.id == id) {
        Some(device) if device.is_revoked(&access) => return Ok(Step::Revoked(device)),
        Some(device) if !access.shuts_out(now_ms) => device,
        _ => return Ok(Step::Done(Outcome::Skipped)),
    };
    let (recipient, shown) = (own.recipient(&rows)?, unstored.or(rows.get(stored).ok().flatten()));
    let through = shown.as_ref().map(|shown| shown.through).unwrap_or_default();
    let showing = shown.filter(|shown| !shown.is_cleared);
    let ending = match (&showing, &recipient) {
        (None, _) => None,
        (Some(shown), _) if shown.seq <= own.floor(&rows)? => Some(NotificationType::Deleted),
        (Some(shown), Some(recipient)) => ending_of(push, recipient, shown.seq).await?,
        (Some(_), None) => Some(NotificationType::Read),
    };
    if let Some(recipient) = &recipient {
        let search = Search { store, recipient, through, now_ms };
        if let Some(found) = search.news(&job.burst).await? {
            let unread = showing.filter(|_| ending.is_none());
            return match pace(unread, found.1.mentions(&job.user), now_ms) {
                Pace::Wait(pause) => Ok(Step::Done(Outcome::Later(pause))),
                Pace::Silently(replaced) => {
                    show(push, (recipient, device), found, Some(replaced)).await
                }
                Pace::WithSound => show(push, (recipient, device), found, None).await,
            };
        }
        // The messages that the deleted one stood for may still be unread.
        if let Some(shown) = showing.as_ref().filter(|_| ending == Some(NotificationType::Deleted))
            && let Some(earlier) = search.before(shown.seq).await?
        {
            return show(push, (recipient, device), earlier, showing).await;
        }
    }
    match showing.zip(ending) {
        Some((shown, ending)) => clear(push, job, device, shown, ending).await,
        None => Ok(Step::Done(Outcome::Skipped)),
    }
}

/// Why the notification of this message must go, if it must.
async fn ending_of(
    push: &Push,
    recipient: &Recipient,
    seq: u64,
) -> Result<Option<NotificationType>> {
    let store = &push.queries.store;
    let stored =
        store.get(tables::message(recipient.conversation, seq)).await.unless_unreadable()?;
    let Some(message) = stored.flatten() else { return Ok(Some(NotificationType::Deleted)) };
    let relation = relation(store, recipient, &message).await?;
    Ok(match recipient.silence((seq, &message), relation, push.now_ms()) {
        Some(Silence::Deleted) => Some(NotificationType::Deleted),
        Some(Silence::Read) => Some(NotificationType::Read),
        _ => None,
    })
}

/// `sounded` is the notification that this one replaces without a sound, if any.
async fn show(
    push: &Push,
    (recipient, device): (&Recipient, Device),
    (seq, message): (u64, Message),
    sounded: Option<Shown>,
) -> Result<Step> {
    let (Recipient { user, conversation, settings, .. }, now_ms) = (recipient, push.now_ms());
    let is_mention = message.mentions(user);
    let has_preview = push.settings.has_previews && !settings.hides_previews;
    let (store, mut lookup, sender) = (&push.queries.store, Lookup::default(), message.from.user());
    let content = has_preview.then(|| {
        (
            lookup.add(tables::info(*conversation)),
            sender.map(|one| lookup.add(tables::profile(one))),
        )
    });
    let (rows, totals, in_conversation) = try_join!(
        store.fetch(lookup),
        push.queries.totals(user),
        store.unread(*conversation, recipient.head, &recipient.member)
    )?;
    let mut notification = Notification {
        thread_seq: message.thread_seq,
        unread: Some(in_conversation),
        silent: sounded.is_some(),
        ..about(NotificationType::Message, *conversation, seq, totals.unread)
    };
    if let Some((info, profile)) = content {
        let profile = profile.and_then(|profile| rows.get(profile).ok()?);
        let has_tenants = push.queries.dataset.has_tenants();
        notification = Notification {
            user: Some(user.clone()),
            sender: sender.cloned(),
            sender_name: sender.map(|sender| content::sender_name(sender, profile, has_tenants)),
            title: rows.get(info).ok().flatten().and_then(|info| info.title),
            text: content::preview(&message),
            mention: is_mention,
            ..notification
        };
    }
    let shown = Shown {
        token: device.address.digest(),
        seq,
        is_mention: is_mention || sounded.as_ref().is_some_and(|one| one.is_mention),
        thread_seq: message.thread_seq,
        through: message
            .finished()
            .max(sounded.as_ref().map(|one| one.through).unwrap_or_default()),
        sent_at: now_ms,
        sounded_at: sounded.map_or(now_ms, |one| one.sounded_at),
        is_cleared: false,
    };
    Ok(Step::Send(Box::new(Call { device, notification, message: Some(message.id), shown })))
}

async fn clear(
    push: &Push,
    job: &Job,
    device: Device,
    shown: Shown,
    ending: NotificationType,
) -> Result<Step> {
    let shown = Shown { is_cleared: true, ..shown };
    // A browser can at least put a notice in the place of a deleted message's text.
    if ending == NotificationType::Read && !push.settings.services.takes_silent(&device.address) {
        return Ok(Step::Forget(shown));
    }
    let badge = push.queries.totals(&job.user).await?.unread;
    let notification = Notification {
        thread_seq: shown.thread_seq,
        ..about(ending, job.burst.conversation, shown.seq, badge)
    };
    Ok(Step::Send(Box::new(Call { device, notification, message: None, shown })))
}

fn about(
    r#type: NotificationType,
    conversation: ConversationId,
    seq: u64,
    badge: u64,
) -> Notification {
    Notification {
        conversation: Some(conversation),
        seq: Some(seq),
        ..Notification::blank(r#type, badge)
    }
}
