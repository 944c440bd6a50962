//! The requests that need only an actor, whether they came from a client or from the backend.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use prometheus_client::{
    metrics::histogram::{Histogram, exponential_buckets},
    registry::Registry,
};
use tidings_bus::Bus;
use tidings_delivery::{
    command::{
        self, Actor, Allowance, Command, Cost, DIRECT_START, In, LaneClient, Outcome, Plan,
        Requester,
    },
    features::{
        invites::{AcceptInvite, RevokeInvite},
        profiles::SetProfile,
    },
};
use tidings_discovery::Discovery;
use tidings_files::Files;
use tidings_idgen::Clock;
use tidings_protocol::{
    Action, Error, UserId,
    answer::Profiles,
    frame::encode,
    limits::PAGE_ITEMS,
    request::{ProfileGet, PushRegister, Request},
};
use tidings_push::Push;
use tidings_queries::{Queries, unavailable};
use tidings_schema::{access::Access, invite::no_such_invite, tables};
use tidings_search::Search;
use tidings_store::Store;

use crate::{
    attachments::{self, Attachments},
    border::Border,
    deny::DenyList,
    hook::{BeforeSend, Hook},
    invite_codes, own_messages,
    quotas::QuotaMeter,
    signals::Signals,
    watch::{OccupancyLookup, WatchRules},
};

/// What the costly reads are charged, in ordinary ones.
const PROFILES_PER_READ: usize = 20;
const READS_PER_SUGGESTION_LIST: u32 = 10;
const READS_PER_MERGED_LIST: u32 = 5;

/// The fields of an `ok` as a JSON object, or the error.
pub type Answer = Result<String, Error>;

/// What an [`Api`] is built from.
pub struct Parts {
    pub bus: Bus,
    pub store: Store,
    pub clock: Clock,
    pub lanes: LaneClient,
    pub queries: Arc<Queries>,
    pub discovery: Arc<Discovery>,
    pub files: Arc<Files>,
    pub push: Arc<Push>,
    pub search: Search,
    pub occupancy: Arc<dyn OccupancyLookup>,
    pub quotas: QuotaMeter,
    pub deny: DenyList,
    pub before_send: Option<BeforeSend>,
    pub report_retention: Duration,
}

pub struct Api {
    bus: Bus,
    store: Store,
    lanes: LaneClient,
    queries: Arc<Queries>,
    discovery: Arc<Discovery>,
    files: Arc<Files>,
    push: Arc<Push>,
    search: Search,
    occupancy: Arc<dyn OccupancyLookup>,
    quotas: QuotaMeter,
    deny: DenyList,
    watches: WatchRules,
    hook: Option<Arc<Hook>>,
    report_retention_ms: u64,
    request_seconds: Histogram,
}

impl Api {
    pub fn new(parts: Parts, registry: &mut Registry) -> Self {
        let Parts {
            bus,
            store,
            clock,
            lanes,
            queries,
            discovery,
            files,
            push,
            search,
            occupancy,
            quotas,
            deny,
            before_send,
            report_retention,
        } = parts;
        let request_seconds = Histogram::new(exponential_buckets(0.000_25, 2.0, 16));
        let help = "Time to answer a connection's batch of requests that store something";
        registry.register("request_seconds", help, request_seconds.clone());
        let hook = Hook::new(before_send, (&store, &files), &lanes, &deny, clock, registry);
        let watches = WatchRules { store: store.clone(), deny: deny.clone() };
        Self {
            bus,
            store,
            lanes,
            queries,
            discovery,
            files,
            push,
            search,
            occupancy,
            quotas,
            deny,
            watches,
            hook,
            report_retention_ms: report_retention.as_millis() as u64,
            request_seconds,
        }
    }

    pub fn quotas(&self) -> &QuotaMeter {
        &self.quotas
    }

    pub(crate) async fn begin_imported_upload(
        &self,
        upload: tidings_protocol::admin::import::Upload,
    ) -> Result<tidings_protocol::answer::Upload, Error> {
        let Self { files, store, lanes, deny, quotas, .. } = self;
        let (actor, now_ms) = (&Actor::SYSTEM, self.queries.clock.now_ms());
        let attachments = Attachments { files, store, lanes, deny, quotas, actor, now_ms };
        attachments.create_for_import(upload).await
    }

    pub fn files(&self) -> &Arc<Files> {
        &self.files
    }

    pub fn push(&self) -> &Arc<Push> {
        &self.push
    }

    pub fn deny_list(&self) -> &DenyList {
        &self.deny
    }

    pub fn border(&self) -> Border {
        Border { has_tenants: self.queries.dataset.has_tenants() }
    }

    pub fn watch_rules(&self) -> &WatchRules {
        &self.watches
    }

    /// Validates a request without any I/O, and turns it into a command if it stores something.
    /// `erased_at` is when an earlier user with the actor's name was erased, or zero.
    pub fn plan(&self, actor: &Actor, erased_at: u64, mut request: Request) -> Result<Plan, Error> {
        self.deny.check(actor, &request)?;
        self.border().admit(actor, &mut request)?;
        let may_start_direct = self.deny.allows(actor, DIRECT_START);
        let report_retention_ms = self.report_retention_ms;
        command::plan(
            &Requester { actor, erased_at, may_start_direct, report_retention_ms },
            request,
        )
    }

    /// Commits as many of the commands as the quotas allow, and charges them. Each gets an answer.
    pub async fn commit(
        &self,
        actor: &Actor,
        action: Action,
        mut commands: Vec<Command>,
    ) -> Vec<Answer> {
        self.store.pacer().note_live_traffic();
        let began = Instant::now();
        let bill = match &actor.user {
            Some(user) => Some(self.quotas.admit(user, action, &mut commands).await),
            None => None,
        };
        let allowance = bill.as_ref().map_or(Allowance::UNLIMITED, |bill| bill.allowance);
        if commands.iter().any(|command| command.uploads().is_some()) {
            // Boxed, so that it does not enlarge the future of every send.
            Box::pin(attachments::describe_all(&self.store, actor, &mut commands)).await;
        }
        self.hook.iter().for_each(|hook| hook.mark_unchecked(actor, &mut commands));
        let (mut outcomes, cost) =
            match self.hook.as_ref().filter(|hook| hook.asks_about_any(actor, &commands)) {
                Some(hook) => {
                    self.commit_screened(allowance, actor, hook.screen(actor, commands).await).await
                }
                None if commands.iter().any(|one| {
                    own_messages::is_needed(one) || self.deny.needs_check(actor, one)
                }) =>
                {
                    self.commit_screened(allowance, actor, commands.into_iter().map(Ok).collect())
                        .await
                }
                None => self.lanes.commit_within(allowance, actor, commands).await,
            };
        if !outcomes.is_empty() {
            self.request_seconds.observe(began.elapsed().as_secs_f64());
        }
        if let Some(bill) = bill {
            bill.settle(cost, &mut outcomes);
        }
        let answer = |outcome| command::answer(outcome, self.queries.invite_url.as_ref());
        outcomes.into_iter().map(|outcome| outcome.map(answer)).collect()
    }

    /// Commits the commands that the hook let through, and keeps its refusals in their places.
    async fn commit_screened(
        &self,
        allowance: Allowance,
        actor: &Actor,
        mut screened: Vec<Result<Command, Error>>,
    ) -> (Vec<Result<Outcome, Error>>, Cost) {
        self.deny.check_all(&self.store, actor, &mut screened).await;
        own_messages::fill_in_all(&self.store, &self.quotas, actor, &mut screened).await;
        let passed = screened.iter().flatten().cloned().collect();
        let (outcomes, cost) = self.lanes.commit_within(allowance, actor, passed).await;
        let mut outcomes = outcomes.into_iter();
        let in_place = screened
            .into_iter()
            .filter_map(|one| one.map_or_else(|refusal| Some(Err(refusal)), |_| outcomes.next()));
        (in_place.collect(), cost)
    }

    /// Fills an empty profile from a token. The app has signed that, so no hook or quota applies.
    pub async fn fill_profile(&self, user: &UserId, name: Option<&str>, picture: Option<&str>) {
        let Some(fill) = SetProfile::from_claims(user, name, picture) else { return };
        // A failure must not refuse the login, and the next login tries again.
        if let Ok(None) = self.store.get(tables::profile(user)).await {
            drop(self.lanes.commit_one(&Actor::SYSTEM, fill).await);
        }
    }

    /// Charges a request that stores nothing, or whose command is yet to be made.
    pub async fn charge(&self, actor: &Actor, action: Action, count: u32) -> Result<(), Error> {
        self.store.pacer().note_live_traffic();
        match &actor.user {
            Some(user) => self.quotas.charge_as(user, action, count).await,
            None => Ok(()),
        }
    }

    /// Charges and answers `profile.get`. `before_reading` is called unless the request is refused.
    pub async fn profiles(
        &self,
        actor: &Actor,
        request: ProfileGet,
        before_reading: impl FnOnce(&ProfileGet),
    ) -> Result<Profiles, Error> {
        self.charge(
            actor,
            Action::Read,
            request.users.len().min(PAGE_ITEMS).div_ceil(PROFILES_PER_READ).max(1) as u32,
        )
        .await?;
        if request.users.len() <= PAGE_ITEMS {
            before_reading(&request);
        }
        self.queries.profiles.get(actor.user.as_ref(), request).await
    }

    /// Charges and answers `push.register`. The caller has checked the actor's token against `access`.
    pub async fn register_device(
        &self,
        actor: &Actor,
        access: &Access,
        request: PushRegister,
    ) -> Answer {
        match self.push.registration(actor.person()?, access, request).await {
            Ok(command) => {
                self.commit(actor, Action::Update, vec![command.into()]).await.swap_remove(0)
            }
            Err(refusal) => self.charge(actor, Action::Update, 1).await.and(Err(refusal)),
        }
    }

    /// Charges and answers a request that [`Self::plan`] has handed back.
    pub async fn query(&self, actor: &Actor, mut request: Request) -> Answer {
        let Self { store, bus, deny, discovery, files, lanes, quotas, .. } = self;
        let (action, count) = match request {
            Request::ProfileGet(ProfileGet { watch: Some(true), .. }) => {
                return Err(Error::bad_field("watch", "a watch needs a WebSocket"));
            }
            Request::ProfileGet(one) => {
                return Ok(encode(&self.profiles(actor, one, |_| {}).await?));
            }
            Request::Typing(_) => (Action::Typing, 1),
            Request::Signal(_) => (Action::Signal, 1),
            Request::AttachmentCreate(_) | Request::AttachmentForward(_) => (Action::Update, 1),
            Request::ThreadList(_) | Request::MentionList(_) | Request::MessageSearch(_) => {
                (Action::Read, READS_PER_MERGED_LIST)
            }
            Request::SuggestionList(_) => (Action::Read, READS_PER_SUGGESTION_LIST),
            _ => (Action::Read, 1),
        };
        self.charge(actor, action, count).await?;
        deny.restrict(actor, &mut request);
        deny.check_read(store, actor, &request).await?;
        let reader = actor.user.as_ref();
        let look_up = async |code: &str| {
            invite_codes::look_up(store, &self.quotas, actor, code, self.queries.clock.now_ms())
                .await
        };
        let commit = async |command: Command| {
            self.commit(actor, Action::Membership, vec![command]).await.swap_remove(0)
        };
        let now_ms = self.queries.clock.now_ms();
        let signals = Signals { store, bus, deny, now_ms };
        let attachments = Attachments { files, store, lanes, deny, quotas, actor, now_ms };
        Ok(match request {
            Request::Typing(one) => encode(&signals.typing(actor, one).await?),
            Request::Signal(one) => {
                encode(&signals.signal(actor, one, self.hook.as_deref()).await?)
            }
            Request::AttachmentCreate(one) => encode(&attachments.create(one).await?),
            Request::AttachmentForward(one) => encode(&attachments.forward(one).await?),
            Request::AttachmentGet(one) => encode(&attachments.get(one).await?),
            Request::MessageSearch(one) => encode(&self.search.answer(reader, one).await?),
            Request::PushList(_) => encode(&self.push.list(actor.person()?).await?),
            Request::OccupancyList(one) => {
                encode(&self.watches.list_online(&*self.occupancy, actor, one).await?)
            }
            Request::UserSuggest(one) => {
                encode(&discovery.complete_name(actor.person()?, one).await?)
            }
            Request::DirectoryList(one) => encode(&discovery.directory(reader, one).await?),
            Request::SuggestionList(one) => encode(&discovery.suggest(actor.person()?, one).await?),
            Request::InviteGet(one) => {
                encode(&look_up(&one.code).await?.preview(store).await.map_err(unavailable)?)
            }
            Request::InviteAccept(one) => {
                let (user, found) = (actor.person()?.clone(), look_up(&one.code).await?);
                deny.check_entering(actor, found.conversation)?;
                commit(
                    In::new(found.conversation, AcceptInvite { user, code: found.invite.code })
                        .into(),
                )
                .await?
            }
            Request::InviteRevoke(one) => {
                let found = look_up(&one.code).await?;
                if one.conversation.is_some_and(|named| named != found.conversation) {
                    return Err(no_such_invite());
                }
                commit(In::new(found.conversation, RevokeInvite { code: found.invite.code }).into())
                    .await?
            }
            read => self.queries.answer(actor, read).await?,
        })
    }
}
