//! A thread handle that joins its thread when dropped.

use std::thread::JoinHandle;

pub struct JoinOnDrop<T>(pub Option<JoinHandle<T>>);

impl<T> JoinOnDrop<T> {
    /// Takes the thread's result if it has finished.
    pub fn finished(&mut self) -> Option<T> {
        self.0.take_if(|thread| thread.is_finished())?.join().ok()
    }
}

impl<T> Drop for JoinOnDrop<T> {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}
