//! Throttles flushes and compactions so that commits come first, and stops them when the store
//! closes.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// On a busy core, a commit waits at most about this long for background work.
const TIME_SLICE: Duration = Duration::from_micros(300);
const PAUSE: Duration = Duration::from_micros(900);
const ROWS_PER_CHECK: u32 = 32;

/// Shared by all background work. Work that is stopped is done after the next start.
#[derive(Clone, Default)]
pub struct Throttle(Arc<Signals>);

#[derive(Default)]
struct Signals {
    is_stopped: AtomicBool,
    is_unthrottled: AtomicBool,
}

impl Throttle {
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.is_stopped() { Err(io::Error::other("the store is closing")) } else { Ok(()) }
    }

    /// Turns the pauses off, for when throttled work cannot keep up with commits.
    pub fn set_unthrottled(&self, is_unthrottled: bool) {
        self.0.is_unthrottled.store(is_unthrottled, Ordering::Relaxed);
    }

    pub fn task(&self) -> ThrottledTask {
        ThrottledTask { throttle: self.clone(), rows: 0, paused_at: Instant::now() }
    }
}

pub struct ThrottledTask {
    throttle: Throttle,
    rows: u32,
    paused_at: Instant,
}

impl ThrottledTask {
    /// Call for each row. It pauses now and then, and fails once the store is closing.
    pub fn step(&mut self) -> io::Result<()> {
        self.throttle.check()?;
        self.rows = (self.rows + 1) % ROWS_PER_CHECK;
        if self.rows == 0
            && !self.throttle.0.is_unthrottled.load(Ordering::Relaxed)
            && self.paused_at.elapsed() >= TIME_SLICE
        {
            thread::sleep(PAUSE);
            self.paused_at = Instant::now();
        }
        Ok(())
    }
}
