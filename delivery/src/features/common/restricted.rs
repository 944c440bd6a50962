//! One user's ban and timeout in a conversation, as a rule reads them.

use tidings_protocol::{Error, ErrorCode, RestrictionKind, UserId};
use tidings_schema::{
    Event,
    moderation::{self, Restriction},
    permission::banned,
    tables,
};

use crate::{
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    records::Read,
};

pub struct Restricted {
    pub user: LoadedUser,
    timeout: Read<Restriction>,
    ban: Read<Restriction>,
}

impl Restricted {
    pub fn read(loader: &mut Loader, conversation: &Conversation, user: &UserId) -> Self {
        let may_be_stored = conversation.info.as_ref().is_some_and(|info| info.has_restrictions);
        let [timeout, ban] = [RestrictionKind::Timeout, RestrictionKind::Ban].map(|kind| {
            let slot = tables::restrictions(conversation.id, kind).at(user.clone());
            if may_be_stored { loader.read(slot) } else { loader.known_absent(slot) }
        });
        Self { user: loader.member(conversation, user), timeout, ban }
    }

    /// The end of the user's restriction of this kind, if one holds now.
    pub fn until(
        &self,
        draft: &Draft,
        conversation: &Conversation,
        kind: RestrictionKind,
    ) -> Result<Option<u64>, Error> {
        let stored =
            draft.get(if kind == RestrictionKind::Ban { self.ban } else { self.timeout })?;
        let both = stored.zip(conversation.info.as_ref());
        Ok(both.filter(|(one, info)| one.holds(info, draft.now_ms)).map(|(one, _)| one.until))
    }

    /// Refuses a user who is banned. Otherwise returns the end of the timeout that awaits them, or zero.
    pub fn check_entry(
        &self,
        draft: &Draft,
        conversation: &Conversation,
        is_actor: bool,
    ) -> Result<u64, Error> {
        if self.until(draft, conversation, RestrictionKind::Ban)?.is_some() {
            let of_other = || {
                ErrorCode::Forbidden
                    .because(format!("{:?} is banned from this conversation", *self.user))
            };
            return Err(if is_actor { banned() } else { of_other() });
        }
        Ok(self.until(draft, conversation, RestrictionKind::Timeout)?.unwrap_or(0))
    }
}

/// Copies the end of a timeout into the user's membership, if they have one. Zero ends it.
pub fn time_out(draft: &mut Draft, conversation: &mut Conversation, user: &LoadedUser, until: u64) {
    if conversation.members.get(user).is_some_and(|member| member.timed_out_until != until) {
        conversation.members.change(user, |member| member.timed_out_until = until);
        tell(draft, conversation, user, (until > 0).then_some((RestrictionKind::Timeout, until)));
    }
}

pub fn tell(
    draft: &mut Draft,
    conversation: &Conversation,
    user: &UserId,
    now: Option<(RestrictionKind, u64)>,
) {
    let (restriction, until) = now.unzip();
    let until = until.and_then(moderation::end);
    draft.tell(user, Event::Restricted { conversation: conversation.id, restriction, until });
}
