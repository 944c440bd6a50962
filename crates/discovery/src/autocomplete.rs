//! `user.suggest`.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_delivery::command::target;
use tidings_protocol::{
    ConversationId, Error, Kind, UserId, answer::Users, frame::encode, request::UserSuggest,
};
use tidings_queries::{
    budget::Budget,
    conversation_access::{self, ConversationAccess},
    unavailable,
};
use tidings_schema::{
    ids::kind_of, lists::ListRow, permission::Operation, record::ChannelHead, tables,
};
use tidings_store::{Result, UnlessUnreadable};

use crate::{Discovery, parse_query, suggestion_count, words::Query};

/// How many of the user's latest conversations are searched, and how many of them may be large.
const CONVERSATIONS: usize = 1000;
const LARGE_GROUPS: usize = 100;
const MEMBERS_PER_READ: usize = 4096;
const CONCURRENT_READS: usize = 8;
/// The most candidates of one kind that are checked against the store.
const MOST_CHECKED: usize = 4096;

/// A match, and what must be true before the user is shown it.
struct Candidate {
    user: UserId,
    proof: Proof,
}

enum Proof {
    None,
    /// The user has them as a contact, and they must have the user.
    Contact,
    MemberOfAny(Vec<ConversationId>),
}

/// One request's way through its candidates, best first.
struct Search<'a> {
    discovery: &'a Discovery,
    viewer: &'a UserId,
    query: Query,
    limit: usize,
    /// The user, those whom they have blocked, and those who are found or may not be suggested.
    settled: BTreeSet<UserId>,
    found: Vec<UserId>,
}

impl Discovery {
    pub async fn complete_name(
        &self,
        viewer: &UserId,
        request: UserSuggest,
    ) -> std::result::Result<Users, Error> {
        let UserSuggest { prefix, conversation, to, limit } = request;
        let (query, limit) = (parse_query("prefix", &prefix)?, suggestion_count(limit)?);
        let mut within = None;
        if conversation.is_some() || to.is_some() {
            let target = target(Some(viewer), conversation, to)?;
            let access =
                conversation_access::preview(&self.queries.store, Some(viewer), target).await?;
            access.check(Operation::SeeMembers)?;
            within = Some(access);
        }
        self.names.catch_up().await?;
        let (settled, found) = ([viewer.clone()].into(), Vec::new());
        let search = Search { discovery: self, viewer, query, limit, settled, found };
        let read = async { self.queries.profiles.stored(search.run(within).await?).await };
        let (mut users, mut budget) = (read.await.map_err(unavailable)?, Budget::new(limit));
        users.retain(|profile| budget.admits(encode(profile).len()));
        Ok(Users { users })
    }

    /// Brings the set of a large group's members, or a channel's followers, up to `state`.
    async fn read_members(&self, conversation: ConversationId, state: ChannelHead) -> Result<()> {
        loop {
            let from = self.names.view.write().members_to_read(conversation, &state);
            let Some(from) = from else { return Ok(()) };
            let rows =
                self.queries.store.followers(conversation, &state, from, MEMBERS_PER_READ).await?;
            let until =
                rows.get(MEMBERS_PER_READ - 1).map_or(state.follows_ever, |(last, _)| last + 1);
            let users: Vec<_> = rows.into_iter().map(|(_, user)| user).collect();
            self.names.view.write().add_members(conversation, (from, until), &users);
        }
    }
}

impl Search<'_> {
    async fn run(mut self, within: Option<ConversationAccess>) -> Result<Vec<UserId>> {
        let queries = &self.discovery.queries;
        let sets = queries.store.sets(self.viewer).await?;
        let (latest, contacts, blocks) = try_join!(
            queries.latest_conversations(self.viewer, CONVERSATIONS),
            sets.contacts(),
            sets.blocks()
        )?;
        self.settled.extend(blocks);
        let peers = latest.iter().filter_map(|row| row.membership.peer.clone()).collect();
        match within {
            Some(access) => self.search_within(access, peers, contacts).await?,
            None => self.search_everywhere(&latest, peers, contacts).await?,
        }
        Ok(self.found)
    }

    async fn search_within(
        &mut self,
        access: ConversationAccess,
        peers: Vec<UserId>,
        contacts: BTreeSet<UserId>,
    ) -> Result<()> {
        let place = access.conversation;
        let known = peers.into_iter().chain(contacts).collect();
        self.try_each(known, || Proof::MemberOfAny(vec![place])).await?;
        if access.kind == Kind::Channel || access.state.is_large {
            self.search_large(vec![(place, access.state)]).await
        } else {
            let members = self.discovery.queries.store.members(place).await?;
            self.try_each(members, || Proof::None).await
        }
    }

    async fn search_everywhere(
        &mut self,
        latest: &[ListRow],
        peers: Vec<UserId>,
        contacts: BTreeSet<UserId>,
    ) -> Result<()> {
        let (store, viewer) = (&self.discovery.queries.store, self.viewer);
        self.try_each(peers, || Proof::None).await?;
        self.try_each(contacts.into_iter().collect(), || Proof::Contact).await?;
        let groups = latest.iter().filter(|row| kind_of(row.conversation) == Kind::Group);
        let (large, small): (Vec<_>, Vec<_>) = groups.partition(|row| row.membership.is_logged());
        if !self.is_done() {
            let rosters: Vec<_> =
                small.iter().map(|row| tables::roster(row.conversation)).collect();
            let rosters =
                store.get_each(rosters).await?.into_iter().filter_map(|roster| roster.ok()?);
            self.try_each(rosters.flat_map(|roster| roster.users).collect(), || Proof::None)
                .await?;
        }
        if !self.is_done() {
            let ids: Vec<_> = large.iter().take(LARGE_GROUPS).map(|row| row.conversation).collect();
            let heads = self.discovery.queries.channels.get_many(ids.clone()).await?;
            self.search_large(
                ids.into_iter().zip(heads.iter().map(|cached| cached.state)).collect(),
            )
            .await?;
        }
        if self.discovery.queries.profiles.is_directory_open {
            let names = &self.discovery.names;
            self.try_more_and_more(|query, count| {
                let users = names.view.read().find_anybody(query, viewer, count);
                users.into_iter().map(|user| Candidate { user, proof: Proof::None }).collect()
            })
            .await?;
        }
        Ok(())
    }

    async fn search_large(
        &mut self,
        conversations: Vec<(ConversationId, ChannelHead)>,
    ) -> Result<()> {
        let (discovery, viewer) = (self.discovery, self.viewer);
        let ids: Vec<_> = conversations.iter().map(|(id, _)| *id).collect();
        let reads = stream::iter(conversations).map(|(id, state)| async move {
            discovery.read_members(id, state).await.unless_unreadable().map(drop)
        });
        reads.buffer_unordered(CONCURRENT_READS).try_collect::<()>().await?;
        self.try_more_and_more(|query, count| {
            let members = discovery.names.view.read().find_members(query, viewer, &ids, count);
            members
                .into_iter()
                .map(|(user, places)| Candidate { user, proof: Proof::MemberOfAny(places) })
                .collect()
        })
        .await
    }

    fn is_done(&self) -> bool {
        self.found.len() >= self.limit
    }

    async fn try_each(&mut self, mut users: Vec<UserId>, proof: impl Fn() -> Proof) -> Result<()> {
        {
            let (names, mut distinct) =
                (self.discovery.names.view.read(), foldhash::HashSet::default());
            users.retain(|user| distinct.insert(user.clone()) && names.matches(&self.query, user));
        }
        self.check(
            users
                .into_iter()
                .take(MOST_CHECKED)
                .map(|user| Candidate { user, proof: proof() })
                .collect(),
        )
        .await
    }

    /// Asks an index for ever more candidates, until enough have passed or it has no more.
    async fn try_more_and_more(
        &mut self,
        find: impl Fn(&Query, usize) -> Vec<Candidate>,
    ) -> Result<()> {
        let mut count = 2 * self.limit;
        while !self.is_done() && count <= MOST_CHECKED {
            let candidates = find(&self.query, count);
            let is_last = candidates.len() < count;
            self.check(candidates).await?;
            count = if is_last { usize::MAX } else { count * 4 };
        }
        Ok(())
    }

    async fn check(&mut self, mut candidates: Vec<Candidate>) -> Result<()> {
        let (store, viewer) = (&self.discovery.queries.store, self.viewer);
        candidates.retain(|one| !self.settled.contains(&one.user));
        for some in candidates.chunks(self.limit.max(16)) {
            if self.is_done() {
                break;
            }
            let users: Vec<_> = some.iter().map(|one| one.user.clone()).collect();
            let (mut contacts, mut memberships) = (Vec::new(), Vec::new());
            for Candidate { user, proof } in some {
                match proof {
                    Proof::None => {}
                    Proof::Contact => contacts.push(tables::contacts(user).at(viewer.clone())),
                    Proof::MemberOfAny(places) => {
                        memberships.extend(places.iter().map(|id| tables::membership(user, *id)))
                    }
                }
            }
            let (available, contacts, memberships) = try_join!(
                self.discovery.may_be_suggested(viewer, &users),
                store.get_many(contacts),
                store.get_many(memberships)
            )?;
            let (mut contacts, mut memberships) = (contacts.into_iter(), memberships.into_iter());
            for (Candidate { user, proof }, is_available) in some.iter().zip(available) {
                let is_proven = match proof {
                    Proof::None => true,
                    Proof::Contact => contacts.next().flatten().is_some(),
                    Proof::MemberOfAny(places) => {
                        memberships.by_ref().take(places.len()).flatten().count() > 0
                    }
                };
                if is_proven && self.settled.insert(user.clone()) && is_available && !self.is_done()
                {
                    self.found.push(user.clone());
                }
            }
        }
        Ok(())
    }
}
