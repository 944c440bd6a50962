//! Reads from the store all that a batch needs, so that its rules do no I/O.

use std::collections::BTreeMap;

use foldhash::HashSet;
use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{ConversationId, Kind, UserId};
use tidings_schema::{
    ids::{self, kind_of},
    listing::{Details, Listing},
    record::{ChannelHead, Info, Membership},
    tables,
};
use tidings_store::{Result, Store, UnlessUnreadable};

use crate::{
    batch::{Batch, undecided_count},
    cache::Cache,
    capacity::{List, ListCapacity},
    conversation::{Conversation, Conversations, Members, WantedFollowers},
    draft::Loaded,
    features::Command,
    loader::{Loader, Wanted},
    records::WantedRecords,
    submission::Submission,
};

const CONCURRENT_READS: usize = 32;

/// Loads in two rounds: the conversations and the commands' first reads, and then what the commands
/// ask for in view of those.
pub async fn load<'a>(
    store: &Store,
    cache: &mut Cache,
    capacity: &mut ListCapacity,
    submissions: &'a mut [Submission],
    lane: u16,
    now_ms: u64,
) -> Result<(Batch<'a>, Loaded)> {
    let (mut conversations, missing) = take_cached(cache, submissions);
    let commands = submissions.iter().flat_map(Submission::undecided);
    let first = commands.filter_map(Command::first_read).collect();
    let (mut unreadable, records) = try_join!(
        read_missing(store, missing, &mut conversations),
        // A send uses two rows: its key and its message.
        WantedRecords::starting_with(first, 2 * undecided_count(submissions), store),
    )?;

    let mut loader = Loader::new(lane, &conversations, records);
    let batch = Batch::prepare(submissions, &mut loader);
    let Wanted { records, counts, mut followers, earliest } = loader.finish();
    unreadable.extend(want_earliest(store, &conversations, earliest, &mut followers).await?);

    capacity.forget_oldest();
    let stale: Vec<_> = counts
        .into_lists()
        .filter(|(user, list, wanted)| capacity.must_count(user, *list, *wanted, now_ms))
        .collect();
    let counts = concurrently(stale, |(user, list, wanted)| async move {
        // One user's damaged list must not keep the others out of a new group.
        let count = count(store, &user, list).await.unless_unreadable()?.unwrap_or(0);
        Ok((user, list, count, wanted))
    });
    let followers = concurrently(followers, |(id, users)| async move {
        Ok((id, memberships(store, id, users.into_iter().collect()).await.unless_unreadable()?))
    });
    let (counts, followers, records) = try_join!(counts, followers, records.fetch(store))?;

    for (user, list, count, wanted) in counts {
        capacity.counted(user, list, count, wanted, now_ms);
    }
    for (id, followers) in followers {
        let Some(followers) = followers else {
            unreadable.insert(id);
            continue;
        };
        if let Some(channel) = conversations.get_mut(&id) {
            followers
                .into_iter()
                .for_each(|(user, membership)| channel.members.load(user, membership));
        }
    }
    Ok((batch, Loaded { conversations, unreadable, records }))
}

async fn count(store: &Store, user: &UserId, list: List) -> Result<usize> {
    let sets = store.sets(user).await?;
    Ok(match list {
        List::Follows => sets.follows().await?.len(),
        List::Blocks => sets.blocks().await?.len(),
        List::Contacts => sets.contacts().await?.len(),
        List::Dismissals => store.dismissals(user).await?.len(),
        List::AddedGroups | List::ChosenGroups => {
            let (groups, is_chosen) = (sets.large_groups().await?, list == List::ChosenGroups);
            groups.iter().filter(|(_, group)| group.is_chosen == is_chosen).count()
        }
    })
}

/// Adds the names of large groups' earliest members to `wanted`. Returns the groups that are damaged.
async fn want_earliest(
    store: &Store,
    conversations: &Conversations,
    earliest: BTreeMap<ConversationId, usize>,
    wanted: &mut WantedFollowers,
) -> Result<Vec<ConversationId>> {
    let found = concurrently(earliest, |(id, count)| async move {
        let numbers = conversations
            .get(&id)
            .into_iter()
            .flat_map(|group| group.roster.in_order_of_succession());
        let numbers: Vec<_> = numbers.take(count).collect();
        Ok((id, store.numbered_members(id, &numbers).await.unless_unreadable()?))
    });
    let mut unreadable = Vec::new();
    for (id, users) in found.await? {
        match users {
            Some(users) => wanted.entry(id).or_default().extend(users),
            None => unreadable.push(id),
        }
    }
    Ok(unreadable)
}

async fn concurrently<I, T, F: Future<Output = Result<T>>>(
    items: impl IntoIterator<Item = I>,
    read: impl FnMut(I) -> F,
) -> Result<Vec<T>> {
    stream::iter(items).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await
}

/// The conversations that are not cached. A direct one has its pair, if a command names it.
type Missing = BTreeMap<ConversationId, Option<[UserId; 2]>>;

fn take_cached(cache: &mut Cache, submissions: &[Submission]) -> (Conversations, Missing) {
    let (mut conversations, mut missing) = (Conversations::default(), Missing::new());
    for submission in submissions {
        let actor = submission.submit.actor.user.as_ref();
        for target in submission.undecided().iter().filter_map(|command| command.target()) {
            let id = target.conversation;
            if conversations.contains_key(&id) {
                continue;
            }
            if let Some(cached) = cache.take(id) {
                conversations.insert(id, cached);
            } else {
                let pair = missing.entry(id).or_default();
                let named = |peer: &UserId| [actor.unwrap_or(peer).clone(), peer.clone()];
                *pair = pair.take().or_else(|| target.peer.as_ref().map(named));
            }
        }
    }
    (conversations, missing)
}

/// Returns the conversations whose rows are damaged.
async fn read_missing(
    store: &Store,
    missing: Missing,
    conversations: &mut Conversations,
) -> Result<HashSet<ConversationId>> {
    let found = concurrently(missing, |(id, pair)| async move {
        let found = if kind_of(id) == Kind::Direct {
            direct(store, id, pair).await
        } else {
            group_or_channel(store, id).await.map(Some)
        };
        Ok((id, found.unless_unreadable()?))
    });
    let mut unreadable = HashSet::default();
    for (id, found) in found.await? {
        match found {
            Some(found) => conversations.extend(found.map(|conversation| (id, conversation))),
            None => drop(unreadable.insert(id)),
        }
    }
    Ok(unreadable)
}

async fn direct(
    store: &Store,
    id: ConversationId,
    pair: Option<[UserId; 2]>,
) -> Result<Option<Conversation>> {
    let pair = match pair {
        Some(pair) => Some(pair),
        None => store.get(tables::info(id)).await?.and_then(|info| info.pair),
    };
    let Some(pair @ [a, b]) = &pair else { return Ok(None) };
    let blocks = store.get_many([tables::blocks(a).at(b.clone()), tables::blocks(b).at(a.clone())]);
    let (memberships, blocks) = try_join!(memberships(store, id, pair.to_vec()), blocks)?;
    let info =
        (!memberships.is_empty()).then(|| Info { pair: Some(pair.clone()), ..Info::default() });
    let mut conversation = assemble(store, id, info, memberships).await?;
    // After an erasure the stored pair lacks the erased name, which only a command can supply.
    conversation.pair = (ids::direct(a, b) == id).then(|| pair.clone());
    conversation.blockers =
        pair.iter().zip(blocks).filter_map(|(user, block)| block.map(|()| user.clone())).collect();
    Ok(Some(conversation))
}

async fn group_or_channel(store: &Store, id: ConversationId) -> Result<Conversation> {
    let (info, mut roster) = try_join!(store.get(tables::info(id)), store.roster(id))?;
    let members = memberships(store, id, std::mem::take(&mut roster.users)).await?;
    let mut conversation = assemble(store, id, info, members).await?;
    conversation.roster = roster;
    if let Some(info) = conversation.info.as_ref().filter(|info| info.was_ever_listed()) {
        // Messages matter more than the counts, so a lost row only starts those again.
        let stored = store.get(tables::listing(id)).await.unless_unreadable()?.flatten();
        conversation.is_listing_changed = stored.is_none();
        let details = info.is_listed(conversation.kind).then(|| Details::of(info));
        conversation.listing = Some(Box::new(Listing { details, ..stored.unwrap_or_default() }));
    }
    Ok(conversation)
}

async fn assemble(
    store: &Store,
    id: ConversationId,
    info: Option<Info>,
    memberships: Vec<(UserId, Membership)>,
) -> Result<Conversation> {
    let has_head = |member: &Membership| kind_of(id) != Kind::Channel && !member.is_logged();
    let state = match memberships.first().filter(|(_, member)| has_head(member)) {
        Some((_, member)) => ChannelHead { head: member.head, ..ChannelHead::default() },
        None => store.get(tables::channel_head(id)).await?.unwrap_or_default(),
    };
    let mut members = Members::default();
    memberships.into_iter().for_each(|(user, membership)| members.load(user, membership));
    Ok(Conversation::new(id, info, state, members))
}

/// The memberships of those among `users` who are members.
async fn memberships(
    store: &Store,
    id: ConversationId,
    users: Vec<UserId>,
) -> Result<Vec<(UserId, Membership)>> {
    let slots: Vec<_> = users.iter().map(|user| tables::membership(user, id)).collect();
    Ok(users
        .into_iter()
        .zip(store.get_many(slots).await?)
        .filter_map(|(user, found)| Some((user, found?)))
        .collect())
}
