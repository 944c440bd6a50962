//! `typing` and `signal`, which are broadcast to a conversation's members and never stored.

use tidings_bus::{
    Bus,
    messages::signals::{Signal, Typing},
};
use tidings_delivery::command::{Actor, Target, check_size, target};
use tidings_protocol::{Error, Kind, UserId, answer::Done, limits::SIGNAL_BYTES, request};
use tidings_queries::unavailable;
use tidings_schema::{ids::kind_of, permission::Operation};
use tidings_store::Store;

use crate::{deny::DenyList, hook::Hook, writing};

pub struct Signals<'a> {
    pub store: &'a Store,
    pub bus: &'a Bus,
    pub deny: &'a DenyList,
    pub now_ms: u64,
}

impl Signals<'_> {
    pub async fn typing(&self, actor: &Actor, request: request::Typing) -> Result<Done, Error> {
        let user = actor.person()?;
        let target = target(Some(user), request.conversation, request.to)?;
        let (conversation, recipients) =
            (target.conversation, self.recipients(actor, target).await?);
        self.bus.publish(Typing { conversation, user: user.clone(), recipients }).await;
        Ok(Done {})
    }

    pub async fn signal(
        &self,
        actor: &Actor,
        request: request::Signal,
        hook: Option<&Hook>,
    ) -> Result<Done, Error> {
        let request::Signal { data, conversation, to } = request;
        check_size("data", data.text(), SIGNAL_BYTES)?;
        let target = target(actor.user.as_ref(), conversation, to)?;
        let (conversation, recipients) =
            (target.conversation, self.recipients(actor, target.clone()).await?);
        if let Some((hook, user)) = hook.zip(actor.user.as_ref()).filter(|_| !actor.is_backend) {
            hook.screen_signal(user, &target, &data).await?;
        }
        // Unlike typing, a signal also reaches a channel's followers.
        let recipients = recipients.filter(|_| kind_of(conversation) != Kind::Channel);
        self.bus.publish(Signal { conversation, from: actor.user.clone(), data, recipients }).await;
        Ok(Done {})
    }

    /// Checks that the actor may write, and returns the other members. They are `None` in a large
    /// group, and only the owners and admins in a channel.
    async fn recipients(
        &self,
        actor: &Actor,
        target: Target,
    ) -> Result<Option<Vec<UserId>>, Error> {
        let (Self { store, deny, now_ms, .. }, user) = (self, actor.user.as_ref());
        let access = writing::check(store, deny, actor, (Operation::Type, target), *now_ms).await?;
        // The membership row is preferred, because its `peer` is cleared when the peer is erased.
        let mut recipients = match access.membership.map_or(access.peer, |member| member.peer) {
            Some(peer) => Some(vec![peer]),
            None if access.state.is_large => None,
            None => Some(store.members(access.conversation).await.map_err(unavailable)?),
        };
        recipients.iter_mut().for_each(|users| users.retain(|recipient| Some(recipient) != user));
        Ok(recipients)
    }
}
