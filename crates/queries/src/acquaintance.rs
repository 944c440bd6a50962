//! Whether one user can see another somewhere, which decides who may read a profile.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{ConversationId, Kind, Role, UserId};
use tidings_schema::{
    ids::{self, kind_of},
    record::Membership,
    room::Exposure,
    row::Range,
    tables,
};
use tidings_store::{Result, Store};

/// How many of a user's conversations are searched, if the viewer does not say where to look.
const CONVERSATIONS_SEARCHED: usize = 1000;
const CONCURRENT_USERS: usize = 16;

/// What a conversation holds of a user.
#[derive(Default)]
struct Trace {
    membership: Option<Membership>,
    /// The user left after writing or reacting.
    has_written: bool,
    has_left_lately: bool,
    has_asked: bool,
}

impl Trace {
    /// `role` is the viewer's. Without one, the viewer is an outsider who may read the messages.
    fn is_seen_by(&self, kind: Kind, role: Option<Role>) -> bool {
        let (member, is_admin) = (self.membership.as_ref(), role > Some(Role::Member));
        let has_written = member.is_some_and(|member| member.has_written);
        match (kind, role) {
            // Reacting counts as writing, and must not give a follower away.
            (Kind::Channel, _) => {
                member.is_some_and(|member| is_admin || (has_written && member.role > Role::Member))
            }
            (_, None) => has_written || self.has_written,
            (_, Some(_)) => {
                member.is_some()
                    || self.has_written
                    || self.has_left_lately
                    || (self.has_asked && is_admin)
            }
        }
    }
}

/// Returns those of `users` whom the viewer can see. `place` is a conversation to look in first.
/// Without `may_browse`, it counts only if the viewer is in it.
pub async fn among(
    store: &Store,
    viewer: &UserId,
    users: Vec<UserId>,
    place: Option<ConversationId>,
    may_browse: bool,
) -> Result<Vec<UserId>> {
    let (mut seen, mut rest): (Vec<_>, Vec<_>) = users.into_iter().partition(|user| user == viewer);
    let mut sift = |rest: &mut Vec<UserId>, found: Vec<bool>| {
        let mut found = found.into_iter();
        seen.extend(rest.extract_if(.., |_| found.next() == Some(true)));
    };
    if let Some(place) = place.filter(|place| kind_of(*place) != Kind::Direct && !rest.is_empty()) {
        let found = seen_in(store, viewer, &rest, place, may_browse).await?;
        sift(&mut rest, found);
    }
    let found = are_in_touch(store, viewer, &rest).await?;
    sift(&mut rest, found);
    let searches = stream::iter(rest.clone())
        .map(|user| async move { seen_anywhere(store, viewer, &user, may_browse).await });
    let found = searches.buffered(CONCURRENT_USERS).try_collect().await?;
    sift(&mut rest, found);
    Ok(seen)
}

/// The viewer's own contacts do not count, since anybody can add any id.
async fn are_in_touch(store: &Store, viewer: &UserId, users: &[UserId]) -> Result<Vec<bool>> {
    let direct: Vec<_> =
        users.iter().map(|user| tables::chats(viewer).at(ids::direct(viewer, user))).collect();
    let contact: Vec<_> =
        users.iter().map(|user| tables::contacts(user).at(viewer.clone())).collect();
    let (direct, contact) = try_join!(store.get_many(direct), store.get_many(contact))?;
    let has_peer = |direct: Option<Membership>| direct.is_some_and(|member| member.peer.is_some());
    Ok(direct
        .into_iter()
        .zip(contact)
        .map(|(direct, contact)| has_peer(direct) || contact.is_some())
        .collect())
}

async fn seen_in(
    store: &Store,
    viewer: &UserId,
    users: &[UserId],
    place: ConversationId,
    may_browse: bool,
) -> Result<Vec<bool>> {
    let (kind, role) =
        (kind_of(place), store.get(tables::membership(viewer, place)).await?.map(|own| own.role));
    if role.is_none() {
        let info = store.get(tables::info(place)).await?;
        if !may_browse
            || info.is_none_or(|info| info.exposure_to(viewer, kind) != Exposure::Messages)
        {
            return Ok(Vec::new());
        }
    }
    let members: Vec<_> = users.iter().map(|user| tables::membership(user, place)).collect();
    let written: Vec<_> = users.iter().map(|user| tables::written_in(user).at(place)).collect();
    let (members, written) = try_join!(store.get_many(members), store.get_many(written))?;
    let traces = members.into_iter().zip(written).map(|(membership, written)| Trace {
        membership,
        has_written: written.is_some(),
        ..Trace::default()
    });
    let mut seen: Vec<_> = traces.map(|trace| trace.is_seen_by(kind, role)).collect();
    if kind == Kind::Channel && seen.contains(&false) {
        let posters = latest_posters(store, place).await?;
        seen.iter_mut().zip(users).for_each(|(is_seen, user)| *is_seen |= posters.contains(user));
    }
    Ok(seen)
}

/// Only the posts themselves tell a former admin from a follower who has reacted.
async fn latest_posters(store: &Store, channel: ConversationId) -> Result<Vec<UserId>> {
    const POSTS: u64 = 200;
    let head = store.state(channel).await?.head;
    let seqs = head.seq.saturating_sub(POSTS).max(head.floor) + 1..=head.seq;
    let posts =
        store.get_each(seqs.map(|seq| tables::message(channel, seq)).collect::<Vec<_>>()).await?;
    Ok(posts.into_iter().filter_map(|post| post.ok()??.from.user().cloned()).collect())
}

async fn seen_anywhere(
    store: &Store,
    viewer: &UserId,
    user: &UserId,
    may_browse: bool,
) -> Result<bool> {
    let ((conversations, more), departures, requests) = try_join!(
        store.conversations_of(user, None, CONVERSATIONS_SEARCHED),
        store.scan(tables::departures(user), Range::last(CONVERSATIONS_SEARCHED)),
        store.scan(tables::own_join_requests(user), Range::first(CONVERSATIONS_SEARCHED)),
    )?;
    let mut traces = BTreeMap::<ConversationId, Trace>::new();
    for (id, one) in conversations {
        let has_written = one.has_written && one.membership.is_none();
        traces.insert(id, Trace { membership: one.membership, has_written, ..Trace::default() });
    }
    departures
        .iter()
        .for_each(|(_, one)| traces.entry(one.conversation).or_default().has_left_lately = true);
    requests.iter().for_each(|(id, _)| traces.entry(*id).or_default().has_asked = true);
    if more.is_some() {
        // The viewer's list may be the shorter one.
        let (own, _) = store.conversations_of(viewer, None, CONVERSATIONS_SEARCHED).await?;
        let own: Vec<_> = own.into_keys().filter(|id| kind_of(*id) != Kind::Direct).collect();
        let found = store
            .get_many(own.iter().map(|id| tables::membership(user, *id)).collect::<Vec<_>>())
            .await?;
        for (id, membership) in own.into_iter().zip(found) {
            traces.entry(id).or_default().membership = membership;
        }
    }
    traces.retain(|id, _| kind_of(*id) != Kind::Direct);
    let own = store
        .get_many(traces.keys().map(|id| tables::membership(viewer, *id)).collect::<Vec<_>>())
        .await?;
    let is_shared = traces.iter().zip(own).any(|((id, trace), own)| {
        own.is_some_and(|own| trace.is_seen_by(kind_of(*id), Some(own.role)))
    });
    Ok(is_shared || (may_browse && is_noted_public_writer(store, viewer, user, &traces).await?))
}

/// A list of contacts or blocks does not say where its people were seen. So for those, having
/// written anywhere in the directory that outsiders may read is enough.
async fn is_noted_public_writer(
    store: &Store,
    viewer: &UserId,
    user: &UserId,
    traces: &BTreeMap<ConversationId, Trace>,
) -> Result<bool> {
    let written: Vec<_> = traces
        .iter()
        .filter(|(id, trace)| trace.is_seen_by(kind_of(**id), None))
        .map(|(id, _)| *id)
        .collect();
    let noted =
        [tables::contacts(viewer).at(user.clone()), tables::blocks(viewer).at(user.clone())];
    if written.is_empty() || store.get_many(noted).await?.iter().all(Option::is_none) {
        return Ok(false);
    }
    let infos =
        store.get_many(written.iter().copied().map(tables::info).collect::<Vec<_>>()).await?;
    Ok(written.into_iter().map(kind_of).zip(infos).any(|(kind, info)| {
        info.is_some_and(|info| {
            info.is_listed(kind) && info.exposure_to(viewer, kind) == Exposure::Messages
        })
    }))
}
