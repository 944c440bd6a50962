//! What waits to be written to NATS, bounded in bytes.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

const QUEUE_BYTES: usize = 32 << 20;
/// Charged on top of each item's size, which bounds their number too.
const ITEM_BYTES: usize = 128;

pub(super) struct Queue<T> {
    items: mpsc::UnboundedSender<(T, OwnedSemaphorePermit)>,
    capacity: Arc<Semaphore>,
    refused: AtomicU64,
}

pub(super) struct Backlog<T>(mpsc::UnboundedReceiver<(T, OwnedSemaphorePermit)>);

pub(super) fn queue<T>() -> (Queue<T>, Backlog<T>) {
    let (items, backlog) = mpsc::unbounded_channel();
    let capacity = Arc::new(Semaphore::new(QUEUE_BYTES));
    (Queue { items, capacity, refused: AtomicU64::new(0) }, Backlog(backlog))
}

impl<T> Queue<T> {
    /// False if the queue is full.
    pub fn push(&self, item: T, bytes: usize) -> bool {
        let capacity = u32::try_from(bytes + ITEM_BYTES)
            .ok()
            .and_then(|bytes| self.capacity.clone().try_acquire_many_owned(bytes).ok());
        if capacity.is_none() {
            let so_far = self.refused.fetch_add(1, Ordering::Relaxed) + 1;
            // Logged ever more rarely, so that an overload does not flood the log.
            if so_far.is_power_of_two() {
                tracing::warn!(bytes, so_far, "dropped a message, since too much waits for NATS");
            }
        }
        capacity.is_some_and(|capacity| self.items.send((item, capacity)).is_ok())
    }
}

impl<T> Backlog<T> {
    /// All that waits, in order, as soon as anything does.
    pub async fn take(&mut self) -> Option<Vec<T>> {
        let first = self.0.recv().await?;
        // Tasks that are ready to run get to add theirs.
        tokio::task::yield_now().await;
        let waiting = self.0.len();
        let rest = std::iter::from_fn(|| self.0.try_recv().ok()).take(waiting);
        Some(std::iter::once(first).chain(rest).map(|(item, _capacity)| item).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_until_it_is_emptied() {
        let (queue, mut backlog) = queue();
        let accepted = [1, 2, 3].map(|item| queue.push(item, QUEUE_BYTES / 3));
        assert_eq!(accepted, [true, true, false]);
        assert_eq!(backlog.take().await.unwrap(), [1, 2]);
        assert!(queue.push(4, QUEUE_BYTES / 3));
    }
}
