//! Timeouts and bans in one conversation. `common/restricted.rs` applies them to whoever comes in.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, RestrictionKind, Role, UserId,
    request::{MemberBan, MemberTimeout, MemberUnban},
};
use tidings_schema::{
    StateUpdate, access::FOR_EVER, moderation::Restriction, permission::Operation, tables,
};
use tidings_store::Headroom;

use super::{
    common::{
        restricted::{Restricted, tell, time_out},
        roster,
    },
    members::{RemoveMembers, at_least_one, role_to_manage},
};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest, removal_headroom},
};

/// Cassandra refuses a row that expires much later than this.
const LONGEST_MS: u64 = 10 * 365 * 86_400_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restrict {
    kind: RestrictionKind,
    /// The users, whom a ban also removes.
    removal: RemoveMembers,
    until: Option<u64>,
}

impl Restrict {
    fn plan(
        requester: &Requester,
        (conversation, to): (Option<ConversationId>, Option<UserId>),
        kind: RestrictionKind,
        users: Vec<UserId>,
        until: Option<u64>,
    ) -> Result<In<Self>, Error> {
        let removal = RemoveMembers { users: others(requester, users)? };
        Ok(In::new(requester.target(conversation, to)?, Self { kind, removal, until }))
    }
}

impl StoredRequest for MemberTimeout {
    const ACTION: Action = Action::Membership;
    type Command = In<Restrict>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { users, conversation, to, until } = self;
        Restrict::plan(requester, (conversation, to), RestrictionKind::Timeout, users, until)
    }
}

impl StoredRequest for MemberBan {
    const ACTION: Action = Action::Membership;
    type Command = In<Restrict>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { users, conversation, to, until } = self;
        Restrict::plan(requester, (conversation, to), RestrictionKind::Ban, users, until)
    }
}

type RemovalReads = <RemoveMembers as ConversationRule>::Reads;

impl ConversationRule for Restrict {
    type Reads = (Vec<Restricted>, Option<RemovalReads>);

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        let is_ban = self.kind == RestrictionKind::Ban;
        let removal = is_ban.then(|| self.removal.reads(loader, conversation, actor));
        (read_all(loader, conversation, &self.removal.users), removal)
    }

    fn decide(
        &self,
        (users, removal): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (kind, until, now_ms) = (self.kind, self.until.unwrap_or(FOR_EVER), draft.now_ms);
        check_rank(conversation, actor, &users)?;
        if self.until.is_some_and(|until| until <= now_ms || until > now_ms + LONGEST_MS) {
            let why = "`until` must be a time within the next ten years, in Unix milliseconds";
            return Err(Error::bad_field("until", why));
        }
        let mut changed = Vec::new();
        for one in &users {
            if one.until(draft, conversation, kind)? != Some(until) {
                changed.push((&one.user, conversation.members.contains(&one.user)));
            }
        }
        // The removal goes first, because it may still refuse.
        if let Some(reads) = removal {
            self.removal.decide(reads, draft, conversation, actor)?;
            draft.announce(StateUpdate::Banned(conversation.id, self.removal.users.clone()));
        }
        if let Some(info) = conversation.info.as_mut().filter(|info| !info.has_restrictions) {
            info.has_restrictions = true;
            draft.put(tables::info(conversation.id), info);
        }
        for (user, was_member) in changed {
            let restriction = Restriction { id: draft.next_id(), until };
            let row = tables::restrictions(conversation.id, kind).at(user.name()).put(&restriction);
            draft.write(row.expiring(self.until));
            match kind {
                RestrictionKind::Timeout => time_out(draft, conversation, user, until),
                // Anybody can be named, so an event would be a way to reach strangers.
                RestrictionKind::Ban if !was_member => {}
                RestrictionKind::Ban => tell(draft, conversation, user, Some((kind, until))),
            }
        }
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        self.removal.weight()
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unban {
    users: Vec<UserId>,
}

impl StoredRequest for MemberUnban {
    const ACTION: Action = Action::Membership;
    type Command = In<Unban>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let unban = Unban { users: others(requester, self.users)? };
        Ok(In::new(requester.target(self.conversation, self.to)?, unban))
    }
}

impl ConversationRule for Unban {
    type Reads = Vec<Restricted>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        read_all(loader, conversation, &self.users)
    }

    fn decide(
        &self,
        users: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        check_rank(conversation, actor, &users)?;
        let mut ended = Vec::new();
        for one in &users {
            for kind in [RestrictionKind::Timeout, RestrictionKind::Ban] {
                ended.extend(one.until(draft, conversation, kind)?.map(|_| (&one.user, kind)));
            }
        }
        if ended.iter().any(|(_, kind)| *kind == RestrictionKind::Ban) {
            conversation.check(actor, Operation::Manage(Role::Admin))?;
        }
        for (user, kind) in ended {
            draft.write(tables::restrictions(conversation.id, kind).at(user.name()).delete());
            time_out(draft, conversation, user, 0);
        }
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }
}

/// Deletes the restrictions of a conversation that was deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeRestrictions {
    pub kind: RestrictionKind,
    pub users: Vec<UserId>,
}

impl ConversationRule for PurgeRestrictions {
    const ALLOWS_ABSENT: bool = true;
    type Reads = Vec<Read<Restriction>>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        let slot =
            |user: &UserId| tables::restrictions(conversation.id, self.kind).at(user.clone());
        self.users.iter().map(|user| loader.read(slot(user))).collect()
    }

    fn decide(
        &self,
        rows: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        for (user, row) in self.users.iter().zip(rows) {
            // The group may have been created again meanwhile.
            let both = draft.get(row)?.zip(conversation.info.as_ref());
            if !both.is_some_and(|(restriction, info)| restriction.belongs_to(info)) {
                draft.write(
                    tables::restrictions(conversation.id, self.kind).at(user.clone()).delete(),
                );
            }
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

fn others(requester: &Requester, users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    if requester.user().is_some_and(|own| users.contains(own)) {
        return Err(Error::bad_field(
            "users",
            "you cannot restrict yourself, or end your own restriction",
        ));
    }
    at_least_one(users)
}

fn read_all(loader: &mut Loader, conversation: &Conversation, users: &[UserId]) -> Vec<Restricted> {
    users.iter().map(|user| Restricted::read(loader, conversation, user)).collect()
}

fn check_rank(
    conversation: &Conversation,
    actor: &Actor,
    users: &[Restricted],
) -> Result<(), Error> {
    // The general check comes first, so that a refusal does not reveal who is an admin.
    conversation.check(actor, Operation::Moderate(Role::Admin))?;
    let roles = users
        .iter()
        .filter_map(|one| conversation.members.get(&one.user))
        .map(|member| member.role);
    conversation
        .check(actor, Operation::Moderate(role_to_manage(roles.max().unwrap_or_default())))
        .map(drop)
}
