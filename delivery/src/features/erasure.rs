//! The steps of erasing a user. The backend asks for the first, and `janitor/erase.rs` for the rest.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Tenant, UserId};
use tidings_schema::{
    Lanes, StateUpdate,
    access::Access,
    ids,
    permission::not_found,
    quotas::{QuotaPlan, QuotaScope},
    reactions::spelling,
    record::{BackgroundJob, Message},
    row::Key,
    tables,
};
use tidings_store::Headroom;

use super::{
    access,
    common::{direct, revision::MessageRead},
    deletion,
    edits::{self, DeleteReads},
    quotas,
    reactions::{self, ReactionReads},
};
use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, Rule},
};

/// Shuts the user out, and starts the background job. For a tenant, `user` is its account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BeginErasure {
    pub user: UserId,
    /// Tokens that were issued before this time, in Unix milliseconds, are revoked.
    pub revoke_before: u64,
}

impl Rule for BeginErasure {
    type Reads = Read<Access>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::access(&self.user))
    }

    fn decide(&self, access: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        access::update(access, draft, &self.user, |draft, access| {
            access.revoked_before = access.revoked_before.max(self.revoke_before);
            if !std::mem::replace(&mut access.erasing, true) {
                draft.leave_to_janitor(&BackgroundJob::Erase(self.user.clone()));
            }
        })
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Last
    }
}

/// Takes the user out of a direct conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EraseFromDirect {
    pub user: UserId,
    /// Nobody else has a message up to this `seq`. If the conversation ends there, it is deleted.
    pub only_theirs_through: Option<u64>,
}

impl ConversationRule for EraseFromDirect {
    type Reads = LoadedUser;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        loader.expect_departures(conversation);
        loader.member(conversation, &self.user)
    }

    fn decide(
        &self,
        user: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        if !conversation.members.contains(&user) {
            return Err(not_found());
        }
        let (seq, users) = (conversation.head().seq, conversation.members.users());
        let other = users.iter().find(|other| **other != self.user);
        let Some(other) = other.filter(|_| self.only_theirs_through != Some(seq)) else {
            return deletion::delete(draft, conversation);
        };
        direct::leave(draft, conversation, &user, other);
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Deletes a message that the user sent. From any other, it removes their name and their reactions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EraseFromMessage {
    pub user: UserId,
    pub seq: u64,
}

impl ConversationRule for EraseFromMessage {
    type Reads = (DeleteReads, ReactionReads);

    fn first_read(&self, conversation: ConversationId) -> Option<Key> {
        MessageRead::key(conversation, self.seq)
    }

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        let deletion = DeleteReads::new(loader, conversation, self.seq);
        (deletion, ReactionReads::new(loader, conversation, self.seq, &self.user))
    }

    fn decide(
        &self,
        (deletion, reactions): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        let (user, message) = (Some(&self.user), deletion.message);
        let old = message.get(draft, conversation, 0)?;
        if old.from.user() == user {
            // The key goes too, or a new user of the name could get this message's `ok` for their own.
            if let Some(key) = &old.key {
                draft.write(tables::sent_key(ids::sent_key(conversation.id, user, key)).delete());
            }
            return edits::erase(deletion, draft, conversation, old);
        }
        if old.to.as_ref() == user {
            draft.put(
                tables::message(conversation.id, self.seq),
                &Message { to: None, ..old.clone() },
            );
        }
        let own = reactions.own(draft, &old)?;
        for reaction in own.iter().filter(|reaction| spelling(&old.reactions, reaction).is_some()) {
            let current = message.get(draft, conversation, 0)?;
            reactions::set(&reactions, draft, conversation, current, reaction, false)?;
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Removes the user's name and reactions from an earlier revision of a message, which is kept for a member
/// who has left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EraseFromRevision {
    pub user: UserId,
    pub seq: u64,
    /// The event that replaced the revision.
    pub id: EventId,
}

impl ConversationRule for EraseFromRevision {
    type Reads = (MessageRead, Read<Message>);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        let revision = tables::revisions(conversation.id, self.seq).at(self.id);
        (MessageRead::new(loader, conversation, self.seq), loader.read(revision))
    }

    fn decide(
        &self,
        (message, revision): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        // Nobody is shown the revisions of a deleted message. Writing one could also bring back a
        // body that the erasure of its sender is deleting just now.
        let is_shown = !message.get(draft, conversation, 0)?.is_deleted();
        let mut kept = draft.get(revision)?.filter(|_| is_shown);
        if let Some(kept) = &mut kept {
            kept.forget_mention_of(&self.user);
            kept.thread.iter_mut().for_each(|thread| thread.forget(&self.user));
            kept.reactions.retain(|_, reactors| {
                let removed = u64::from(reactors.users.remove(&self.user));
                reactors.count = reactors.count.saturating_sub(removed);
                reactors.count > 0
            });
        }
        let slot = tables::revisions(conversation.id, self.seq).at(self.id);
        let row = match kept {
            Some(kept) => slot.put(&kept).expiring(draft.expiry(self.id)),
            None => slot.delete(),
        };
        draft.write(row);
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Deletes the note that the user once wrote in a conversation, which may itself be gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetWrittenIn {
    pub user: UserId,
    pub conversation: ConversationId,
}

impl Rule for ForgetWrittenIn {
    type Reads = ();

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_conversation(self.conversation)
    }

    fn reads(&self, _: &mut Loader, _: &Actor) {}

    fn decide(&self, (): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        draft.write(tables::written_in(&self.user).at(self.conversation).delete());
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Deletes what the user's own lane stores, and frees the name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishErasure {
    pub user: UserId,
}

impl Rule for FinishErasure {
    type Reads = Read<Access>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::access(&self.user))
    }

    fn decide(&self, access: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let user = &self.user;
        access::update(access, draft, user, |draft, access| {
            (access.erasing, access.erased_at) = (false, draft.now_ms);
            tables::deleted_with_user(user).for_each(|row| draft.write(row));
            quotas::store_plan(draft, QuotaScope::User(user.clone()), QuotaPlan::default());
            if let Some(tenant) = Tenant::of_account(user) {
                quotas::store_plan(draft, QuotaScope::Tenant(tenant.name()), QuotaPlan::default());
            }
            draft.announce(StateUpdate::Forgotten(user.clone()));
        })
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}
