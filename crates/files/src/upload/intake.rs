//! Makes the copying of uploads give way to messages.

use std::{num::NonZero, thread::available_parallelism, time::Duration};

use tidings_store::Pacer;
use tokio::{sync::Semaphore, task::yield_now, time::sleep};

/// Copying this much delays a message by a fraction of a millisecond.
const BYTES_PER_REST: usize = 256 << 10;
const REST: Duration = Duration::from_millis(1);

/// Uploads take turns to rest, so that many together take no more of a core than one does.
pub struct Intake(Semaphore);

impl Default for Intake {
    fn default() -> Self {
        Self(Semaphore::new(available_parallelism().map_or(1, NonZero::get)))
    }
}

impl Intake {
    /// An upload calls this between chunks, with the bytes that it has copied since it last rested.
    /// It rests only while the node has messages to deliver.
    pub async fn give_way(&self, pacer: &Pacer, copied: &mut usize) {
        if *copied < BYTES_PER_REST || !pacer.is_busy() {
            return yield_now().await;
        }
        *copied = 0;
        let _turn = self.0.acquire().await;
        sleep(REST).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_upload_rests_only_after_its_share_and_only_beside_messages() {
        let (intake, pacer) = (Intake::default(), Pacer::default());
        let left_of = async |mut copied| {
            intake.give_way(&pacer, &mut copied).await;
            copied
        };
        assert_eq!(left_of(BYTES_PER_REST).await, BYTES_PER_REST);
        pacer.note_live_traffic();
        assert_eq!(left_of(BYTES_PER_REST).await, 0);
        assert_eq!(left_of(BYTES_PER_REST - 1).await, BYTES_PER_REST - 1);
    }
}
