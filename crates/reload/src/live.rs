//! A value that a reload replaces.

use std::sync::Arc;

use parking_lot::RwLock;

/// Clones share the value. One that is made with `into` never changes.
#[derive(Default)]
pub struct Live<T>(Arc<RwLock<Arc<T>>>);

impl<T> Live<T> {
    /// Call it once for each use, and do not keep the result: it stays what it was.
    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }

    pub(crate) fn set(&self, value: T) {
        *self.0.write() = Arc::new(value);
    }
}

impl<T> From<T> for Live<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(value))))
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
