//! The profiles and the group on one server, and what `user.suggest` must answer there.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use rand::rngs::SmallRng;
use serde_json::json;
use tidings_protocol::{
    ConversationId, PublicProfile, limits::DEFAULT_SUGGESTIONS, request::UserSuggest,
};

use crate::{
    members,
    requester::Requester,
    server::Server,
    texts::{Texts, Typed, Typing},
    wire::User,
};

const OWNER: User = User(0);
const BUSY: User = User(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    /// The group's owner, who searches within it.
    Mention,
    /// Somebody in no conversation, who searches everybody.
    Newcomer,
    /// A member with many direct conversations, who searches those, the group and everybody.
    Busy,
}

/// User `n` has name `n`. The first users are the members, and the last are the busy one's peers.
pub struct People<'a> {
    names: &'a Texts,
    profiles: u32,
    members: u32,
    first_peer: u32,
    group: ConversationId,
}

impl<'a> People<'a> {
    pub async fn create(
        server: &Server,
        names: &'a Texts,
        profiles: u32,
        members: u32,
        conversations: u32,
    ) -> Result<Self> {
        let (backend, first_peer) =
            (server.backend(), profiles.saturating_sub(conversations).max(BUSY.0 + 1));
        let profile = |user| json!({"actor": User(user).to_string(), "name": names.written(user)});
        backend.call_all("profile.set", (0..profiles).map(profile)).await?;
        let mut owner = Requester::connect(server, OWNER).await?;
        let group = members::create_group(&mut owner, OWNER.0 + 1..members).await?;
        let greeting =
            |peer| json!({"actor": User(peer).to_string(), "to": BUSY.to_string(), "body": "hi"});
        backend.call_all("message.send", (first_peer..profiles).map(greeting)).await?;
        Ok(Self { names, profiles, members, first_peer, group })
    }

    pub async fn connect(&self, server: &Server, asker: Asker) -> Result<Requester> {
        Requester::connect(server, self.user(asker)).await
    }

    /// Looks for somebody at random, and checks the answer.
    pub async fn time(
        &self,
        requester: &mut Requester,
        asker: Asker,
        typing: Typing,
        random: &mut SmallRng,
    ) -> Result<Duration> {
        let typed = self.names.type_one(typing, self.findable(asker), random);
        let conversation = (asker == Asker::Mention).then_some(self.group);
        let request = UserSuggest { conversation, ..UserSuggest::new(typed.text.clone()) };
        let (answer, time) = requester.time(request).await?;
        let checked = self.check(asker, &typed, &answer.users);
        checked.with_context(|| format!("the answer for {:?} is wrong", typed.text))?;
        Ok(time)
    }

    fn user(&self, asker: Asker) -> User {
        match asker {
            Asker::Mention => OWNER,
            Asker::Newcomer => User(self.profiles),
            Asker::Busy => BUSY,
        }
    }

    fn findable(&self, asker: Asker) -> u32 {
        if asker == Asker::Mention { self.members } else { self.profiles }
    }

    fn check(&self, asker: Asker, typed: &Typed, profiles: &[PublicProfile]) -> Result<()> {
        let (me, findable) = (self.user(asker).0, self.findable(asker));
        let matches = |user: &u32| *user != me && self.names.matches(typed, *user);
        let mut found = Vec::new();
        for PublicProfile { user, name, .. } in profiles {
            let User(number) = User::of(user)?;
            ensure!(number < findable && matches(&number), "{user:?} does not belong in it");
            ensure!(*name == Some(self.names.written(number)), "{user:?} has another name");
            found.push(number);
        }
        ensure!(BTreeSet::from_iter(&found).len() == found.len(), "somebody is in it twice");
        // Whoever is in an earlier of these ranges must be shown first.
        let others = self.members.min(self.first_peer)..self.first_peer;
        let ranks = match asker {
            Asker::Busy => [self.first_peer..findable, 0..others.start, others],
            _ => [0..findable, 0..0, 0..0],
        };
        let rank_of = |user: u32| ranks.iter().position(|rank| rank.contains(&user));
        let expected = ranks.clone().into_iter().flatten().filter(matches);
        ensure!(
            expected.take(DEFAULT_SUGGESTIONS).map(rank_of).eq(found.into_iter().map(rank_of)),
            "somebody is missing or out of order"
        );
        Ok(())
    }
}
