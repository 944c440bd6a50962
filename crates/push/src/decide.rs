//! What a job sends now. Everything is read anew each time, so nothing read or deleted is ever shown.

use futures_util::try_join;
use tidings_notifier::{Outcome, RecipientRows, relation};
use tidings_protocol::{
    ConversationId, EventId,
    push::{Notification, NotificationType, Silence},
};
use tidings_schema::{
    ids::first_id_at,
    notification::Recipient,
    notification_queue::Job,
    push::{Device, Shown},
    tables,
};
use tidings_store::{Lookup, Result, UnlessUnreadable};

use crate::{
    content,
    ledger::{Ledger, Place},
    pace::{Pace, pace},
    search::{News, Search},
    sender::Push,
};

pub enum Step {
    Done(Outcome),
    Revoked(Device),
    /// The device is not told, because its platform allows no push that shows nothing.
    Forget(Shown),
    Send(Box<Call>),
}

pub struct Call {
    pub device: Device,
    pub notification: Notification,
    /// The id of the message that it shows.
    pub message: Option<EventId>,
    /// What the device shows afterwards, if that changes.
    pub shown: Option<Shown>,
    /// Whether the job has a later message to show after this one.
    pub has_more: bool,
}

pub async fn decide(push: &Push, ledger: &Ledger, job: &Job, place: Place) -> Result<Step> {
    let (unstored, unstored_badge) = (ledger.unstored(place), ledger.unstored_badge(place.1));
    let (store, (conversation, id), now_ms) = (&push.queries.store, place, push.now_ms());
    let mut lookup = Lookup::default();
    let own = RecipientRows::add_to(&mut lookup, &push.queries.dataset, &job.user, conversation);
    let devices = lookup.add(tables::push_devices(&job.user));
    let stored = lookup.add(tables::shown_notifications(conversation).at(id));
    let badge = job.burst.is_empty().then(|| lookup.add(tables::push_badge(id)));
    let rows = store.fetch(lookup).await?;
    let (access, devices) = (own.access(&rows)?, rows.get(devices)?.unwrap_or_default());
    let device = match devices.into_iter().find(|device| device.id == id) {
        // The erasure removes the device once no call can still be noting an outcome for it.
        Some(_) if access.erasing => return Ok(Step::Done(Outcome::Skipped)),
        Some(device) if device.is_revoked(&access) => return Ok(Step::Revoked(device)),
        Some(device) => device,
        None => return Ok(Step::Done(Outcome::Skipped)),
    };
    let (recipient, shown) = (own.recipient(&rows)?, unstored.or(rows.get(stored).ok().flatten()));
    let Shown { through, cleared_seq, .. } = shown.clone().unwrap_or_default();
    let showing = shown.filter(|shown| !shown.is_cleared);
    let ending = match (&showing, &recipient) {
        (None, _) => None,
        (Some(shown), _) if shown.seq <= own.floor(&rows)? => Some(NotificationType::Deleted),
        (Some(shown), Some(recipient)) => ending_of(push, recipient, shown.seq).await?,
        (Some(_), None) => Some(NotificationType::Read),
    };
    if let Some(recipient) = &recipient {
        let search = Search { store, recipient, through, now_ms };
        if let Some(news) = search.news(&job.burst).await? {
            let unread = showing.filter(|_| ending.is_none());
            let is_first_mention = news.message.mentions(&job.user)
                && !has_unread_mention(push, recipient, unread.as_ref()).await?;
            let sounded = match pace(unread, is_first_mention, now_ms) {
                Pace::Wait(pause) => return Ok(Step::Done(Outcome::Later(pause))),
                Pace::Silently(replaced) => Some(replaced),
                Pace::WithSound => None,
            };
            return show(push, (recipient, device), news, sounded, cleared_seq).await;
        }
        let since = first_id_at(now_ms.saturating_sub(push.settings.retention.as_millis() as u64));
        // Some of the messages that the notification stood for may still be unread.
        if let Some(shown) = showing.as_ref().filter(|_| ending.is_some())
            && let Some(earlier) = search.before(shown, since).await?
        {
            return show(push, (recipient, device), earlier, showing, cleared_seq).await;
        }
    }
    if let Some((shown, ending)) = showing.zip(ending) {
        return clear(push, job, device, shown, ending).await;
    }
    match badge.and_then(|badge| unstored_badge.or(rows.get(badge).ok()?)) {
        Some(last @ 1..) if device.has_badge() => lower_badge(push, job, device, last).await,
        _ => Ok(Step::Done(Outcome::Skipped)),
    }
}

/// A badge also counts messages that caused no notification, and so must fall when those are read.
async fn lower_badge(push: &Push, job: &Job, device: Device, last: u64) -> Result<Step> {
    let badge = push.queries.totals(&job.user).await?.unread;
    if badge >= last {
        return Ok(Step::Done(Outcome::Skipped));
    }
    let notification = Notification::blank(NotificationType::Badge, badge);
    Ok(Step::Send(Box::new(Call {
        device,
        notification,
        message: None,
        shown: None,
        has_more: false,
    })))
}

async fn has_unread_mention(
    push: &Push,
    recipient: &Recipient,
    shown: Option<&Shown>,
) -> Result<bool> {
    let Some(seq) = shown.and_then(|shown| shown.mention) else { return Ok(false) };
    Ok(ending_of(push, recipient, seq).await?.is_none())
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
    News { seq, message, is_ahead }: News,
    sounded: Option<Shown>,
    cleared_seq: u64,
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
        mention: is_mention.then_some(seq).or(sounded.as_ref().and_then(|one| one.mention)),
        thread_seq: message.thread_seq,
        through: message
            .finished()
            .max(sounded.as_ref().map(|one| one.through).unwrap_or_default()),
        sent_at: now_ms,
        sounded_at: sounded.map_or(now_ms, |one| one.sounded_at),
        is_cleared: false,
        cleared_seq,
    };
    Ok(Step::Send(Box::new(Call {
        device,
        notification,
        message: Some(message.id),
        shown: Some(shown),
        has_more: is_ahead,
    })))
}

async fn clear(
    push: &Push,
    job: &Job,
    device: Device,
    shown: Shown,
    ending: NotificationType,
) -> Result<Step> {
    let shown = Shown { is_cleared: true, cleared_seq: shown.cleared_seq.max(shown.seq), ..shown };
    // A browser can at least put a notice in the place of a deleted message's text.
    if ending == NotificationType::Read && !push.settings.services.takes_silent(&device.address) {
        return Ok(Step::Forget(shown));
    }
    let badge = push.queries.totals(&job.user).await?.unread;
    let notification = Notification {
        thread_seq: shown.thread_seq,
        ..about(ending, job.burst.conversation, shown.seq, badge)
    };
    Ok(Step::Send(Box::new(Call {
        device,
        notification,
        message: None,
        shown: Some(shown),
        has_more: false,
    })))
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
