//! Finds the members whom some messages may concern. The change log names no users.

use std::{collections::BTreeSet, hash::Hash, sync::Arc};

use futures_util::try_join;
use indexmap::IndexSet;
use serde::de::DeserializeOwned;
use tidings_protocol::{Kind, Mentions, UserId};
use tidings_schema::{
    ids::kind_of,
    notification_queue::{Burst, FanOut, Priority},
    record::{ChannelHead, Head, Membership, Message, Roster},
    row::Slot,
    tables,
};
use tidings_store::{Result, Store, UnlessUnreadable};

const MEMBERS_PER_TURN: usize = 256;

/// One value for each key. A busy conversation has many messages in a batch, but is read only once.
async fn read_once_each<K: Eq + Hash, T: DeserializeOwned>(
    store: &Store,
    keys: impl Iterator<Item = K>,
    slot: impl Fn(K) -> Slot<T>,
) -> Result<Vec<Result<Option<Arc<T>>>>> {
    let mut distinct = IndexSet::<K, foldhash::fast::RandomState>::default();
    let places = Vec::from_iter(keys.map(|key| distinct.insert_full(key).0));
    let values = store.get_each(Vec::from_iter(distinct.into_iter().map(slot))).await?.into_iter();
    let values = Vec::from_iter(values.map(|value| Ok(value?.map(Arc::new))));
    Ok(places.into_iter().map(|at| values[at].clone()).collect())
}

/// A member who may be owed a notification of a burst.
pub struct Candidate {
    pub burst: Burst,
    pub user: UserId,
    pub priority: Priority,
    /// That of a conversation with a log, whose members have no current copy.
    head: Option<Arc<Head>>,
}

impl Candidate {
    fn new(burst: Burst, user: UserId, priority: Priority) -> Self {
        Self { burst, user, priority, head: None }
    }
}

/// A candidate whose membership has been read.
pub struct Screened {
    pub candidate: Candidate,
    /// `None` if the user has left, or if the row is damaged.
    pub member: Option<Arc<Membership>>,
    /// If false, the membership alone shows that no notification is owed.
    pub may_be_owed: bool,
}

/// Reads the candidates' memberships, and gives priority to mentions in small groups.
pub async fn screen(store: &Store, candidates: Vec<Candidate>) -> Result<Vec<Screened>> {
    let keys = candidates.iter().map(|one| (&one.user, one.burst.conversation));
    let members = read_once_each(store, keys, |(user, id)| tables::membership(user, id)).await?;
    let screened = candidates.into_iter().zip(members).map(|(mut candidate, member)| {
        // The job of a damaged row fails, which tells the operator.
        let (is_damaged, member) = (member.is_err(), member.ok().flatten());
        let Candidate { burst, priority, head, .. } = &mut candidate;
        let may_be_owed = member.as_ref().map_or(is_damaged, |member| {
            if *priority == Priority::SmallGroup && member.last_mention >= burst.first_seq {
                *priority = Priority::Personal;
            }
            member.may_be_notified(burst, head.as_deref().unwrap_or(&member.head))
        });
        Screened { candidate, member, may_be_owed }
    });
    Ok(screened.collect())
}

/// What has been found for some bursts.
#[derive(Default)]
pub struct Audience {
    pub candidates: Vec<Candidate>,
    pub fan_outs: Vec<FanOut>,
    /// How many bursts have a damaged list of members.
    pub lost: u64,
}

pub async fn of_direct(store: &Store, bursts: &[Burst]) -> Result<Audience> {
    let infos =
        read_once_each(store, bursts.iter().map(|burst| burst.conversation), tables::info).await?;
    let mut audience = Audience::default();
    for (burst, info) in bursts.iter().zip(infos) {
        audience.lost += u64::from(info.is_err());
        let Some([one, other]) = info.ok().flatten().and_then(|info| info.pair.clone()) else {
            continue;
        };
        let users = (one != other).then_some(one).into_iter().chain([other]);
        audience
            .candidates
            .extend(users.map(|user| Candidate::new(*burst, user, Priority::Personal)));
    }
    Ok(audience)
}

pub async fn of_small_groups(store: &Store, bursts: &[Burst]) -> Result<Audience> {
    let rosters =
        read_once_each(store, bursts.iter().map(|burst| burst.conversation), tables::roster)
            .await?;
    let mut audience = Audience::default();
    for (burst, roster) in bursts.iter().zip(rosters) {
        audience.lost += u64::from(roster.is_err());
        match roster.ok().flatten().unwrap_or_default() {
            // It has grown since the message.
            roster if roster.is_large() => audience.add(of_large(store, *burst).await?),
            roster => audience.candidates.extend(
                roster
                    .users
                    .iter()
                    .map(|user| Candidate::new(*burst, user.clone(), Priority::SmallGroup)),
            ),
        }
    }
    Ok(audience)
}

impl Audience {
    pub fn add(&mut self, other: Self) {
        self.candidates.extend(other.candidates);
        self.fan_outs.extend(other.fan_outs);
        self.lost += other.lost;
    }
}

/// The users whom the messages name, and a fan-out for the other members.
pub async fn of_large(store: &Store, burst: Burst) -> Result<Audience> {
    let Burst { conversation, first_seq, last_seq, .. } = burst;
    let slots =
        Vec::from_iter((first_seq..=last_seq).map(|seq| tables::message(conversation, seq)));
    let (messages, members) = try_join!(store.get_each(slots), async {
        members_of(store, &burst).await.unless_unreadable()
    })?;
    let is_channel = kind_of(conversation) == Kind::Channel;
    let (mut named, mut is_for_everybody) = (BTreeSet::new(), false);
    for message in messages.iter().flatten().flatten() {
        named.extend(names_in(message).cloned());
        is_for_everybody |=
            message.mentions == Some(Mentions::All) || !(message.is_to_crowd || is_channel);
    }
    // The jobs of a damaged message fail, which tells the operator.
    is_for_everybody |= !is_channel && messages.iter().any(Result::is_err);
    let members_left = members.as_ref().map_or(0, |(roster, head)| match is_for_everybody {
        false => roster.notified.len(),
        true if is_channel || roster.is_large() => head.followers,
        true => roster.users.len() as u64,
    });
    let fan_out = FanOut { burst, is_for_everybody, next_number: 0, members_left };
    let head = members.as_ref().and_then(|(_, state)| logged_head(&burst, state));
    let candidate =
        |user| Candidate { head: head.clone(), ..Candidate::new(burst, user, Priority::Personal) };
    Ok(Audience {
        candidates: named.into_iter().map(candidate).collect(),
        fan_outs: Vec::from_iter((members_left > 0).then_some(fan_out)),
        lost: u64::from(members.is_none()),
    })
}

fn logged_head(burst: &Burst, state: &ChannelHead) -> Option<Arc<Head>> {
    (state.is_large || kind_of(burst.conversation) == Kind::Channel).then(|| Arc::new(state.head))
}

/// The sender is among them, because writing can mark a notified message as read.
fn names_in(message: &Message) -> impl Iterator<Item = &UserId> {
    message.mentioned().iter().chain(message.from.user())
}

async fn members_of(store: &Store, burst: &Burst) -> Result<(Roster, ChannelHead)> {
    let state = store.get(tables::channel_head(burst.conversation));
    let (roster, state) = try_join!(store.roster(burst.conversation), state)?;
    Ok((roster, state.unwrap_or_default()))
}

/// The fan-out's next page of members, and what is left of it after them.
pub async fn next_page(store: &Store, fan_out: FanOut) -> Result<(Vec<Candidate>, Option<FanOut>)> {
    let FanOut { burst, is_for_everybody, next_number, members_left } = fan_out;
    let (conversation, is_single) = (burst.conversation, burst.first_seq == burst.last_seq);
    let single = is_single.then(|| tables::message(conversation, burst.first_seq));
    let ((roster, state), single) = try_join!(members_of(store, &burst), store.get_each(single))?;
    let is_channel = kind_of(conversation) == Kind::Channel;
    let (users, last_number) = if is_channel && is_for_everybody {
        let page = store.followers(conversation, &state, next_number, MEMBERS_PER_TURN).await?;
        let last_number = page.get(MEMBERS_PER_TURN - 1).map(|(number, _)| *number);
        (page.into_iter().map(|(_, user)| user).collect(), last_number)
    } else if is_channel || roster.is_large() {
        let mut numbers = if is_for_everybody { &roster.numbers } else { &roster.notified }.iter();
        numbers.advance_to(next_number);
        let page = Vec::from_iter(numbers.take(MEMBERS_PER_TURN));
        (
            store.numbered_members(conversation, &page).await?,
            page.get(MEMBERS_PER_TURN - 1).copied(),
        )
    } else {
        (roster.users, None)
    };
    // These have had their turn. In a longer burst their second job finds nothing to do.
    let named = BTreeSet::from_iter(single.iter().flatten().flatten().flat_map(names_in));
    let head = logged_head(&burst, &state);
    let candidate =
        |user| Candidate { head: head.clone(), ..Candidate::new(burst, user, Priority::Bulk) };
    let members_left = members_left.saturating_sub(MEMBERS_PER_TURN as u64);
    Ok((
        users.into_iter().filter(|user| !named.contains(user)).map(candidate).collect(),
        last_number.map(|last| FanOut { next_number: last + 1, members_left, ..fan_out }),
    ))
}
