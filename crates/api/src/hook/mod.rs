//! The before-send hook. It is called before a command goes to its lane, so no lane waits for it.

mod files;
mod lookup;
mod streams;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use prometheus_client::registry::Registry;
use tidings_delivery::{
    command::{Actor, Audience, Command, Content, LaneClient, Question, Retry, Target},
    features::profiles::SetProfile,
};
use tidings_edge::LogThrottle;
use tidings_files::Files;
use tidings_http_client::Endpoint;
use tidings_idgen::Clock;
use tidings_protocol::{
    Error, ErrorCode, Json, UserId,
    limits::{BODY_BYTES, FRAME_BYTES},
    webhook::{BEFORE_PROFILE, BEFORE_SEND, BEFORE_SIGNAL, Context, Envelope, Ruling, Verdict},
};
use tidings_store::Store;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::{counters::Counters, deny::DenyList};

/// Time spent waiting for one of these slots counts towards the hook's timeout.
const CALLS_PER_NODE: usize = 256;
const CALLS_PER_CONNECTION: usize = 16;

/// The app's endpoint for the hook, and how to call it.
pub struct BeforeSend {
    endpoint: Endpoint,
    /// The types that the app wants to be asked about.
    types: Vec<&'static str>,
    /// Whether a message goes through when the hook gives no verdict.
    fails_open: bool,
    call_slots: Semaphore,
    warning: LogThrottle,
}

enum Decision {
    Allow,
    /// With its message, and the time after which the sender may try again.
    Reject(Option<String>, Option<u64>),
    Rewrite(Json),
}

impl BeforeSend {
    pub fn new(endpoint: Endpoint, types: Vec<&'static str>, fails_open: bool) -> Self {
        Self {
            endpoint,
            types,
            fails_open,
            call_slots: Semaphore::new(CALLS_PER_NODE),
            warning: LogThrottle::default(),
        }
    }

    fn question<'a>(&self, command: &'a Command) -> Option<Question<'a>> {
        command.question().filter(|question| self.types.contains(&question.r#type))
    }

    /// A profile is in no conversation, so it has no [`Question`].
    fn profile<'a>(&self, command: &'a Command) -> Option<&'a SetProfile> {
        let Command::SetProfile(change) = command else { return None };
        self.types.contains(&BEFORE_PROFILE).then_some(change)
    }

    async fn ask(&self, id: &str, call: String, now_ms: u64) -> Result<Vec<u8>, String> {
        let answer = tokio::time::timeout(self.endpoint.timeout, async {
            let _slot = self.call_slots.acquire().await;
            self.endpoint.post(id, call, now_ms, FRAME_BYTES).await
        });
        let timed_out = tidings_http_client::Failure::TimedOut(self.endpoint.timeout);
        answer.await.unwrap_or(Err(timed_out)).map_err(|cause| cause.to_string())
    }

    fn warn(&self, cause: &str) {
        if self.warning.is_due() {
            let fate = if self.fails_open { "go through unchecked" } else { "are refused" };
            tracing::warn!("the before-send hook fails, so messages {fate}: {cause}");
        }
    }
}

/// Parses the hook's answer. The parser's error is dropped, because it may quote a message body.
fn decide(answer: &[u8], may_rewrite: bool) -> Result<Decision, String> {
    let verdict = str::from_utf8(answer).ok().and_then(|text| Verdict::parse(text).ok());
    let verdict = verdict
        .ok_or("its answer is not a JSON object whose `action` is allow, reject or rewrite")?;
    Ok(match verdict.action {
        Ruling::Allow => Decision::Allow,
        Ruling::Rewrite if may_rewrite => {
            let body = verdict.body.filter(|body| body.text().len() <= BODY_BYTES);
            Decision::Rewrite(
                body.ok_or(format!("a rewrite needs a `body` of at most {BODY_BYTES} bytes"))?,
            )
        }
        // A rewrite that cannot be applied is a rejection. As a failure, it could fail open.
        Ruling::Reject | Ruling::Rewrite => {
            Decision::Reject(verdict.message, verdict.retry_after_ms)
        }
    })
}

/// Applies the app's verdicts to commands.
pub struct Hook {
    before_send: BeforeSend,
    store: Store,
    files: Arc<Files>,
    lanes: LaneClient,
    deny: DenyList,
    clock: Clock,
    calls: Counters,
}

impl Hook {
    /// Returns `None` if no hook is configured. The metric is registered either way.
    pub fn new(
        before_send: Option<BeforeSend>,
        (store, files): (&Store, &Arc<Files>),
        lanes: &LaneClient,
        deny: &DenyList,
        clock: Clock,
        registry: &mut Registry,
    ) -> Option<Arc<Self>> {
        let calls = Counters::new("outcome", ["allow", "rewrite", "reject", "failure"]);
        calls.register(registry, "before_send_calls", "Calls to the before-send hook, by outcome");
        let (before_send, store, deny) = (before_send?, store.clone(), deny.clone());
        Some(Arc::new(Self {
            before_send,
            store,
            files: files.clone(),
            lanes: lanes.clone(),
            deny,
            clock,
            calls,
        }))
    }

    pub fn asks_about_any(&self, actor: &Actor, commands: &[Command]) -> bool {
        let hook = &self.before_send;
        commands.iter().any(|command| match command {
            // Whoever closes a message, its text may be a client's.
            Command::CloseStream(_) => hook.types.contains(&BEFORE_SEND),
            _ => {
                !actor.is_backend
                    && (hook.question(command).is_some()
                        || hook.profile(command).is_some()
                        || hook.uploads(command).is_some())
            }
        })
    }

    /// Returns each command, perhaps rewritten, or its refusal, in the original order. The calls
    /// run in a task, so that a connection with a blocked socket holds no call slot.
    pub async fn screen(
        self: &Arc<Self>,
        actor: &Actor,
        commands: Vec<Command>,
    ) -> Vec<Result<Command, Error>> {
        let (hook, actor, count) = (self.clone(), actor.clone(), commands.len());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let screened = stream::iter(commands).map(|command| hook.screen_one(&actor, command));
            screened.buffered(CALLS_PER_CONNECTION).collect().await
        }));
        let stopping = ErrorCode::Unavailable.because("the server is stopping");
        task.await.unwrap_or_else(|_| vec![Err(stopping); count])
    }

    pub async fn screen_signal(
        &self,
        user: &UserId,
        target: &Target,
        data: &Json,
    ) -> Result<(), Error> {
        if self.before_send.types.contains(&BEFORE_SIGNAL) {
            let question = Question {
                r#type: BEFORE_SIGNAL,
                field: "data",
                content: Content::Signal(data),
                audience: Audience::Posters,
                retry: Retry::Never,
            };
            let context =
                lookup::context(&self.store, &self.deny, user, target, question.audience).await?;
            self.ask(&question, context).await?;
        }
        Ok(())
    }

    async fn screen_one(&self, actor: &Actor, mut command: Command) -> Result<Command, Error> {
        let Self { before_send: hook, store, deny, clock, .. } = self;
        if let Command::CloseStream(close) = &mut command {
            self.screen_closing(actor, close).await?;
        }
        let Some(user) = actor.user.as_ref().filter(|_| !actor.is_backend) else {
            return Ok(command);
        };
        if let Some(uploads) = hook.uploads(&command) {
            self.screen_files(user, command.target(), uploads).await?;
        }
        if let Some(change) = hook.profile(&command) {
            let call = Envelope::encode(BEFORE_PROFILE, clock.now_ms(), change.proposal());
            self.call(call, change.first_field(), false).await?;
        } else if let Some((question, target)) = hook.question(&command).zip(command.target()) {
            if lookup::is_retry(store, user, target, question.retry).await? {
                command.restrict_to_retry();
                return Ok(command);
            }
            let context = lookup::context(store, deny, user, target, question.audience).await?;
            if let Some((new, body)) = self.ask(&question, context).await?.zip(command.body_mut()) {
                *body = new;
            }
        }
        Ok(command)
    }

    async fn ask(&self, question: &Question<'_>, context: Context) -> Result<Option<Json>, Error> {
        let call = question.encode(context, self.clock.now_ms());
        self.call(call, question.field, question.allows_rewrite()).await
    }

    /// Returns the new body if the app rewrites it. A refusal names `field`.
    async fn call(
        &self,
        call: String,
        field: &str,
        may_rewrite: bool,
    ) -> Result<Option<Json>, Error> {
        let Self { before_send: hook, clock, calls, .. } = self;
        // The id is never reused, or a verdict that the app has cached could approve another body.
        let id = format!("hook_{:032x}", rand::random::<u128>());
        let answer = hook.ask(&id, call, clock.now_ms()).await;
        match answer.and_then(|answer| decide(&answer, may_rewrite)) {
            Ok(Decision::Allow) => {
                calls.add("allow", 1);
                Ok(None)
            }
            Ok(Decision::Rewrite(new)) => {
                calls.add("rewrite", 1);
                // An invalid rewrite is refused outright. A retry would get the same rewrite, and
                // failing open would send the original.
                new.check("body").map_err(|error| Error {
                    message: format!("as the app has rewritten it, {}", error.message),
                    ..error
                })?;
                Ok(Some(new))
            }
            Ok(Decision::Reject(why, retry_after_ms)) => {
                calls.add("reject", 1);
                let code = if retry_after_ms.is_some() {
                    ErrorCode::RateLimited
                } else {
                    ErrorCode::Forbidden
                };
                let why = why.unwrap_or_else(|| "the app has refused this".into());
                Err(Error { retry_after_ms, ..code.because(why).at(field) })
            }
            Err(cause) => {
                calls.add("failure", 1);
                hook.warn(&cause);
                let unchecked =
                    || ErrorCode::Unavailable.because("this could not be checked; try again");
                hook.fails_open.then_some(None).ok_or_else(unchecked)
            }
        }
    }
}
