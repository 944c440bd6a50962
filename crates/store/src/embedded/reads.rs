//! Reads may wait for the disk, so they stay off the socket threads. Waking a thread costs more than
//! most reads do, so those that are asked for together go there together.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    task::{spawn_blocking, yield_now},
};

/// Few, so that a slow disk is still asked for many things at once.
const READS_PER_THREAD: usize = 16;

type Read = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub struct Reads(Arc<Mutex<Vec<Read>>>);

impl Reads {
    pub fn ask<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let ((answer, answered), mut waiting) = (oneshot::channel(), self.0.lock());
        waiting.push(Box::new(move || drop((!answer.is_closed()).then(|| answer.send(read())))));
        if waiting.len() == 1 {
            tokio::spawn(self.clone().hand_over());
        }
        answered
    }

    async fn hand_over(self) {
        yield_now().await;
        let mut reads = std::mem::take(&mut *self.0.lock()).into_iter();
        while reads.len() > 0 {
            let some: Vec<_> = reads.by_ref().take(READS_PER_THREAD).collect();
            spawn_blocking(move || some.into_iter().for_each(|read| read()));
        }
    }
}
