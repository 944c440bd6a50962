//! One request at a time for each upload on this node.
//!
//! The server often learns of a cut connection only from the request that resumes it. So a new
//! request ends the old one, and waits until that has stored what it got.

use std::collections::HashMap;

use parking_lot::Mutex;
use tidings_protocol::AttachmentId;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Locks(Mutex<HashMap<AttachmentId, Holder>>);

#[derive(Clone, Default)]
struct Holder {
    wanted: CancellationToken,
    released: CancellationToken,
}

pub struct Lock<'a> {
    locks: &'a Locks,
    upload: AttachmentId,
    holder: Holder,
}

impl Locks {
    pub async fn take_over(&self, upload: AttachmentId) -> Lock<'_> {
        let lock = Lock { locks: self, upload, holder: Holder::default() };
        let earlier = {
            let mut holders = self.0.lock();
            holders.insert(upload, lock.holder.clone()).inspect(|earlier| earlier.wanted.cancel())
        };
        if let Some(earlier) = earlier {
            earlier.released.cancelled().await;
        }
        lock
    }
}

impl Lock<'_> {
    /// Returns once a later request waits.
    pub async fn wanted(&self) {
        self.holder.wanted.cancelled().await;
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let mut holders = self.locks.0.lock();
        if !self.holder.wanted.is_cancelled() {
            holders.remove(&self.upload);
        }
        self.holder.released.cancel();
    }
}
