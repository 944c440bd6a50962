//! A connection's requests, handled in order. Consecutive commands that are charged to the same
//! quota go to the lanes as one batch.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_util::{FutureExt, future::BoxFuture};
use tidings_api::Answer;
use tidings_delivery::command::Plan;
use tidings_protocol::{Error, ErrorCode, Json, request::Request};
use tokio_util::task::AbortOnDropHandle;

use super::session::Session;

/// With this many requests or bytes waiting, the socket is not read, which slows the client.
const WAITING_REQUESTS: usize = 128;
const WAITING_BYTES: usize = 256 * 1024;
const BATCH_COMMANDS: usize = 64;
/// Limits a batch by [`tidings_delivery::command::Command::weight`], so that one connection cannot
/// fill a whole commit.
const BATCH_WEIGHT: usize = 256 * 1024;

struct Waiting {
    reference: Option<Json>,
    plan: Result<Plan, Error>,
    bytes: usize,
}

pub type Answers = Vec<(Option<Json>, Answer)>;

#[derive(Default)]
pub struct Requests {
    waiting: VecDeque<Waiting>,
    bytes: usize,
    working: Option<BoxFuture<'static, Answers>>,
    is_watch: bool,
}

impl Requests {
    pub fn has_room(&self) -> bool {
        self.waiting.len() < WAITING_REQUESTS && self.bytes < WAITING_BYTES
    }

    pub fn is_working(&self) -> bool {
        self.working.is_some()
    }

    /// Frames about profiles and occupancy wait meanwhile, or the answer could overwrite a newer one.
    pub fn is_beginning_watch(&self) -> bool {
        self.is_watch && self.is_working()
    }

    /// Returns whether the request is well-formed.
    pub fn push(
        &mut self,
        session: &Session,
        reference: Option<Json>,
        request: Result<Request, Error>,
        bytes: usize,
    ) -> bool {
        let plan = request.and_then(|request| {
            session.services.api.plan(&session.actor(), session.erased_at, request)
        });
        let is_well_formed = plan.is_ok();
        self.bytes += bytes;
        self.waiting.push_back(Waiting { reference, plan, bytes });
        is_well_formed
    }

    /// Drops the requests that have not been started.
    pub fn clear(&mut self) {
        (self.waiting, self.bytes) = Default::default();
    }

    /// `None` if there is nothing to do.
    pub fn poll(&mut self, session: &Arc<Session>, cx: &mut Context<'_>) -> Poll<Option<Answers>> {
        if self.working.is_none() {
            self.working = self.begin(session);
        }
        let Some(working) = &mut self.working else {
            self.waiting = VecDeque::new();
            return Poll::Ready(None);
        };
        let answers = ready!(working.poll_unpin(cx));
        self.working = None;
        Poll::Ready(Some(answers))
    }

    fn begin(&mut self, session: &Arc<Session>) -> Option<BoxFuture<'static, Answers>> {
        let Waiting { reference, plan, .. } = self.pop_if(|_| true)?;
        let session = session.clone();
        self.is_watch =
            matches!(plan, Ok(Plan::Other(Request::ConversationWatch(_) | Request::ProfileGet(_))));
        Some(match plan {
            Err(error) => std::future::ready(vec![(reference, Err(error))]).boxed(),
            // This runs inline, so that its answer is written before any later change of presence.
            Ok(Plan::Other(request @ Request::PresenceWatch(_))) => {
                async move { vec![(reference, session.handle(request).await)] }.boxed()
            }
            // This runs in a task, so that a blocked socket does not hold the store's read slots.
            Ok(Plan::Other(request)) => {
                let task =
                    AbortOnDropHandle::new(tokio::spawn(
                        async move { session.handle(request).await },
                    ));
                let stopped = |_| Err(ErrorCode::Unavailable.because("the server is stopping"));
                task.map(move |answer| vec![(reference, answer.unwrap_or_else(stopped))]).boxed()
            }
            Ok(Plan::Commit(action, command)) => {
                let mut weight = command.weight();
                let (mut references, mut commands) = (vec![reference], vec![command]);
                let has_same_action = |next: &Waiting| matches!(next.plan, Ok(Plan::Commit(other, _)) if other == action);
                while commands.len() < BATCH_COMMANDS
                    && weight < BATCH_WEIGHT
                    && let Some(Waiting { reference, plan: Ok(Plan::Commit(_, command)), .. }) =
                        self.pop_if(has_same_action)
                {
                    weight += command.weight();
                    references.push(reference);
                    commands.push(command);
                }
                let work = async move {
                    let answers =
                        session.services.api.commit(&session.actor(), action, commands).await;
                    references.into_iter().zip(answers).collect()
                };
                work.boxed()
            }
        })
    }

    fn pop_if(&mut self, is_wanted: impl Fn(&Waiting) -> bool) -> Option<Waiting> {
        self.waiting.pop_front_if(|next| is_wanted(next)).inspect(|taken| self.bytes -= taken.bytes)
    }
}
