//! The before-send hook. It is asked here, before a command goes to its lane, so no lane waits for it.

use std::sync::Arc;

use futures_util::{StreamExt, stream, try_join};
use tidings_bus::messages::lane::{Act, Command, Revision, Target};
use tidings_callout::Endpoint;
use tidings_protocol::{
    Error, ErrorCode, Json, Kind, UserId,
    limits::{BODY_BYTES, FRAME_BYTES},
    webhook::{BEFORE_EDIT, BEFORE_SEND, Envelope, Proposal, Ruling, Verdict},
};
use tidings_schema::{ids::kind_of, tables};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::{Gateway, dispatch, unavailable, warning::Warning};

/// Waiting for a turn counts towards the timeout.
const CALLS_PER_NODE: usize = 256;
const CALLS_PER_CONNECTION: usize = 16;

pub struct BeforeSend {
    endpoint: Endpoint,
    /// Whether a message goes through when the hook gives no verdict.
    fails_open: bool,
    turns: Semaphore,
    warning: Warning,
}

enum Decision {
    Allow,
    Reject(String),
    Rewrite(Json),
}

impl BeforeSend {
    pub fn new(endpoint: Endpoint, fails_open: bool) -> Self {
        Self {
            endpoint,
            fails_open,
            turns: Semaphore::new(CALLS_PER_NODE),
            warning: Warning::default(),
        }
    }

    async fn ask(&self, id: &str, call: String, now_ms: u64) -> Result<Decision, String> {
        let answer = tokio::time::timeout(self.endpoint.timeout, async {
            let _turn = self.turns.acquire().await;
            self.endpoint.post(id, call, now_ms, FRAME_BYTES).await
        });
        let timed_out = tidings_callout::Failure::TimedOut(self.endpoint.timeout);
        decide(&answer.await.unwrap_or(Err(timed_out)).map_err(|cause| cause.to_string())?)
    }

    fn warn(&self, cause: &str) {
        if self.warning.is_due() {
            let fate = if self.fails_open { "go through unchecked" } else { "are refused" };
            tracing::warn!("the before-send hook fails, so messages {fate}: {cause}");
        }
    }
}

/// The parser's own message is not passed on, since it may quote a body.
fn decide(answer: &[u8]) -> Result<Decision, String> {
    let verdict = str::from_utf8(answer).ok().and_then(|text| Verdict::parse(text).ok());
    let verdict = verdict
        .ok_or("its answer is not a JSON object whose `action` is allow, reject or rewrite")?;
    Ok(match verdict.action {
        Ruling::Allow => Decision::Allow,
        Ruling::Reject => Decision::Reject(
            verdict.message.unwrap_or_else(|| "the app has refused this message".into()),
        ),
        Ruling::Rewrite => {
            let body = verdict.body.filter(|body| body.text().len() <= BODY_BYTES);
            Decision::Rewrite(
                body.ok_or(format!("a rewrite needs a `body` of at most {BODY_BYTES} bytes"))?,
            )
        }
    })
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
    let (Some(hook), Command::In(target, act)) = (&gateway.settings.before_send, &mut command)
    else {
        return Ok(command);
    };
    let (r#type, seq, key, body) = match act {
        Act::Send(send) => {
            let first =
                gateway.store.get_many(send.key.is_some().then(|| tables::sent_key(send.digest)));
            let state = gateway.store.state(target.conversation);
            if let [Some(first)] = &first.await.map_err(unavailable)?[..]
                && first.seq > state.await.map_err(unavailable)?.head.deleted_seq
            {
                // A retry. Should its key expire just now, this keeps it from going out unchecked.
                send.after = Some(send.digest);
                return Ok(command);
            }
            (BEFORE_SEND, None, send.key.clone(), &mut send.body)
        }
        Act::Revise { seq, revision: Revision::Edit(body) } => {
            (BEFORE_EDIT, Some(*seq), None, body)
        }
        _ => return Ok(command),
    };
    let proposal =
        Proposal { key, ..propose(gateway, user, (target.clone(), seq), body.clone()).await? };
    // Never the same twice, or a verdict that the app has kept could pass another body.
    let (id, now_ms) = (format!("hook_{:032x}", rand::random::<u128>()), gateway.clock.now_ms());
    let decision = hook.ask(&id, Envelope::encode(r#type, now_ms, proposal), now_ms).await;
    match decision {
        Ok(Decision::Allow) => gateway.metrics.screened("allow"),
        Ok(Decision::Rewrite(new)) => {
            gateway.metrics.screened("rewrite");
            *body = new;
        }
        Ok(Decision::Reject(why)) => {
            gateway.metrics.screened("reject");
            return Err(ErrorCode::Forbidden.because(why).at("body"));
        }
        Err(cause) => {
            gateway.metrics.screened("failure");
            hook.warn(&cause);
            if !hook.fails_open {
                return Err(
                    ErrorCode::Unavailable.because("the message could not be checked; try again")
                );
            }
        }
    }
    Ok(command)
}

/// Refuses a stranger's message, so that the app hears only from those who are in the conversation.
async fn propose(
    gateway: &Gateway,
    user: &UserId,
    (target, seq): (Target, Option<u64>),
    body: Json,
) -> Result<Proposal, Error> {
    let (conversation, kind) = (target.conversation, kind_of(target.conversation));
    let info = async {
        let slot = (kind == Kind::Group).then(|| tables::info(conversation));
        gateway.store.get_many(slot).await.map_err(unavailable)
    };
    let (standing, mut info) = try_join!(dispatch::standing(gateway, Some(user), target), info)?;
    standing.check_client_may_begin(gateway)?;
    // Anybody may read a channel, but only a follower edits and only its staff post.
    if seq.is_none() || standing.membership.is_none() {
        standing.check_may_know_members()?;
    }
    let external_id = info.pop().flatten().and_then(|info| info.external_id);
    Ok(Proposal {
        from: user.clone(),
        conversation,
        kind,
        to: standing.peer,
        external_id,
        seq,
        key: None,
        body,
    })
}
