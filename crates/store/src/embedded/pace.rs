//! How long work gives way to commits, and ends when the store closes.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// On a busy core, a commit waits for at most about this much of such work.
const STINT: Duration = Duration::from_micros(300);
const BREAK: Duration = Duration::from_micros(900);
const ROWS_PER_LOOK: u32 = 32;

/// What was left undone at a stop is done after the next start.
#[derive(Clone, Default)]
pub struct Brake(Arc<Signals>);

#[derive(Default)]
struct Signals {
    is_stopped: AtomicBool,
    must_hurry: AtomicBool,
}

impl Brake {
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.is_stopped() { Err(io::Error::other("the store is closing")) } else { Ok(()) }
    }

    /// While commits come faster than work with breaks would keep up with.
    pub fn hurry(&self, must_hurry: bool) {
        self.0.must_hurry.store(must_hurry, Ordering::Relaxed);
    }

    pub fn pace(&self) -> Pace {
        Pace { brake: self.clone(), rows: 0, rested_at: Instant::now() }
    }
}

pub struct Pace {
    brake: Brake,
    rows: u32,
    rested_at: Instant,
}

impl Pace {
    /// Called for each row.
    pub fn step(&mut self) -> io::Result<()> {
        self.brake.check()?;
        self.rows = (self.rows + 1) % ROWS_PER_LOOK;
        if self.rows == 0
            && !self.brake.0.must_hurry.load(Ordering::Relaxed)
            && self.rested_at.elapsed() >= STINT
        {
            thread::sleep(BREAK);
            self.rested_at = Instant::now();
        }
        Ok(())
    }
}
