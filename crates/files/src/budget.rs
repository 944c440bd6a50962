//! The memory that all transfers share.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const SHARED_BYTES: usize = 128 << 20;

/// A transfer gets a large buffer while the budget lasts, and otherwise a small one. None waits, so
/// slow peers can make others slower, but cannot stop them.
pub struct Budget(Arc<Semaphore>);

pub struct Allotment {
    pub bytes: usize,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARED_BYTES)))
    }
}

impl Budget {
    pub fn take(&self, wanted: u32, least: u32) -> Allotment {
        let permit = self.0.clone().try_acquire_many_owned(wanted).ok();
        let bytes = if permit.is_some() { wanted } else { wanted.min(least) };
        Allotment { bytes: bytes as usize, _permit: permit }
    }
}
