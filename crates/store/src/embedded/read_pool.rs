//! Runs reads on blocking threads, since they may wait for the disk. Waking a thread costs more
//! than most reads do, so reads that arrive together are batched.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    task::{spawn_blocking, yield_now},
};

/// Batches are small, so that a slow disk still gets many requests in parallel.
const READS_PER_THREAD: usize = 16;

type Read = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub struct ReadPool(Arc<Mutex<Vec<Read>>>);

impl ReadPool {
    pub fn submit<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let ((answer, answered), mut waiting) = (oneshot::channel(), self.0.lock());
        waiting.push(Box::new(move || drop((!answer.is_closed()).then(|| answer.send(read())))));
        if waiting.len() == 1 {
            tokio::spawn(self.clone().dispatch());
        }
        answered
    }

    async fn dispatch(self) {
        yield_now().await;
        let mut reads = std::mem::take(&mut *self.0.lock()).into_iter();
        while reads.len() > 0 {
            let some: Vec<_> = reads.by_ref().take(READS_PER_THREAD).collect();
            spawn_blocking(move || some.into_iter().for_each(|read| read()));
        }
    }
}
