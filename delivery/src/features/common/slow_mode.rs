//! The least time between two messages of a group's member.

use tidings_protocol::{Error, ErrorCode, Role, UserId};
use tidings_schema::tables;

use crate::{
    actor::Actor, conversation::Conversation, draft::Draft, loader::Loader, records::Read,
};

/// When the sender last wrote. It is read only if the group is in slow mode.
#[derive(Clone, Copy)]
pub struct SlowMode(Option<Read<u64>>);

/// The sender and their wait, unless they have none.
fn wait_of<'a>(group: &Conversation, actor: &'a Actor) -> Option<(&'a UserId, u64)> {
    let wait_ms = group.info.as_ref().map(|info| info.room.slow_mode_ms).filter(|ms| *ms > 0)?;
    let is_exempt = group.membership_of(actor).is_some_and(|member| member.role > Role::Member);
    Some((actor.user.as_ref().filter(|_| !is_exempt)?, wait_ms))
}

impl SlowMode {
    pub fn read(loader: &mut Loader, group: &Conversation, actor: &Actor) -> Self {
        Self(wait_of(group, actor).map(|(user, _)| loader.read(tables::last_sent(group.id, user))))
    }

    pub fn check(
        self,
        draft: &mut Draft,
        group: &Conversation,
        actor: &Actor,
    ) -> Result<(), Error> {
        let Some((_, wait_ms)) = wait_of(group, actor) else { return Ok(()) };
        let read = self.0.ok_or_else(|| draft.postpone())?;
        let waited_ms = draft.get(read)?.map_or(wait_ms, |at| draft.now_ms.saturating_sub(at));
        if waited_ms < wait_ms {
            let refusal =
                ErrorCode::RateLimited.because("this group is in slow mode").at("conversation");
            return Err(Error { retry_after_ms: Some(wait_ms - waited_ms), ..refusal });
        }
        Ok(())
    }

    pub fn record(draft: &mut Draft, group: &Conversation, actor: &Actor) {
        if let Some((user, wait_ms)) = wait_of(group, actor) {
            // Expiry is honoured only to the second.
            let expires_at = draft.now_ms + wait_ms + 1000;
            draft.write(
                tables::last_sent(group.id, user).put(&draft.now_ms).expiring(Some(expires_at)),
            );
        }
    }
}
