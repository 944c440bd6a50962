//! The thread that appends to the log, and the one that flushes a full memtable to fjall.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use super::{
    compactor::Compactor,
    engine::Engine,
    join::JoinOnDrop,
    log::{self, Log},
    memtable::Memtable,
    reserve::is_out_of_space,
    throttle::Throttle,
};
use crate::{Error, Headroom, Result};

const QUEUE_CAPACITY: usize = 64;
/// How long a write waits for flushes and compaction to catch up before it is refused.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(2);
const FLUSH_POLL: Duration = Duration::from_millis(20);
/// An idle log is flushed: one that grew by less than `QUIET_BYTES` between two ticks, and holds at
/// least `MIN_IDLE_FLUSH_BYTES`.
const QUIET_BYTES: u64 = 64 << 10;
const MIN_IDLE_FLUSH_BYTES: u64 = 1 << 20;
const STOPPED: &str = "the log's writer has stopped";

enum Task {
    Write(Vec<u8>, oneshot::Sender<Result<()>>),
    /// Advances the flush of everything written before this time, and answers whether it is done.
    Flush(Instant, oneshot::Sender<io::Result<bool>>),
    Tick,
    /// Records the end of the log, so that the next start can detect a truncation.
    Close(oneshot::Sender<()>),
}

pub struct Writer {
    // Fields drop in order: closing the queue ends the thread, and then it is joined.
    queue: mpsc::Sender<Task>,
    _thread: JoinOnDrop<()>,
}

impl Writer {
    pub fn start(
        log: Log,
        engine: Arc<Engine>,
        segment_bytes: u64,
        compactor: Compactor,
    ) -> io::Result<Self> {
        let (queue, tasks) = mpsc::channel(QUEUE_CAPACITY);
        let appender = Appender {
            compactor,
            log,
            engine,
            segment_bytes,
            flushing: None,
            flushed_until: None,
            seen_bytes: 0,
        };
        let thread =
            thread::Builder::new().name("tidings-log".into()).spawn(move || appender.run(tasks))?;
        Ok(Self { queue, _thread: JoinOnDrop(Some(thread)) })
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

    pub fn flusher(&self) -> Flusher {
        Flusher(self.queue.clone())
    }
}

/// Asks the writer to flush without waiting for the segment to fill.
pub struct Flusher(mpsc::Sender<Task>);

impl Flusher {
    /// Runs the writer's upkeep, so that an idle server flushes and frees its memtable.
    pub fn tick(&self) {
        drop(self.0.try_send(Task::Tick));
    }

    /// Returns once no segment holds what was written before the call.
    pub fn flush(&self, throttle: &Throttle) -> io::Result<()> {
        let (asked_at, stopped) = (Instant::now(), || io::Error::other(STOPPED));
        // Poll, because the log's thread must never block on a flush, and only a task wakes it.
        loop {
            throttle.check()?;
            let (answer, is_done) = oneshot::channel();
            self.0.blocking_send(Task::Flush(asked_at, answer)).map_err(|_| stopped())?;
            if is_done.blocking_recv().map_err(|_| stopped())?? {
                return Ok(());
            }
            thread::sleep(FLUSH_POLL);
        }
    }
}

struct Flushing {
    began: Instant,
    rows: Arc<Memtable>,
    segments: Arc<[PathBuf]>,
    attempt: JoinOnDrop<io::Result<()>>,
    failure: Option<(Instant, String)>,
}

struct Appender {
    log: Log,
    engine: Arc<Engine>,
    segment_bytes: u64,
    flushing: Option<Flushing>,
    /// Everything written before this time has been flushed.
    flushed_until: Option<Instant>,
    /// The segment's size at the last tick.
    seen_bytes: u64,
    compactor: Compactor,
}

impl Appender {
    fn run(mut self, mut queue: mpsc::Receiver<Task>) {
        let (mut tasks, mut is_closed) = (Vec::new(), false);
        while queue.blocking_recv_many(&mut tasks, QUEUE_CAPACITY) > 0 {
            let (mut records, mut waiting) = (Vec::new(), Vec::new());
            for task in tasks.drain(..) {
                match task {
                    Task::Write(record, done) => {
                        records.push(record);
                        waiting.push(done);
                    }
                    Task::Tick => drop(self.tick()),
                    Task::Close(done) => {
                        self.close();
                        is_closed = true;
                        drop(done);
                    }
                    Task::Flush(until, answer) => drop(answer.send(self.flush(until))),
                }
            }
            let record = records.into_iter().reduce(|mut joined, next| {
                joined.extend(next);
                joined
            });
            let Some(record) = record else { continue };
            let outcome = self.append(record.into());
            let outcome = outcome.map_err(|cause| self.engine.unavailable("write to", &cause));
            *self.engine.last_write_error.lock() = outcome.clone().err();
            for done in waiting {
                drop(done.send(outcome.clone()));
            }
        }
        // After `Task::Close` the process does not wait for this thread, and could exit with the
        // state file's draft half written.
        if !is_closed {
            self.close();
        }
    }

    fn close(&self) {
        let mut state = self.engine.state.lock();
        if let Err(cause) = state.extend_to(self.log.end()).and_then(|()| state.recreate()) {
            tracing::warn!("cannot record where the log ends: {cause}");
        }
    }

    /// The caller ignores an error, since the next write reports it.
    fn tick(&mut self) -> io::Result<()> {
        self.flush_if_idle()?;
        if self.engine.backlog.lock().is_some() {
            self.make_room()?;
        }
        self.engine.state.lock().extend_to(self.log.end())
    }

    fn append(&mut self, record: Bytes) -> io::Result<()> {
        self.make_room()?;
        // A write may use the reserve here: it is either urgent, or was admitted while there was
        // room.
        while let Err(cause) = self.log.append(&record) {
            if !is_out_of_space(&cause) || !self.engine.reserve.release(record.len() as u64) {
                return Err(cause);
            }
        }
        self.engine.memtables.write().active.insert(&record);
        Ok(())
    }

    /// Starts flushes and stalls writes, so that memory holds at most one flushing and two
    /// unflushed segments.
    fn make_room(&mut self) -> io::Result<()> {
        let began = Instant::now();
        loop {
            self.poll_flush()?;
            let is_due = self.log.segment_bytes() >= self.segment_bytes || self.log.has_unflushed();
            let may_flush = is_due && self.flushing.is_none() && !self.engine.trees.must_stall();
            let begun = if may_flush { self.start_flush() } else { Ok(()) };
            let is_filling_fast =
                self.flushing.is_some() && self.log.segment_bytes() >= self.segment_bytes / 4;
            if is_filling_fast || (is_due && !may_flush) {
                self.engine.throttle.set_unthrottled(true);
            }
            // While there is room, a flush that failed to start is simply retried at the next
            // write.
            let Some(excess) = self.log.segment_bytes().checked_sub(2 * self.segment_bytes) else {
                *self.engine.backlog.lock() = None;
                return Ok(());
            };
            let failure = self.flushing.as_ref().and_then(|flushing| flushing.failure.clone());
            if let Some(cause) =
                begun.err().map(|cause| cause.to_string()).or(failure.map(|one| one.1))
            {
                // Half a segment more is reserved for urgent writes, as disk space is.
                let spare = self.segment_bytes / 2;
                let headroom = Headroom::after_using(excess + 1, spare);
                *self.engine.backlog.lock() = Some((headroom, cause.clone()));
                return if excess < spare { Ok(()) } else { Err(io::Error::other(cause)) };
            }
            if began.elapsed() > STALL_TIMEOUT {
                return Err(io::Error::other("compaction is not keeping up; see the log"));
            }
            thread::sleep(POLL);
        }
    }

    fn flush_if_idle(&mut self) -> io::Result<()> {
        self.poll_flush()?;
        let bytes = self.log.segment_bytes();
        let is_quiet = bytes.abs_diff(std::mem::replace(&mut self.seen_bytes, bytes)) < QUIET_BYTES;
        if is_quiet && bytes >= MIN_IDLE_FLUSH_BYTES && self.flushing.is_none() {
            self.start_flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self, until: Instant) -> io::Result<bool> {
        self.poll_flush()?;
        match &self.flushing {
            _ if self.flushed_until > Some(until) => Ok(true),
            Some(Flushing { attempt: JoinOnDrop(None), failure: Some((_, cause)), .. }) => {
                Err(io::Error::other(cause.clone()))
            }
            Some(_) => Ok(false),
            None if self.log.is_empty() => Ok(true),
            // Flush even if compaction is behind: it adds one run, and compaction may be waiting
            // for the disk space that it frees.
            None => self.start_flush().map(|()| false),
        }
    }

    fn start_flush(&mut self) -> io::Result<()> {
        let segments: Arc<[_]> = self.log.rotate()?.into();
        self.engine.throttle.set_unthrottled(self.engine.trees.is_falling_behind());
        let mut memtables = self.engine.memtables.write();
        let rows = Arc::new(std::mem::take(&mut memtables.active));
        memtables.flushing = Some(rows.clone());
        drop(memtables);
        self.flushing = Some(Flushing {
            began: Instant::now(),
            rows,
            segments,
            attempt: JoinOnDrop(None),
            failure: None,
        });
        self.poll_flush()
    }

    /// Collects a flush attempt that has ended, and starts one if it is due.
    fn poll_flush(&mut self) -> io::Result<()> {
        let Some(flushing) = &mut self.flushing else { return Ok(()) };
        match flushing.attempt.finished() {
            Some(Ok(())) => self.flushed_until = self.flushing.take().map(|done| done.began),
            Some(Err(cause)) => {
                tracing::error!("cannot move the log into the tables: {cause}");
                flushing.failure = Some((Instant::now(), cause.to_string()));
            }
            None if flushing.attempt.0.is_some() => {}
            None if flushing.failure.as_ref().is_some_and(|(at, _)| at.elapsed() < RETRY) => {}
            None => {
                let (engine, rows, segments) =
                    (self.engine.clone(), flushing.rows.clone(), flushing.segments.clone());
                let next_segment = self.log.end().0;
                let compaction_due = self.compactor.due.clone();
                flushing.attempt.0 =
                    Some(thread::Builder::new().name("tidings-flush".into()).spawn(move || {
                        engine.trees.ingest(&rows, &engine.throttle)?;
                        let _: std::result::Result<_, _> = compaction_due.try_send(());
                        engine.state.lock().begin_at(next_segment)?;
                        log::remove(&segments)?;
                        engine.memtables.write().flushing = None;
                        Ok(())
                    })?);
            }
        }
        Ok(())
    }
}
