//! Calls from the app's backend, including the requests that only it can make.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_delivery::{
    command::{self, Actor, Command, In, LaneClient, Outcome, Plan},
    features::{
        access::{AccessChange, ChangeAccess},
        deletion::DeleteConversation,
        erasure::BeginErasure,
        freeze::Freeze,
    },
};
use tidings_idgen::Clock;
use tidings_protocol::{
    Error, ErrorCode, Tenant, UserId, answer,
    backend::{Export, HttpCall, SystemRequest, TenantStatus, Unread, Unreads, UserExport},
    frame::encode,
    limits::USERS_PER_LOOKUP,
    request::Request,
};
use tidings_queries::{
    PresenceLookup, Queries, all_conversations, export, people::user_access, unavailable,
};
use tidings_schema::{
    access::{Access, AccessCheck, FOR_EVER},
    tables,
};
use tidings_store::Store;

use crate::{
    access,
    requests::{Answer, Api},
    signer_clock::SignerClock,
};

const CONCURRENT_LOOKUPS: usize = 16;

pub struct BackendApi {
    pub api: Arc<Api>,
    pub queries: Arc<Queries>,
    pub presence: Arc<dyn PresenceLookup>,
    pub store: Store,
    pub lanes: LaneClient,
    pub clock: Clock,
    pub signer_clock: Arc<SignerClock>,
}

impl BackendApi {
    pub(crate) async fn call(&self, call: HttpCall) -> Answer {
        match call {
            HttpCall::System(request) => self.answer_system(request).await,
            HttpCall::Shared(user, request) => {
                self.answer_shared(Actor::backend(user), request).await
            }
        }
    }

    /// Answers a request that a client could make too.
    async fn answer_shared(&self, actor: Actor, mut request: Request) -> Answer {
        if let Some(tenant) = self.api.border().admit(&actor, &mut request)?
            && self.tenant_status(tenant).await?.erasing
        {
            return Err(ErrorCode::Forbidden.because("the tenant is being erased").at("tenant"));
        }
        let access = match &actor.user {
            Some(user) => user_access(&self.store, &self.queries.dataset, user).await?,
            None => Access::default(),
        };
        let plan = self.api.plan(&actor, access.erased_at, request)?;
        // The backend presents no token, so revocations do not apply to it.
        if let Some(denial) = AccessCheck::new(Some(u64::MAX)).check(&access, self.clock.now_ms()) {
            return Err(access::error_for(denial).at("actor"));
        }
        match plan {
            Plan::Commit(action, command) => {
                self.api.commit(&actor, action, vec![command]).await.swap_remove(0)
            }
            Plan::Other(Request::PushRegister(one)) => {
                self.api.register_device(&actor, &access, one).await
            }
            Plan::Other(request) => self.api.query(&actor, request).await,
        }
    }

    async fn answer_system(&self, request: SystemRequest) -> Answer {
        self.api.border().admit_system(&request)?;
        let now_ms = self.clock.now_ms();
        let next_second = self.signer_clock.next_second(now_ms);
        match request {
            SystemRequest::ConversationFreeze(one) => {
                let freeze = Freeze { frozen: one.frozen.unwrap_or(true) };
                self.commit(In::new(one.conversation, freeze)).await
            }
            SystemRequest::ConversationDelete(one) => {
                self.commit(In::new(one.conversation, DeleteConversation)).await
            }
            SystemRequest::PresenceGet(one) => {
                check_lookup_size(&one.users)?;
                let users = self.presence.lookup(one.viewer.as_ref(), &one.users).await?;
                Ok(encode(&answer::Presences { users }))
            }
            SystemRequest::ConversationListAll(one) => {
                Ok(encode(&all_conversations::list(&self.store, &self.queries.dataset, one).await?))
            }
            SystemRequest::TenantGet(one) => Ok(encode(&self.tenant_status(one.tenant).await?)),
            SystemRequest::TenantErase(one) => {
                self.commit(BeginErasure {
                    user: one.tenant.account(),
                    revoke_before: next_second,
                })
                .await?;
                Ok(encode(&self.tenant_status(one.tenant).await?))
            }
            SystemRequest::UnreadGet(one) => self.unread(one.users).await,
            SystemRequest::UserGet(one) => Ok(encode(
                &user_access(&self.store, &self.queries.dataset, &one.user)
                    .await?
                    .to_wire(one.user, now_ms),
            )),
            SystemRequest::UserKick(one) => self.change_access(one.user, AccessChange::Kick).await,
            SystemRequest::UserBan(one) => {
                check_until(one.until, now_ms)?;
                self.change_access(one.user, AccessChange::Ban(one.until.unwrap_or(FOR_EVER))).await
            }
            SystemRequest::UserUnban(one) => {
                self.change_access(one.user, AccessChange::Ban(0)).await
            }
            SystemRequest::UserRevoke(one) => {
                let answer =
                    self.change_access(one.user, AccessChange::Revoke(next_second)).await?;
                // Wait for the cut-off to pass, so that a token signed after the answer is valid.
                let left_ms = next_second.saturating_sub(self.clock.now_ms()).min(1000);
                tokio::time::sleep(Duration::from_millis(left_ms)).await;
                Ok(answer)
            }
            SystemRequest::UserExport(one) => Ok(encode(&self.export(one).await?)),
            SystemRequest::UserErase(one) => {
                let erase = BeginErasure { user: one.user.clone(), revoke_before: next_second };
                self.commit_with_status(one.user, erase).await
            }
        }
    }

    async fn commit(&self, command: impl Into<Command>) -> Answer {
        self.lanes
            .commit_one(&Actor::SYSTEM, command)
            .await
            .map(|outcome| command::answer(outcome, None))
    }

    async fn export(&self, request: UserExport) -> Result<Export, Error> {
        let mut ids = Vec::new();
        if request.page_token.is_none() {
            let profile =
                self.store.get(tables::profile(&request.user)).await.map_err(unavailable)?;
            ids.extend(profile.and_then(|profile| profile.avatar_attachment).map(|(id, _)| id));
        }
        let page =
            export::page(&self.store, self.api.quotas().limiter(), self.clock, request).await?;
        ids.extend(page.messages.iter().flat_map(|one| &one.attachments).map(|one| one.attachment));
        Ok(Export { files: self.api.files().downloadable_all(ids).await?, ..page })
    }

    async fn tenant_status(&self, tenant: Tenant) -> Result<TenantStatus, Error> {
        let access =
            self.store.get(tables::access(&tenant.account())).await.map_err(unavailable)?;
        let Access { erasing, erased_at, .. } = access.unwrap_or_default();
        Ok(TenantStatus { tenant, erasing, erased_at: (erased_at > 0).then_some(erased_at) })
    }

    async fn change_access(&self, user: UserId, change: AccessChange) -> Answer {
        self.commit_with_status(user.clone(), ChangeAccess { user, change }).await
    }

    /// Commits a command that changes the user's access, and answers with their new status.
    async fn commit_with_status(&self, user: UserId, command: impl Into<Command>) -> Answer {
        match self.lanes.commit_one(&Actor::SYSTEM, command).await? {
            Outcome::Access(access) => Ok(encode(&access.to_wire(user, self.clock.now_ms()))),
            other => Ok(command::answer(other, None)),
        }
    }

    async fn unread(&self, users: Vec<UserId>) -> Answer {
        check_lookup_size(&users)?;
        let totals = stream::iter(users).map(|user| async move {
            let totals = self.queries.totals(&user).await?;
            Ok(Unread { user, unread_total: totals.unread, mention_total: totals.mentions })
        });
        let users = totals.buffered(CONCURRENT_LOOKUPS).try_collect().await.map_err(unavailable)?;
        Ok(encode(&Unreads { users }))
    }
}

fn check_lookup_size(users: &[UserId]) -> Result<(), Error> {
    if users.len() > USERS_PER_LOOKUP {
        let message = format!("a lookup may name at most {USERS_PER_LOOKUP} users");
        return Err(ErrorCode::LimitReached.because(message).at("users"));
    }
    Ok(())
}

/// Refuses an `until` field that is not in the future.
pub fn check_until(until: Option<u64>, now_ms: u64) -> Result<(), Error> {
    if until.is_some_and(|until| until <= now_ms) {
        return Err(Error::bad_field(
            "until",
            "`until` must be a future time, in Unix milliseconds",
        ));
    }
    Ok(())
}
