//! The thread that appends to the log, and the one that settles full segments into fjall.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use super::{
    Shared,
    compactor::Compactor,
    log::{self, Log},
    pace::Brake,
    recent::Recent,
    reserve::is_out_of_space,
};
use crate::{Error, Headroom, Result};

const WAITING_WRITES: usize = 64;
/// How long a write waits for the tables to catch up before it is refused.
const STALL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(2);
const SETTLER_POLL: Duration = Duration::from_millis(20);
/// A log that grows by less than the first between two looks is settled, if it has the second.
const QUIET_BYTES: u64 = 64 << 10;
const WORTH_SETTLING_BYTES: u64 = 1 << 20;
const STOPPED: &str = "the log's writer has stopped";

enum Task {
    Write(Vec<u8>, oneshot::Sender<Result<()>>),
    /// Moves towards having settled all that was written before this time, and says if it has.
    Settle(Instant, oneshot::Sender<io::Result<bool>>),
    Look,
    /// Records the end of the log, for the next start to hold it to.
    Close(oneshot::Sender<()>),
}

pub struct Writer {
    // Fields drop in order: closing the queue ends the thread, which is then waited for.
    queue: mpsc::Sender<Task>,
    _thread: Joined<()>,
}

impl Writer {
    pub fn start(
        log: Log,
        shared: Arc<Shared>,
        segment_bytes: u64,
        compactor: Compactor,
    ) -> io::Result<Self> {
        let (queue, tasks) = mpsc::channel(WAITING_WRITES);
        let appender = Appender {
            compactor,
            log,
            shared,
            segment_bytes,
            settling: None,
            settled_until: None,
            seen_bytes: 0,
        };
        let thread =
            thread::Builder::new().name("tidings-log".into()).spawn(move || appender.run(tasks))?;
        Ok(Self { queue, _thread: Joined(Some(thread)) })
    }

    pub async fn write(&self, record: Vec<u8>) -> Result<()> {
        let stopped = || Error::Unavailable(STOPPED.into());
        let (done, outcome) = oneshot::channel();
        self.queue.send(Task::Write(record, done)).await.map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }

    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        drop(self.queue.send(Task::Close(done)).await);
        drop(closed.await);
    }

    pub fn settler(&self) -> Settler {
        Settler(self.queue.clone())
    }
}

/// Empties the log without waiting for it to fill.
pub struct Settler(mpsc::Sender<Task>);

impl Settler {
    /// Lets a server that has gone quiet give back the memory of its latest rows.
    pub fn look(&self) {
        drop(self.0.try_send(Task::Look));
    }

    /// Returns once no segment holds what was written before the call.
    pub fn settle(&self, brake: &Brake) -> io::Result<()> {
        let (asked_at, stopped) = (Instant::now(), || io::Error::other(STOPPED));
        // The log's thread must never wait for this, and only a task wakes it.
        loop {
            brake.check()?;
            let (answer, is_done) = oneshot::channel();
            self.0.blocking_send(Task::Settle(asked_at, answer)).map_err(|_| stopped())?;
            if is_done.blocking_recv().map_err(|_| stopped())?? {
                return Ok(());
            }
            thread::sleep(SETTLER_POLL);
        }
    }
}

pub struct Joined<T>(pub Option<JoinHandle<T>>);

impl<T> Joined<T> {
    /// The thread's result, once.
    fn finished(&mut self) -> Option<T> {
        self.0.take_if(|thread| thread.is_finished())?.join().ok()
    }
}

impl<T> Drop for Joined<T> {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

struct Settling {
    began: Instant,
    rows: Arc<Recent>,
    segments: Arc<[PathBuf]>,
    attempt: Joined<io::Result<()>>,
    failure: Option<(Instant, String)>,
}

struct Appender {
    log: Log,
    shared: Arc<Shared>,
    segment_bytes: u64,
    settling: Option<Settling>,
    /// What was written before this has left the log.
    settled_until: Option<Instant>,
    /// The segment's size at the last look.
    seen_bytes: u64,
    compactor: Compactor,
}

impl Appender {
    fn run(mut self, mut queue: mpsc::Receiver<Task>) {
        let mut tasks = Vec::new();
        while queue.blocking_recv_many(&mut tasks, WAITING_WRITES) > 0 {
            let (mut records, mut waiting) = (Vec::new(), Vec::new());
            for task in tasks.drain(..) {
                match task {
                    Task::Write(record, done) => {
                        records.push(record);
                        waiting.push(done);
                    }
                    Task::Look => drop(self.look()),
                    Task::Close(done) => {
                        self.close();
                        drop(done);
                    }
                    Task::Settle(until, answer) => drop(answer.send(self.settle(until))),
                }
            }
            let record = records.into_iter().reduce(|mut joined, next| {
                joined.extend(next);
                joined
            });
            let Some(record) = record else { continue };
            let outcome = self.append(record.into());
            let outcome = outcome.map_err(|cause| self.shared.failed("write to", &cause));
            *self.shared.fault.lock() = outcome.clone().err();
            for done in waiting {
                drop(done.send(outcome.clone()));
            }
        }
        self.close();
    }

    fn close(&self) {
        let mut state = self.shared.state.lock();
        if let Err(cause) = state.reach(self.log.end()).and_then(|()| state.renew()) {
            tracing::warn!("cannot record where the log ends: {cause}");
        }
    }

    /// A failure shows at the next write.
    fn look(&mut self) -> io::Result<()> {
        self.settle_if_quiet()?;
        if self.shared.backlog.lock().is_some() {
            self.make_room()?;
        }
        self.shared.state.lock().reach(self.log.end())
    }

    fn append(&mut self, record: Bytes) -> io::Result<()> {
        self.make_room()?;
        // Only writes that were admitted while there was room, and urgent ones, come this far.
        while let Err(cause) = self.log.append(&record) {
            if !is_out_of_space(&cause) || !self.shared.reserve.release(record.len() as u64) {
                return Err(cause);
            }
        }
        self.shared.layers.write().active.insert(&record);
        Ok(())
    }

    /// Keeps the rows in memory to those of one segment that is settling and two that are not.
    fn make_room(&mut self) -> io::Result<()> {
        let began = Instant::now();
        loop {
            self.tend_settling()?;
            let is_due = self.log.segment_bytes() >= self.segment_bytes || self.log.has_unsettled();
            let may_settle =
                is_due && self.settling.is_none() && !self.shared.trees.compaction_is_behind();
            let begun = if may_settle { self.begin_settling() } else { Ok(()) };
            let is_filling_fast =
                self.settling.is_some() && self.log.segment_bytes() >= self.segment_bytes / 4;
            if is_filling_fast || (is_due && !may_settle) {
                self.shared.brake.hurry(true);
            }
            // While there is room, a failure to begin is only a reason to try again at the next write.
            let Some(excess) = self.log.segment_bytes().checked_sub(2 * self.segment_bytes) else {
                *self.shared.backlog.lock() = None;
                return Ok(());
            };
            let failure = self.settling.as_ref().and_then(|settling| settling.failure.clone());
            if let Some(cause) =
                begun.err().map(|cause| cause.to_string()).or(failure.map(|one| one.1))
            {
                // Half a segment more is held back for urgent writes, as disk space is.
                let spare = self.segment_bytes / 2;
                let headroom = Headroom::after_using(excess + 1, spare);
                *self.shared.backlog.lock() = Some((headroom, cause.clone()));
                return if excess < spare { Ok(()) } else { Err(io::Error::other(cause)) };
            }
            if began.elapsed() > STALL {
                return Err(io::Error::other("compaction is not keeping up; see the log"));
            }
            thread::sleep(POLL);
        }
    }

    fn settle_if_quiet(&mut self) -> io::Result<()> {
        self.tend_settling()?;
        let bytes = self.log.segment_bytes();
        let is_quiet = bytes.abs_diff(std::mem::replace(&mut self.seen_bytes, bytes)) < QUIET_BYTES;
        if is_quiet && bytes >= WORTH_SETTLING_BYTES && self.settling.is_none() {
            self.begin_settling()
        } else {
            Ok(())
        }
    }

    fn settle(&mut self, until: Instant) -> io::Result<bool> {
        self.tend_settling()?;
        match &self.settling {
            _ if self.settled_until > Some(until) => Ok(true),
            Some(Settling { attempt: Joined(None), failure: Some((_, cause)), .. }) => {
                Err(io::Error::other(cause.clone()))
            }
            Some(_) => Ok(false),
            None if self.log.is_empty() => Ok(true),
            // It adds one run, however far behind compaction is, which may be waiting for room.
            None => self.begin_settling().map(|()| false),
        }
    }

    fn begin_settling(&mut self) -> io::Result<()> {
        let segments: Arc<[_]> = self.log.rotate()?.into();
        self.shared.brake.hurry(self.shared.trees.is_pressed());
        let mut layers = self.shared.layers.write();
        let rows = Arc::new(std::mem::take(&mut layers.active));
        layers.settling = Some(rows.clone());
        drop(layers);
        self.settling = Some(Settling {
            began: Instant::now(),
            rows,
            segments,
            attempt: Joined(None),
            failure: None,
        });
        self.tend_settling()
    }

    /// Collects an attempt that has ended, and starts one if it is time.
    fn tend_settling(&mut self) -> io::Result<()> {
        let Some(settling) = &mut self.settling else { return Ok(()) };
        match settling.attempt.finished() {
            Some(Ok(())) => self.settled_until = self.settling.take().map(|done| done.began),
            Some(Err(cause)) => {
                tracing::error!("cannot move the log into the tables: {cause}");
                settling.failure = Some((Instant::now(), cause.to_string()));
            }
            None if settling.attempt.0.is_some() => {}
            None if settling.failure.as_ref().is_some_and(|(at, _)| at.elapsed() < RETRY) => {}
            None => {
                let (shared, rows, segments) =
                    (self.shared.clone(), settling.rows.clone(), settling.segments.clone());
                let next_segment = self.log.end().0;
                let compaction_due = self.compactor.due.clone();
                settling.attempt.0 = Some(
                    thread::Builder::new().name("tidings-settle".into()).spawn(move || {
                        shared.trees.ingest(&rows, &shared.brake)?;
                        let _: std::result::Result<_, _> = compaction_due.try_send(());
                        shared.state.lock().begin_at(next_segment)?;
                        log::remove(&segments)?;
                        shared.layers.write().settling = None;
                        Ok(())
                    })?,
                );
            }
        }
        Ok(())
    }
}
