//! Finds the recipients who have not acknowledged a message.

use std::collections::{HashMap, HashSet, hash_map};

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{
    ConversationId, EventId, Kind, UserId, limits::CROWD_MEMBERS, webhook::Undelivered,
};
use tidings_schema::{
    Cursor,
    changes::{Change, Entry},
    ids::kind_of,
    row::Range,
    tables,
    webhook_job::{Subject, WebhookJob},
};
use tidings_store::{Result, Store, UnlessUnreadable};

use crate::{context::Context, jobs::Jobs};

const MESSAGES_AT_ONCE: usize = 256;
const RECIPIENTS_AT_ONCE: usize = 1024;
const CONCURRENT_READS: usize = 16;

/// Checks the first few of the entries. Returns a job for each recipient whose
/// devices have not acknowledged. Each user's cursors are read only once.
pub async fn check(context: &Context, entries: &[Entry]) -> Result<Jobs> {
    let entries = &entries[..entries.len().min(MESSAGES_AT_ONCE)];
    let (covered, lost, mut recipients) = recipients(context, entries).await?;
    let users: HashSet<_> = recipients.iter().map(|one| one.user.clone()).collect();
    let cursors = stream::iter(users)
        .map(|user| async move { Result::Ok((user.clone(), acknowledged(context, &user).await?)) });
    let cursors: HashMap<_, _> = cursors.buffer_unordered(CONCURRENT_READS).try_collect().await?;
    recipients.retain(|one| !cursors[&one.user].has_seen(one.id));
    let job = |Recipient { id, conversation, seq, user }| WebhookJob {
        id,
        subject: Subject::Undelivered { conversation, seq, user },
    };
    Ok(Jobs { covered, lost, jobs: recipients.into_iter().map(job).collect() })
}

struct Recipient {
    id: EventId,
    conversation: ConversationId,
    seq: u64,
    user: UserId,
}

/// Returns how many entries it has covered, how many of them have a damaged list of members, and the
/// others' recipients. The log names no users, so the names come from the messages and those lists.
async fn recipients(
    Context { store, .. }: &Context,
    entries: &[Entry],
) -> Result<(usize, usize, Vec<Recipient>)> {
    let messages = entries.iter().enumerate().filter_map(|(at, entry)| match entry.change {
        Change::Message { conversation, seq, .. } => Some((at, entry.id, conversation, seq)),
        _ => None,
    });
    let messages: Vec<_> = messages.collect();
    let slots: Vec<_> = messages.iter().map(|&(.., id, seq)| tables::message(id, seq)).collect();
    let stored = store.get_each(slots).await?;
    let (mut recipients, mut members, mut lost) = (Vec::new(), HashMap::new(), 0);
    for ((at, id, conversation, seq), message) in messages.into_iter().zip(stored) {
        if recipients.len() >= RECIPIENTS_AT_ONCE {
            return Ok((at, lost, recipients));
        }
        let (sender, to, is_to_crowd, mentioned) = match message.unless_unreadable()? {
            Some(Some(one)) if !one.is_deleted() => {
                let mentioned = one.mentioned().to_vec();
                (one.from.user().cloned(), one.to, one.is_to_crowd, mentioned)
            }
            Some(_) => continue,
            // The jobs of a damaged message fail, which tells the operator.
            None => (None, None, false, Vec::new()),
        };
        let users = match (&to, members.entry((conversation, is_to_crowd))) {
            (Some(user), _) => Some(std::slice::from_ref(user)),
            (None, hash_map::Entry::Occupied(known)) => Option::as_deref(known.into_mut()),
            (None, hash_map::Entry::Vacant(unknown)) => unknown
                .insert(candidates(store, conversation, is_to_crowd).await.unless_unreadable()?)
                .as_deref(),
        };
        lost += usize::from(users.is_none());
        let users = users.unwrap_or_default();
        let all = users.iter().chain(mentioned.iter().filter(|user| !users.contains(user)));
        let others = all.filter(|user| Some(*user) != sender.as_ref()).cloned();
        recipients.extend(others.map(|user| Recipient { id, conversation, seq, user }));
    }
    Ok((entries.len(), lost, recipients))
}

/// The members who may want a notification. Of a message to a crowd, only those who asked for them.
async fn candidates(
    store: &Store,
    conversation: ConversationId,
    is_to_crowd: bool,
) -> Result<Vec<UserId>> {
    if kind_of(conversation) == Kind::Direct {
        return store.members(conversation).await;
    }
    let numbers: Vec<_> = match store.roster(conversation).await? {
        roster if !roster.is_large() => return Ok(roster.users),
        roster if is_to_crowd => roster.notified.iter().collect(),
        // Whoever has joined since the message has a higher number than all who got it.
        roster => roster.numbers.iter().take(CROWD_MEMBERS).collect(),
    };
    store.numbered_members(conversation, &numbers).await
}

/// The furthest position that any of the user's devices has acknowledged. Acknowledgements from
/// before a restore count, even if it added lanes, since those messages were delivered.
async fn acknowledged(Context { store, dataset, .. }: &Context, user: &UserId) -> Result<Cursor> {
    let mut furthest = dataset.place(dataset.lanes.all().map(|_| EventId::default()));
    let saved = store.scan(tables::cursors(user), Range::first(tables::STORED_DEVICES)).await;
    // Damaged cursors count as none: one extra notification is better than blocking all others.
    for (_, saved) in saved.unless_unreadable()?.unwrap_or_default() {
        if dataset.continues(&saved.cursor) {
            furthest.merge(&saved.cursor);
        }
    }
    Ok(furthest)
}

/// The data of the webhook, or `None` if the user does not need a notification.
pub async fn payload(
    context: &Context,
    id: EventId,
    (conversation, seq): (ConversationId, u64),
    user: &UserId,
) -> Result<Option<Undelivered>> {
    let store = &context.store;
    let (member, cursor) =
        try_join!(store.get(tables::membership(user, conversation)), acknowledged(context, user))?;
    let Some(member) = member.filter(|_| !cursor.has_seen(id)) else { return Ok(None) };
    let state = store.state_for(conversation, &member).await?;
    // Joining and reading raise `delivered_seq` too.
    let is_past = seq <= member.delivered_seq.max(member.hidden_seq).max(state.head.floor);
    let may_be_mentioned = member.last_mention.max(state.head.last_mention_of_all) >= seq;
    // The message is not read for a user who wants no notification of it in a group of any size.
    if is_past
        || member.refuses_notifications()
        || !(member.wants_notifications(false) || may_be_mentioned)
    {
        return Ok(None);
    }
    let (access, message, info, unread) = try_join!(
        store.get(tables::access(user)),
        store.get(tables::message(conversation, seq)),
        store.get(tables::info(conversation)),
        store.unread(conversation, state.head, &member),
    )?;
    if access.is_some_and(|access| access.shuts_out(context.clock.now_ms())) {
        return Ok(None);
    }
    let Some(message) = message.filter(|one| !one.is_deleted()) else { return Ok(None) };
    let mark = store
        .thread_marks((user, &member), conversation, message.thread_seq.as_slice())
        .await?
        .pop();
    let is_mentioned = message.mentions.as_ref().is_some_and(|mentions| mentions.include(user));
    let is_wanted = is_mentioned
        || (member.wants_notifications(message.is_to_crowd)
            && mark.is_none_or(|mark| mark.is_following()));
    let is_unread = mark.is_none_or(|mark| mark.read_seq < seq);
    let info = info.unwrap_or_default();
    Ok((is_wanted && is_unread).then(|| Undelivered {
        user: user.clone(),
        unread,
        kind: kind_of(conversation),
        title: info.title,
        external_id: info.external_id,
        message: message.to_wire(conversation, seq),
    }))
}
