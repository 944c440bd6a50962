//! `profile.get`.

use std::collections::BTreeSet;

use tidings_protocol::{
    ConversationId, Error, ErrorCode, PublicProfile, UserId, answer::Profiles, frame::encode,
    limits::PAGE_ITEMS, request::ProfileGet,
};
use tidings_schema::tables;
use tidings_store::{Result, Store};

use crate::{acquaintance, budget::Budget, error::unavailable};

/// Reads profiles as their viewer may see them. The caller has kept both within one tenant.
#[derive(Clone)]
pub struct ProfileReader {
    pub store: Store,
    /// Whether every user may find every other.
    pub is_directory_open: bool,
    /// Whether users may read conversations that they are not in.
    pub may_browse: bool,
}

impl ProfileReader {
    /// A viewer of `None` is the system.
    pub async fn get(
        &self,
        viewer: Option<&UserId>,
        request: ProfileGet,
    ) -> std::result::Result<Profiles, Error> {
        let (mut users, mut distinct) = (request.users, BTreeSet::new());

        if users.len() > PAGE_ITEMS {
            let why = format!("a request may name at most {PAGE_ITEMS} profiles");
            return Err(ErrorCode::LimitReached.because(why).at("users"));
        }
        users.retain(|user| distinct.insert(user.clone()));
        let mut profiles = self.stored(users).await.map_err(unavailable)?;
        profiles.retain(|profile| !profile.is_empty());
        if let Some(viewer) = viewer {
            profiles =
                self.shown_to(viewer, profiles, request.conversation).await.map_err(unavailable)?;
            profiles.retain(|profile| !profile.is_empty());
        }
        let (count, mut budget) = (profiles.len(), Budget::new(PAGE_ITEMS));
        profiles.retain(|profile| budget.admits(encode(profile).len()));
        Ok(Profiles { more: profiles.len() < count, profiles })
    }

    /// One for each user. A damaged profile counts as empty, so that it hides no others.
    pub async fn stored(&self, users: Vec<UserId>) -> Result<Vec<PublicProfile>> {
        let stored =
            self.store.get_each(users.iter().map(tables::profile).collect::<Vec<_>>()).await?;
        let profiles = users.into_iter().zip(stored);
        Ok(profiles
            .map(|(user, stored)| stored.ok().flatten().unwrap_or_default().to_wire(user))
            .collect())
    }

    /// Leaves out the users whom the viewer cannot see. One who has blocked the viewer shows only a
    /// name, which the conversations that they share still need.
    pub async fn shown_to(
        &self,
        viewer: &UserId,
        mut profiles: Vec<PublicProfile>,
        place: Option<ConversationId>,
    ) -> Result<Vec<PublicProfile>> {
        let blocks: Vec<_> =
            profiles.iter().map(|one| tables::blocks(&one.user).at(viewer.clone())).collect();
        let mut must_be_seen = Vec::new();
        for (profile, block) in profiles.iter_mut().zip(self.store.get_many(blocks).await?) {
            if block.is_some() {
                (profile.avatar, profile.status, profile.data) = (None, None, None);
            }
            if block.is_some() || !self.is_directory_open {
                must_be_seen.push(profile.user.clone());
            }
        }
        let seen =
            acquaintance::among(&self.store, viewer, must_be_seen.clone(), place, self.may_browse)
                .await?;
        profiles.retain(|one| seen.contains(&one.user) || !must_be_seen.contains(&one.user));
        Ok(profiles)
    }
}
