//! One attempt at a job: its turn, its call, and what is noted of the answer.

use std::time::Duration;

use tidings_notifier::Outcome;
use tidings_push_services as services;
use tidings_schema::notification_queue::{Job, Priority};
use tidings_store::Result;
use tokio::time::Instant;

use crate::{
    decide::{Call, Step, decide},
    ledger::Ledger,
    pace::UPDATE_INTERVAL_MS,
    sender::Push,
};

const PAUSE_WHILE_CLAIMED: Duration = Duration::from_millis(250);
const PAUSE_WHEN_THROTTLED: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

pub async fn run(push: &Push, ledger: &Ledger, job: &Job, priority: Priority) -> Result<Outcome> {
    let place = (job.burst.conversation, job.device.unwrap_or_default());
    let _permit = match push.restraint.admit(&job.user, place.1, Instant::now()) {
        Ok(permit) => permit,
        Err(pause) => return Ok(Outcome::Later(pause)),
    };
    let turn = push.readers[priority as usize].acquire().await;
    // The claim comes before any read, so that a later deletion or receipt finds this device.
    let Some(_claim) = ledger.claim(place, &job.user) else {
        return Ok(Outcome::Later(PAUSE_WHILE_CLAIMED));
    };
    // Boxed, so that the many calls in flight do not each keep room for it.
    let step = Box::pin(decide(push, ledger, job, place)).await?;
    drop(turn);
    let Call { device, notification, message, shown, has_more } = match step {
        Step::Done(outcome) => return Ok(outcome),
        Step::Revoked(device) => {
            Box::pin(push.drop_device(&job.user, &device, device.registered_at)).await;
            return Ok(Outcome::Skipped);
        }
        Step::Forget(shown) => {
            ledger.note_shown(place, shown);
            return Ok(Outcome::Skipped);
        }
        Step::Send(call) => *call,
    };

    let (outcome, last) =
        push.send((&job.user, &device), (&notification, message), priority).await?;
    if message.is_some() {
        ledger.note_outcome(device.id, last);
    }
    Ok(match outcome {
        services::Outcome::Sent => {
            shown.into_iter().for_each(|shown| ledger.note_shown(place, shown));
            if device.has_badge() {
                ledger.note_badge(device.id, notification.badge);
            }
            match has_more {
                true => Outcome::SentInPart(Duration::from_millis(UPDATE_INTERVAL_MS)),
                false => Outcome::Sent,
            }
        }
        // The service works, and the job is over.
        services::Outcome::Gone { .. } => Outcome::Sent,
        services::Outcome::Refused { reason } => Outcome::Rejected(reason),
        services::Outcome::Throttled { retry_after, .. } => {
            let pause = retry_after.unwrap_or(PAUSE_WHEN_THROTTLED).max(SHORTEST_PAUSE);
            push.restraint.pause(device.id, Instant::now() + pause);
            Outcome::Later(pause)
        }
        services::Outcome::Down { reason, retry_after } => {
            if let Some(pause) = retry_after {
                push.restraint.pause(device.id, Instant::now() + pause);
            }
            Outcome::Down { reason, retry_after }
        }
    })
}
