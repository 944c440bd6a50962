//! Finds the recipients who have not acknowledged a message.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{ConversationId, EventId, UserId, webhook::Undelivered};
use tidings_schema::{
    Cursor,
    ids::kind_of,
    notice::{Notice, Subject},
    row::Range,
    tables,
};
use tidings_store::{Result, UnlessUnreadable};

use crate::Webhooks;

const RECIPIENTS_AT_ONCE: usize = 1024;
const CONCURRENT_READS: usize = 16;

/// Goes through the first of the checks. Returns how many, and a notice for each of their
/// recipients whose devices have not acknowledged. A user's cursors are read once for all.
pub async fn sift(webhooks: &Webhooks, checks: &[Notice]) -> Result<(usize, Vec<Notice>)> {
    let (mut count, mut owed, mut members) = (0, Vec::new(), HashMap::new());
    while owed.len() < RECIPIENTS_AT_ONCE
        && let Some(Notice { id, subject }) = checks.get(count)
    {
        count += 1;
        match subject {
            Subject::Owed { conversation, seq, user } => {
                owed.push((*id, *conversation, *seq, user.clone()))
            }
            Subject::OwedToAll { conversation, seq, sender } => {
                let members = match members.entry(*conversation) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        let members = webhooks.store.members(*conversation).await;
                        unknown.insert(members.unless_unreadable()?.unwrap_or_default())
                    }
                };
                let recipients = members.iter().filter(|user| Some(*user) != sender.as_ref());
                owed.extend(recipients.map(|user| (*id, *conversation, *seq, user.clone())));
            }
            Subject::Event(_) | Subject::Presence { .. } => {}
        }
    }
    let users: HashSet<_> = owed.iter().map(|(.., user)| user.clone()).collect();
    let cursors = stream::iter(users).map(|user| async move {
        Result::Ok((user.clone(), acknowledged(webhooks, &user).await?))
    });
    let cursors: HashMap<_, _> = cursors.buffer_unordered(CONCURRENT_READS).try_collect().await?;
    owed.retain(|(id, .., user)| !cursors[user].has_seen(*id));
    let notice = |(id, conversation, seq, user)| Notice {
        id,
        subject: Subject::Owed { conversation, seq, user },
    };
    Ok((count, owed.into_iter().map(notice).collect()))
}

/// The furthest that any of the user's devices has come. What was acknowledged before a restore was still delivered.
async fn acknowledged(Webhooks { store, dataset, .. }: &Webhooks, user: &UserId) -> Result<Cursor> {
    let mut furthest = dataset.place(dataset.lanes.all().map(|_| EventId::default()));
    let saved = store.scan(tables::cursors(user), Range::first(tables::STORED_DEVICES)).await;
    // A notification too many is better than holding up everybody else's.
    for (_, saved) in saved.unless_unreadable()?.unwrap_or_default() {
        dataset.honour(saved.cursor).inspect(|cursor| furthest.merge(cursor));
    }
    Ok(furthest)
}

/// `None` if there is no cause for a notification, or no longer.
pub async fn undelivered(
    webhooks: &Webhooks,
    id: EventId,
    (conversation, seq): (ConversationId, u64),
    user: &UserId,
) -> Result<Option<Undelivered>> {
    let store = &webhooks.store;
    let (member, cursor) =
        try_join!(store.get(tables::membership(user, conversation)), acknowledged(webhooks, user))?;
    // Joining, reading and writing all raise `delivered_seq` too.
    let member =
        member.filter(|member| !member.muted && member.delivered_seq.max(member.head.floor) < seq);
    let Some(member) = member.filter(|_| !cursor.has_seen(id)) else { return Ok(None) };
    let (access, message, info, unread) = try_join!(
        store.get(tables::access(user)),
        store.get(tables::message(conversation, seq)),
        store.get(tables::info(conversation)),
        store.unread(conversation, member.head, member.read_seq),
    )?;
    if access.is_some_and(|access| access.shuts_out(webhooks.clock.now_ms())) {
        return Ok(None);
    }
    let info = info.unwrap_or_default();
    Ok(message.filter(|message| !message.is_deleted()).map(|message| Undelivered {
        user: user.clone(),
        unread,
        kind: kind_of(conversation),
        title: info.title,
        external_id: info.external_id,
        message: message.to_wire(conversation, seq),
    }))
}
