//! The server's side of `tidings import`. It finds out what is new in a batch, and has the lanes
//! store that. No quota is charged, and no hook is asked.

mod compare;
mod marks;
mod messages;
mod part;
mod routes;

use std::{collections::BTreeSet, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};
pub use routes::routes;
use tidings_bus::Bus;
use tidings_delivery::{
    command::{Actor, Command, LaneClient, Outcome},
    features::import::profile,
    history_retention_ms,
};
use tidings_idgen::Clock;
use tidings_protocol::{
    Error, ErrorCode, Tenant, UserId,
    admin::import::{Batch, Conversation, Fate, Fates, Limits, Message, Options, Part, User},
};
use tidings_queries::unavailable;
use tidings_schema::tables;
use tidings_store::Store;

use crate::Api;

/// The lanes put the commands of all these parts into a few commits.
const PARTS_AT_ONCE: usize = 128;

pub struct Importer {
    pub api: Arc<Api>,
    pub bus: Bus,
    pub store: Store,
    pub lanes: LaneClient,
    pub clock: Clock,
}

/// What holds for all of one batch.
struct Context<'a> {
    store: &'a Store,
    lanes: &'a LaneClient,
    options: &'a Options,
    /// An import must not undo an erasure, so all that names these users is left out.
    erased: BTreeSet<UserId>,
    kept_from: u64,
    now_ms: u64,
}

impl Importer {
    fn limits(&self) -> Limits {
        let retention = history_retention_ms(&self.bus).unwrap_or(u64::MAX);
        Limits {
            has_tenants: self.api.border().has_tenants,
            max_file_bytes: self.api.files().max_file_bytes(),
            kept_from: self.clock.now_ms().saturating_sub(retention),
        }
    }

    async fn take(&self, Batch { options, users, parts }: Batch) -> Result<Fates, Error> {
        let context = self.context(&options, &users, &parts).await?;
        let users = context.profiles(&users).await?;
        let parts = Vec::from_iter(parts.into_iter().map(|one| part::take(&context, one)));
        let parts = stream::iter(parts).buffered(PARTS_AT_ONCE).try_collect().await?;
        Ok(Fates { users, parts })
    }

    async fn compare(&self, Batch { options, parts, .. }: Batch) -> Result<Fates, Error> {
        let options = Options { dry_run: true, ..options };
        let context = self.context(&options, &[], &parts).await?;
        let parts = Vec::from_iter(parts.into_iter().map(|one| compare::compare(&context, one)));
        let parts = stream::iter(parts).buffered(PARTS_AT_ONCE).try_collect().await?;
        Ok(Fates { users: Vec::new(), parts })
    }

    async fn context<'a>(
        &'a self,
        options: &'a Options,
        users: &[User],
        parts: &[Part],
    ) -> Result<Context<'a>, Error> {
        let named = users.iter().map(|one| &one.user).chain(parts.iter().flat_map(users_of));
        let named = BTreeSet::from_iter(named);
        self.check_tenant(options.tenant.as_ref(), &named).await?;
        Ok(Context {
            store: &self.store,
            lanes: &self.lanes,
            options,
            erased: self.erased_among(named).await?,
            kept_from: self.limits().kept_from,
            now_ms: self.clock.now_ms(),
        })
    }

    async fn check_tenant(
        &self,
        tenant: Option<&Tenant>,
        users: &BTreeSet<&UserId>,
    ) -> Result<(), Error> {
        let border = self.api.border();
        if let Some(tenant) = tenant {
            border.check_has_tenants()?;
            let access = self.store.get(tables::access(&tenant.account())).await;
            if access.map_err(unavailable)?.is_some_and(|access| access.erasing) {
                return Err(Error::bad_field("tenant", "the tenant is being erased"));
            }
        } else if border.has_tenants {
            return Err(Error::bad_field("tenant", "this server has tenants, so give a tenant"));
        }
        users.iter().try_for_each(|user| match border.tenant_of("user", user)?.as_ref() == tenant {
            true => Ok(()),
            false => Err(Error::bad_field("user", format!("{user:?} is of another tenant"))),
        })
    }

    async fn erased_among(&self, users: BTreeSet<&UserId>) -> Result<BTreeSet<UserId>, Error> {
        let slots = Vec::from_iter(users.iter().map(|user| tables::access(user)));
        let found = users.into_iter().zip(self.store.get_many(slots).await.map_err(unavailable)?);
        let erased =
            found.filter(|(_, row)| row.is_some_and(|row| row.erasing || row.erased_at > 0));
        Ok(erased.map(|(user, _)| user.clone()).collect())
    }
}

fn users_of(part: &Part) -> impl Iterator<Item = &UserId> {
    let pair = match &part.conversation {
        Conversation::Direct(pair) => &pair[..],
        _ => &[],
    };
    (pair.iter())
        .chain(part.members.iter().map(|(user, _)| user))
        .chain(part.messages.iter().flat_map(Message::users))
        .chain(part.marks.iter().map(|mark| &mark.user))
}

impl Context<'_> {
    async fn profiles(&self, users: &[User]) -> Result<Vec<Fate>, Error> {
        let slots = Vec::from_iter(users.iter().map(|one| tables::profile(&one.user)));
        let stored = self.store.get_many(slots).await.map_err(unavailable)?;
        let mut commands = Vec::new();
        let plan = |(user, stored): (&User, Option<_>)| match profile(user) {
            Err(refusal) => refusal.into(),
            Ok(_) if self.erased.contains(&user.user) => Fate::Erased,
            Ok(_) if stored.is_some() => Fate::Present,
            Ok(command) => {
                commands.push(command.into());
                Fate::New
            }
        };
        let fates = users.iter().zip(stored).map(plan).collect();
        self.commit(&Actor::SYSTEM, commands)
            .await?
            .into_iter()
            .try_for_each(|one| one.map(drop))?;
        Ok(fates)
    }

    /// Fails as a whole if an outcome is unknown, since then the batch must be sent again.
    async fn commit(
        &self,
        actor: &Actor,
        commands: Vec<Command>,
    ) -> Result<Vec<Result<Outcome, Error>>, Error> {
        if self.options.dry_run {
            return Ok(vec![Ok(Outcome::Done); commands.len()]);
        }
        let outcomes = self.lanes.commit(actor, commands).await;
        let mut refusals = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        match refusals.find(|refusal| refusal.code == ErrorCode::Unavailable) {
            Some(unknown) => Err(unknown.clone()),
            None => Ok(outcomes),
        }
    }

    /// Returns the lane's refusal, if there is one.
    async fn commit_one(&self, actor: &Actor, command: Command) -> Result<Option<Error>, Error> {
        Ok(self.commit(actor, vec![command]).await?.pop().and_then(Result::err))
    }
}
