//! `suggestion.list`.
//!
//! It draws on the members of the user's own groups, and on which listed groups those are in. It
//! never reads who follows a channel, so a channel is suggested only for its size.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{
    ConversationId, Error, JoinRule, Kind, Suggestion, SuggestionKind, SuggestionReason, UserId,
    answer::Suggestions, frame::encode, request::SuggestionList,
};
use tidings_queries::{budget::Budget, unavailable};
use tidings_schema::{
    ids::{self, kind_of},
    lists::ListRow,
    permission::check_reachable,
    row::Range,
    tables,
};
use tidings_store::{Result, UnlessUnreadable};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Discovery,
    similarity::{self, Neighbour, OwnGroup, OwnGroups},
    suggestion_count,
};

/// These bound a request's reads, whatever the size of the groups.
const OWN_CONVERSATIONS: usize = 1000;
const OWN_GROUPS: usize = 24;
const SAMPLED_MEMBERS: u64 = 64;
const NEIGHBOURS: usize = 64;
const CHATS_PER_NEIGHBOUR: usize = 256;
const CONCURRENT_READS: usize = 16;
/// The user cannot learn who is in a group by request, so no one person may give it away.
const FEWEST_NEIGHBOURS_IN_CLOSED_GROUP: usize = 3;

/// What is known of the user who asks.
struct Asker<'a> {
    user: &'a UserId,
    groups: OwnGroups,
    /// The conversations that the user is in or has dismissed. A person's is the direct one.
    known: BTreeSet<ConversationId>,
    limit: usize,
}

impl Discovery {
    pub async fn suggest(
        &self,
        user: &UserId,
        request: SuggestionList,
    ) -> std::result::Result<Suggestions, Error> {
        let limit = suggestion_count(request.limit)?;
        let asker = self.asker(user, limit).await.map_err(unavailable)?;
        let suggestions = match request.of {
            SuggestionKind::Users => self.people(&asker).await,
            SuggestionKind::Conversations => {
                self.catch_up_listings().await?;
                self.places(&asker).await
            }
        };
        let (mut suggestions, mut budget) = (suggestions.map_err(unavailable)?, Budget::new(limit));
        suggestions.retain(|one| budget.admits(encode(one).len()));
        Ok(Suggestions { suggestions })
    }

    async fn asker<'a>(&self, user: &'a UserId, limit: usize) -> Result<Asker<'a>> {
        let store = &self.queries.store;
        let (latest, dismissed, requests) = try_join!(
            self.queries.latest_conversations(user, OWN_CONVERSATIONS),
            store.dismissals(user),
            store.scan(tables::own_join_requests(user), Range::first(OWN_CONVERSATIONS)),
        )?;
        let own = latest.iter().map(|ListRow { conversation, .. }| *conversation);
        let groups: Vec<_> =
            own.clone().filter(|id| kind_of(*id) == Kind::Group).take(OWN_GROUPS).collect();
        let known = own
            .chain(dismissed.iter().map(|(id, _)| *id))
            .chain(requests.iter().map(|(id, _)| *id))
            .collect();
        let samples = stream::iter(groups).map(|id| async move {
            Result::Ok(self.sample(id, user).await.unless_unreadable()?.map(|group| (id, group)))
        });
        let samples: Vec<_> = samples.buffered(CONCURRENT_READS).try_collect().await?;
        Ok(Asker { user, groups: samples.into_iter().flatten().collect(), known, limit })
    }

    /// Each user gets their own sample of a large group, and the same one every time.
    async fn sample(&self, group: ConversationId, user: &UserId) -> Result<OwnGroup> {
        let store = &self.queries.store;
        let roster = store.roster(group).await?;
        let (size, mut sample) = if roster.is_large() {
            let size = roster.numbers.len();
            let (count, offset) = (size.min(SAMPLED_MEMBERS), xxh3_64(user.as_bytes()) % size);
            let numbers: Vec<_> = (0..count)
                .filter_map(|at| roster.numbers.select((offset + at * size / count) % size))
                .collect();
            (size, store.numbered_members(group, &numbers).await?)
        } else {
            (roster.users.len() as u64, roster.users)
        };
        sample.retain(|member| member != user);
        Ok(OwnGroup { size, sample })
    }

    /// The closest of the admitted neighbours, with all their groups.
    async fn neighbours(
        &self,
        asker: &Asker<'_>,
        admits: impl Fn(&UserId) -> bool,
    ) -> Result<Vec<Neighbour>> {
        let mut closest = similarity::neighbours(&asker.groups, xxh3_64(asker.user.as_bytes()));
        closest.retain(|one| admits(&one.user));
        closest.truncate(NEIGHBOURS);
        let reads = stream::iter(closest).map(|Neighbour { user, groups }| async move {
            let chats = self
                .queries
                .store
                .scan(tables::chats(&user), Range::first(CHATS_PER_NEIGHBOUR))
                .await;
            let chats = chats.unless_unreadable()?.into_iter().flatten().map(|(id, _)| id);
            let groups: BTreeSet<_> =
                chats.filter(|id| kind_of(*id) == Kind::Group).chain(groups).collect();
            Ok(Neighbour { user, groups: groups.into_iter().collect() })
        });
        reads.buffered(CONCURRENT_READS).try_collect().await
    }

    async fn people(&self, asker: &Asker<'_>) -> Result<Vec<Suggestion>> {
        let (store, me) = (&self.queries.store, asker.user);
        let sets = store.sets(me).await?;
        let (contacts, blocks) = try_join!(sets.contacts(), sets.blocks())?;
        let is_new = |user: &UserId| {
            !contacts.contains(user)
                && !blocks.contains(user)
                && !asker.known.contains(&ids::direct(me, user))
        };
        let closest =
            similarity::closest_first(&asker.groups, self.neighbours(asker, is_new).await?);
        let users: Vec<_> = closest.iter().map(|one| one.user.clone()).collect();
        let (available, settings, has_me) = try_join!(
            self.may_be_suggested(me, &users),
            store.get_many(users.iter().map(tables::settings).collect::<Vec<_>>()),
            store.get_many(
                users.iter().map(|user| tables::contacts(user).at(me.clone())).collect::<Vec<_>>()
            ),
        )?;
        let profiles = self.queries.profiles.stored(users).await?.into_iter().enumerate();
        let reachable = profiles.filter(|(at, profile)| {
            let settings = settings[*at].unwrap_or_default();
            available[*at]
                && check_reachable(&profile.user, settings, has_me[*at].is_some()).is_ok()
        });
        let suggestions = reachable.map(|(at, profile)| Suggestion {
            reason: SuggestionReason::SharedConversations,
            user: Some(profile.user.clone()),
            profile: Some(profile),
            shared: Some(closest[at].shared(&asker.groups).count() as u64),
            conversation: None,
            listing: None,
        });
        Ok(suggestions.take(asker.limit).collect())
    }

    async fn places(&self, asker: &Asker<'_>) -> Result<Vec<Suggestion>> {
        let tenant = self.queries.dataset.tenant_of(asker.user);
        let neighbours = self.neighbours(asker, |_| true).await?;
        // Some may turn out to be joined already, among more conversations than were read.
        let count = 2 * asker.limit;
        let (similar, summaries) = {
            let listings = self.listings.view.read();
            let candidates = similarity::their_groups(&asker.groups, &neighbours).into_iter();
            let mut summaries: Vec<_> = (candidates.filter(|(id, _)| !asker.known.contains(id)))
                .filter_map(|(id, neighbours)| {
                    listings.get(id).filter(|summary| match summary.join {
                        JoinRule::Open => true,
                        JoinRule::Request => neighbours >= FEWEST_NEIGHBOURS_IN_CLOSED_GROUP,
                        JoinRule::Invite => false,
                    })
                })
                .take(count)
                .collect();
            let similar: BTreeSet<_> = summaries.iter().map(|one| one.conversation).collect();
            let is_new = |id| !asker.known.contains(&id) && !similar.contains(&id);
            summaries.extend(listings.highest(
                tenant.clone(),
                count - similar.len(),
                |one| one.members,
                |entry| entry.summary.can_be_joined() && is_new(entry.summary.conversation),
            ));
            (similar, summaries)
        };
        let listed = self.describe(Some(asker.user), tenant.as_ref(), &summaries).await?;
        let unless_frozen = stream::iter(listed.into_iter().flatten().filter(|one| !one.joined))
            .map(|one| async move {
                let state = self.queries.store.state(one.conversation).await.unless_unreadable()?;
                Result::Ok(state.is_some_and(|state| !state.head.frozen).then_some(one))
            });
        let joinable: Vec<_> = unless_frozen.buffered(CONCURRENT_READS).try_collect().await?;
        let suggestions = joinable.into_iter().flatten().map(|listing| Suggestion {
            reason: match similar.contains(&listing.conversation) {
                true => SuggestionReason::SimilarMembers,
                false => SuggestionReason::Popular,
            },
            user: None,
            profile: None,
            shared: None,
            conversation: Some(listing.conversation),
            listing: Some(listing),
        });
        Ok(suggestions.take(asker.limit).collect())
    }
}
