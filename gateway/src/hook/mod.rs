//! The before-send hook. It is asked here, before a command goes to its lane, so no lane waits for it.

mod question;

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use tidings_delivery::command::{Command, ConversationCommand, Revision};
use tidings_edge::LogThrottle;
use tidings_http_client::Endpoint;
use tidings_protocol::{
    Error, ErrorCode, Json, UserId,
    limits::{BODY_BYTES, FRAME_BYTES},
    webhook::{Ruling, Verdict},
};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::Gateway;

/// Waiting for a turn counts towards the timeout.
const CALLS_PER_NODE: usize = 256;
const CALLS_PER_CONNECTION: usize = 16;

pub struct BeforeSend {
    endpoint: Endpoint,
    /// The types that the app wants to be asked about.
    types: Vec<&'static str>,
    /// Whether a message goes through when the hook gives no verdict.
    fails_open: bool,
    turns: Semaphore,
    warning: LogThrottle,
}

enum Decision {
    Allow,
    Reject(Option<String>),
    Rewrite(Json),
}

impl BeforeSend {
    pub fn new(endpoint: Endpoint, types: Vec<&'static str>, fails_open: bool) -> Self {
        Self {
            endpoint,
            types,
            fails_open,
            turns: Semaphore::new(CALLS_PER_NODE),
            warning: LogThrottle::default(),
        }
    }

    pub(crate) fn asks_about_any(&self, commands: &[Command]) -> bool {
        commands.iter().any(|command| self.type_of(command).is_some())
    }

    fn type_of(&self, command: &Command) -> Option<&'static str> {
        let Command::In(_, act) = command else { return None };
        question::type_of(act).filter(|r#type| self.types.contains(r#type))
    }

    async fn ask(&self, id: &str, call: String, now_ms: u64) -> Result<Vec<u8>, String> {
        let answer = tokio::time::timeout(self.endpoint.timeout, async {
            let _turn = self.turns.acquire().await;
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

/// The parser's own message is not passed on, since it may quote a body.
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
        // The app objects to the text. As a failure, it could go through unchecked.
        Ruling::Reject | Ruling::Rewrite => Decision::Reject(verdict.message),
    })
}

/// Only a body can be rewritten.
fn body_of(act: &mut ConversationCommand) -> Option<&mut Json> {
    match act {
        ConversationCommand::Send(send) => Some(&mut send.body),
        ConversationCommand::Revise { revision: Revision::Edit(body), .. } => Some(body),
        _ => None,
    }
}

/// Each command as it may go on, in order. In a task, so that a blocked socket holds no turn.
pub async fn screen(
    gateway: &Arc<Gateway>,
    user: &UserId,
    commands: Vec<Command>,
) -> Vec<Result<Command, Error>> {
    let (gateway, user, count) = (gateway.clone(), user.clone(), commands.len());
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let screened = stream::iter(commands).map(|command| screen_one(&gateway, &user, command));
        screened.buffered(CALLS_PER_CONNECTION).collect().await
    }));
    let stopping = ErrorCode::Unavailable.because("the server is stopping");
    task.await.unwrap_or_else(|_| vec![Err(stopping); count])
}

async fn screen_one(
    gateway: &Gateway,
    user: &UserId,
    mut command: Command,
) -> Result<Command, Error> {
    let Some(hook) = &gateway.settings.before_send else { return Ok(command) };
    let (Some(r#type), Command::In(target, act)) = (hook.type_of(&command), &mut command) else {
        return Ok(command);
    };
    if question::is_retry(gateway, target, act).await? {
        if let ConversationCommand::Send(send) = act {
            // Should its key expire just now, this keeps it from going out unchecked.
            send.after = Some(send.digest);
        }
        return Ok(command);
    }
    let context = question::context(gateway, user, target, act).await?;
    // Never the same twice, or a verdict that the app has kept could pass another body.
    let (id, now_ms) = (format!("hook_{:032x}", rand::random::<u128>()), gateway.clock.now_ms());
    let answer = hook.ask(&id, question::encode(r#type, context, act, now_ms), now_ms).await;
    match answer.and_then(|answer| decide(&answer, body_of(act).is_some())) {
        Ok(Decision::Allow) => gateway.metrics.screened("allow"),
        Ok(Decision::Rewrite(new)) => {
            gateway.metrics.screened("rewrite");
            // Not a failure: a retry would get the same, and failing open would pass the original.
            new.check("body").map_err(|error| Error {
                message: format!("as the app has rewritten it, {}", error.message),
                ..error
            })?;
            if let Some(body) = body_of(act) {
                *body = new;
            }
        }
        Ok(Decision::Reject(why)) => {
            gateway.metrics.screened("reject");
            let why = why.unwrap_or_else(|| "the app has refused this".into());
            return Err(ErrorCode::Forbidden.because(why).at(question::field_of(act)));
        }
        Err(cause) => {
            gateway.metrics.screened("failure");
            hook.warn(&cause);
            if !hook.fails_open {
                return Err(ErrorCode::Unavailable.because("this could not be checked; try again"));
            }
        }
    }
    Ok(command)
}
