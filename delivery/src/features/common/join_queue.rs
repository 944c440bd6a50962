//! The requests to join one group, as a rule reads and changes them.

use tidings_protocol::{
    Error, ErrorCode, EventId, JoinRequestState, UserId, limits::JOIN_REQUESTS,
};
use tidings_schema::{
    Event, Recipients,
    room::{JoinRequest, JoinRequests},
    tables,
};

use crate::{conversation::Conversation, draft::Draft, loader::Loader, records::Read};

pub struct JoinQueue(JoinRequests);

impl JoinQueue {
    pub fn read(loader: &mut Loader, group: &Conversation) -> Read<JoinRequests> {
        loader.read(tables::join_requests(group.id))
    }

    pub fn get(draft: &Draft, read: Read<JoinRequests>) -> Result<Self, Error> {
        Ok(Self(draft.get(read)?.unwrap_or_default()))
    }

    pub fn has(&self, user: &UserId, now_ms: u64) -> bool {
        self.0.iter().any(|request| request.user == *user && request.is_waiting(now_ms))
    }

    /// Checks first, like a rule. Asking counts as reaching one person, which bounds the spam.
    pub fn add(
        mut self,
        draft: &mut Draft,
        group: &Conversation,
        user: &UserId,
    ) -> Result<(), Error> {
        if self.0.iter().filter(|request| request.is_waiting(draft.now_ms)).count() >= JOIN_REQUESTS
        {
            return Err(ErrorCode::LimitReached.because(format!(
                "{JOIN_REQUESTS} requests to join this group are waiting, which is the limit"
            )));
        }
        draft.reach(1)?;
        self.take(draft, group, &[]);
        let request = JoinRequest { id: draft.next_id(), user: user.clone() };
        let own = tables::own_join_requests(user).at(group.id).put(&request.id);
        draft.write(own.expiring(Some(request.dropped_by())));
        tell(draft, group, request.id, user, JoinRequestState::Pending);
        self.0.push(request);
        self.store(draft, group);
        Ok(())
    }

    /// Ends the requests of those among the sorted `users` who have one.
    pub fn settle(
        mut self,
        draft: &mut Draft,
        group: &Conversation,
        users: &[UserId],
        state: JoinRequestState,
    ) {
        if self.0.iter().any(|request| users.binary_search(&request.user).is_ok()) {
            for user in self.take(draft, group, users) {
                let id = draft.next_id();
                tell(draft, group, id, &user, state);
            }
            self.store(draft, group);
        }
    }

    /// Deletes all requests without an event, since their group is gone.
    pub fn delete(self, draft: &mut Draft, group: &Conversation) {
        for request in &self.0 {
            draft.write(tables::own_join_requests(&request.user).at(group.id).delete());
        }
        if !self.0.is_empty() {
            Self(Vec::new()).store(draft, group);
        }
    }

    /// Takes out the requests of `users` and the expired ones. Returns the users who were waiting.
    fn take(&mut self, draft: &mut Draft, group: &Conversation, users: &[UserId]) -> Vec<UserId> {
        let (now_ms, mut waiting) = (draft.now_ms, Vec::new());
        let is_over = |request: &mut JoinRequest| {
            !request.is_waiting(now_ms) || users.binary_search(&request.user).is_ok()
        };
        for request in self.0.extract_if(.., is_over) {
            draft.write(tables::own_join_requests(&request.user).at(group.id).delete());
            waiting.extend(request.is_waiting(now_ms).then_some(request.user));
        }
        waiting
    }

    fn store(&self, draft: &mut Draft, group: &Conversation) {
        let newest = self.0.last();
        let row = tables::join_requests(group.id).put_or_delete(newest.map(|_| &self.0));
        draft.write(row.expiring(newest.map(JoinRequest::expires_at)));
    }
}

fn tell(
    draft: &mut Draft,
    group: &Conversation,
    id: EventId,
    user: &UserId,
    state: JoinRequestState,
) {
    let recipients = group.admins().filter(|admin| *admin != user).chain([user]).cloned().collect();
    let event = Event::JoinRequest { conversation: group.id, user: user.clone(), state };
    draft.deliver(id, Recipients::Users(recipients), event, None);
}
