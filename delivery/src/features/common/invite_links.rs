//! The invite links of one conversation, as a rule reads and changes them.

use tidings_protocol::{Error, Role, UserId, limits::INVITES};
use tidings_schema::{
    invite::{Invite, Invites},
    tables,
};

use crate::{conversation::Conversation, draft::Draft, loader::Loader, records::Read};

pub struct InviteLinks {
    pub all: Invites,
    stored: Invites,
}

impl InviteLinks {
    pub fn read(loader: &mut Loader, conversation: &Conversation) -> Read<Invites> {
        loader.read(tables::invites(conversation.id))
    }

    pub fn get(draft: &Draft, read: Read<Invites>) -> Result<Self, Error> {
        let stored = draft.get(read)?.unwrap_or_default();
        Ok(Self { all: stored.clone(), stored })
    }

    /// Stores any changes, without the links that have ended. A link ends with its maker's
    /// role, or an admin who was removed could come back through it.
    pub fn store(self, draft: &mut Draft, conversation: &Conversation) {
        let is_admin = |user: &UserId| {
            conversation
                .members
                .iter()
                .any(|(other, member)| other == user && member.role > Role::Member)
        };
        let is_kept = |invite: &&Invite| {
            !invite.has_expired(draft.now_ms) && invite.by.as_ref().is_none_or(is_admin)
        };
        let mut all: Invites = self.all.iter().filter(is_kept).cloned().collect();
        // The latest used-up links stay, so that whoever used one can open it again.
        let surplus =
            all.iter().filter(|invite| invite.is_used_up()).count().saturating_sub(INVITES);
        all.extract_if(.., |invite| invite.is_used_up()).take(surplus).for_each(drop);
        if all == self.stored {
            return;
        }
        let lacks =
            |invites: &Invites, invite: &Invite| invites.iter().all(|one| one.id != invite.id);
        for ended in self.stored.iter().filter(|invite| lacks(&all, invite)) {
            draft.write(tables::invite_code(ended.code).delete());
        }
        for new in all.iter().filter(|invite| lacks(&self.stored, invite)) {
            draft.write(
                tables::invite_code(new.code).put(&conversation.id).expiring(new.expires_at),
            );
        }
        let remaining = Some(&all).filter(|all| !all.is_empty());
        draft.write(tables::invites(conversation.id).put_or_delete(remaining));
    }
}
