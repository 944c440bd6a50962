//! One lane's loop: it gathers a batch, commits it and answers. After a failure it recovers from the store.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tidings_bus::{Lease, RequestQueue, Responder, messages::lane::Stalled};
use tidings_protocol::EventId;
use tidings_store::Headroom;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior, interval, sleep, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    janitor,
    queue::{FairQueue, Queued},
    service::DeliveryService,
    submission::{Submission, Submit},
    writer::{Failure, Writer},
};

/// About a thousand usual messages. A larger commit is no cheaper for each, and makes others wait.
const BATCH_BYTES: usize = 256 << 10;
/// Only a submission of this weight is looked for among the waiting ones, since that takes a scan.
const HEAVY_BYTES: usize = 32 << 10;
const WAITING_BYTES: usize = 256 << 20;
/// How often an idle lane broadcasts its position, so that a missed commit is noticed.
const ANNOUNCE: Duration = Duration::from_secs(1);
/// An idle lane commits this often, so that cursors stay recent and short.
const TICK: Duration = Duration::from_secs(30);
const REST_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// For a commit in flight when the lease ends. Abandoning it is safe, but its senders must retry.
const LAST_COMMIT: Duration = Duration::from_secs(1);

impl DeliveryService {
    /// Takes the lane's requests from this call on, and commits them until the lease ends.
    pub fn serve(self: &Arc<Self>, lease: Lease) -> impl Future<Output = ()> + use<> {
        let requests = self.bus.serve(lease.shard);
        run(self.clone(), lease, requests)
    }
}

async fn run(delivery: Arc<DeliveryService>, lease: Lease, requests: RequestQueue<Submit>) {
    let (stored_jobs, janitor_wakeups) = watch::channel(EventId::default());
    let mut lane = Lane {
        delivery: &delivery,
        lease: &lease,
        stored_jobs: &stored_jobs,
        requests,
        queue: FairQueue::default(),
        reported: None,
    };
    // The janitor has its own task, so that its reads do not delay the lane.
    let _janitor = AbortOnDropHandle::new(tokio::spawn(janitor::run(
        delivery.clone(),
        lease.shard,
        janitor_wakeups,
    )));
    let overdue = async {
        lease.ended().await;
        sleep(LAST_COMMIT).await;
    };
    tokio::select! {
        () = lease.unless_lapsed(lane.work_and_recover()) => {}
        () = overdue => {}
    }
}

struct Lane<'a> {
    delivery: &'a DeliveryService,
    lease: &'a Lease,
    stored_jobs: &'a watch::Sender<EventId>,
    requests: RequestQueue<Submit>,
    queue: FairQueue<Submission>,
    /// The last failure that was logged, so that it is not logged again.
    reported: Option<String>,
}

impl Lane<'_> {
    async fn work_and_recover(&mut self) {
        loop {
            let Err(failure) = self.work().await;
            // Checked before recovering: an owner that was paused must not depose its successor.
            if !self.lease.is_held() {
                return;
            }
            self.rest(&failure).await;
        }
    }

    async fn work(&mut self) -> Result<Infallible, Failure> {
        let mut writer = Writer::recover(self.delivery, self.lease, self.stored_jobs).await?;
        if self.reported.take().is_some() {
            tracing::info!(lane = self.lease.shard, "the lane works again");
        }
        let tick = TICK.min(self.delivery.retention / 4);
        let mut committed_at = Instant::now();
        let mut announce = interval(ANNOUNCE.min(tick));
        announce.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            if self.queue.is_empty() {
                tokio::select! {
                    Some(request) = self.requests.next() => self.admit(request),
                    _ = announce.tick() => if committed_at.elapsed() < tick {
                        writer.announce().await;
                        continue;
                    },
                    () = self.lease.ended() => return Err(Failure::Deposed),
                }
            }
            while let Some(request) = self.requests.waiting() {
                self.admit(request);
            }
            let mut submissions = self.queue.take(BATCH_BYTES);
            let headroom = self.delivery.store.backend().headroom();
            if headroom < Headroom::Plenty && !submissions.is_empty() {
                // Refused before the commit, because storing a refusal's outcome takes disk space too.
                for submission in
                    submissions.extract_if(.., |submission| !submission.fits(headroom))
                {
                    submission.responder.reply(Err("storage is full".into()));
                }
                if submissions.is_empty() {
                    continue;
                }
            }
            if let Err(failure) = writer.commit(&mut submissions).await {
                submissions
                    .into_iter()
                    .for_each(|submission| turn_away(submission.responder, &failure));
                return Err(failure);
            }
            committed_at = Instant::now();
            let unfinished =
                submissions.extract_if(.., |submission| !submission.undecided().is_empty());
            self.queue.put_back(unfinished.collect());
            submissions
                .into_iter()
                .for_each(|done| done.responder.reply(Ok((done.outcomes, done.cost))));
        }
    }

    fn admit(&mut self, (submit, responder): (Submit, Responder<Submit>)) {
        if self.queue.bytes() >= WAITING_BYTES {
            return responder.reply(Err("too much is waiting to be stored".into()));
        }
        let submission = Submission::new(submit, responder);
        // A gateway repeats what takes long, and loading each copy would make it take longer still.
        let id = submission.submit.id;
        if submission.bytes() >= HEAVY_BYTES
            && let Some(first) = self
                .queue
                .waiting_of(submission.user())
                .and_then(|all| all.iter_mut().find(|one| one.submit.id == id))
        {
            first.responder = submission.responder;
            return;
        }
        self.queue.push(submission);
    }

    async fn rest(&mut self, failure: &Failure) {
        let (lane, reason) = (self.lease.shard, failure.to_string());
        self.delivery.metrics.failures.inc();
        if self.reported.replace(reason.clone()).as_ref() != Some(&reason) {
            tracing::warn!(lane, "the lane cannot commit: {reason}");
        }
        if failure.is_lasting() {
            self.delivery.bus.publish(Stalled { lane, reason }).await;
        }
        self.queue
            .take(usize::MAX)
            .into_iter()
            .for_each(|submission| turn_away(submission.responder, failure));
        let until = Instant::now() + REST_AFTER_FAILURE;
        while Instant::now() < until
            && let Ok(Some((_, responder))) = timeout_at(until, self.requests.next()).await
        {
            turn_away(responder, failure);
        }
    }
}

/// A dropped responder makes the gateway try again, perhaps with another owner.
fn turn_away(responder: Responder<Submit>, failure: &Failure) {
    if failure.is_lasting() {
        responder.reply(Err("storage is not working".into()));
    }
}
