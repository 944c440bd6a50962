//! A lane's journal as one stream, fenced by the sequence that each append expects.

use std::{fmt::Display, sync::Arc};

use async_nats::jetstream::ErrorCode;
use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tidings_schema::{
    Commit,
    format::{NEWEST, Unreadable},
};

use super::{
    connection::{Connection, RequestError},
    emptying::Emptying,
    entries::{self, PART_BYTES},
    streams,
    trimming::{self, Growth},
};
use crate::{Journal, JournalError};

pub(super) struct NatsJournal {
    connection: Arc<Connection>,
    stream: String,
    subject: String,
    growth: Mutex<Growth>,
    emptying: Mutex<Emptying>,
    trimming: Arc<tokio::sync::Mutex<()>>,
}

impl NatsJournal {
    pub fn new(connection: Arc<Connection>, lane: u16, generation: u32) -> Self {
        let config = streams::journal(&connection, lane, generation);
        Self {
            connection,
            stream: config.name,
            subject: config.subjects.concat(),
            growth: Mutex::new(Growth::UNKNOWN),
            emptying: Mutex::default(),
            trimming: Arc::default(),
        }
    }

    fn describe(&self, what: impl Display) -> String {
        format!("the journal {} on {} {what}", self.stream, self.connection)
    }

    fn lost(&self, what: impl Display) -> JournalError {
        JournalError::Broken(self.describe(format_args!(
            "{what}: if NATS or the database has lost data, stop all nodes and run `tidings migrate --reset-journal`"
        )))
    }

    fn failed(&self, fault: RequestError) -> JournalError {
        if fault.is_wrong_sequence() {
            JournalError::Fenced
        } else if fault.is(ErrorCode::STREAM_NOT_FOUND) {
            self.lost("is missing")
        } else {
            JournalError::Unavailable(self.describe(format_args!("is unavailable: {fault}")))
        }
    }

    async fn read(&self, sequence: u64) -> Result<Bytes, JournalError> {
        let found = self.connection.entry_from(&self.stream, sequence).await;
        found
            .map_err(|fault| self.failed(fault))?
            .filter(|entry| entry.sequence == sequence)
            .map(|entry| entry.payload)
            .ok_or_else(|| self.lost(format_args!("lacks entry {sequence}")))
    }

    /// Removes every entry, if `last` is the last, and returns whether it was.
    async fn empty(&self, last: u64) -> Result<bool, RequestError> {
        // A purge past the end moves the end there, which would hide a loss and lift the fence.
        if self.connection.stream_info(&self.stream).await?.state.last_sequence != last {
            return Ok(false);
        }
        self.connection.purge_below(&self.stream, last + 1).await.map(|()| true)
    }

    fn unreadable(&self, sequence: u64, cause: &Unreadable) -> JournalError {
        let Unreadable::Newer(version) = cause else {
            return self.lost(format_args!("is damaged at entry {sequence}"));
        };
        JournalError::Broken(self.describe(format_args!(
            "has version {version} at entry {sequence}, above {NEWEST}: run the release that wrote it"
        )))
    }
}

#[async_trait]
impl Journal for NatsJournal {
    async fn take_over(&self, checkpoint: u64) -> Result<u64, JournalError> {
        let info = self.connection.stream_info(&self.stream).await;
        let state = info.map_err(|fault| self.failed(fault))?.state;
        let (first, last) = (state.first_sequence, state.last_sequence);
        if last < checkpoint {
            return Err(self.lost(format_args!("ends at {last}, before checkpoint {checkpoint}")));
        }
        if first.saturating_sub(1) > checkpoint {
            return Err(self.lost(format_args!("starts at {first}, after checkpoint {checkpoint}")));
        }
        // The takeover is unconditional. Otherwise a busy earlier owner could win every race against it.
        let stored = self.connection.store(self.subject.clone(), None, entries::takeover()).await;
        let sequence = stored.map_err(|fault| self.failed(fault))?;
        if sequence <= last {
            return Err(self.lost(format_args!("went back from {last} to {sequence}")));
        }
        *self.growth.lock() = Growth::UNKNOWN;
        Ok(sequence)
    }

    async fn append(&self, mut after: u64, commit: &Commit) -> Result<u64, JournalError> {
        let entries = entries::of(commit, PART_BYTES)
            .ok_or_else(|| JournalError::Broken(self.describe("cannot hold so large a commit")))?;
        if self.emptying.lock().begin(after, commit.stamp) {
            match self.empty(after).await {
                Ok(true) => self.emptying.lock().succeed(commit.stamp),
                Ok(false) => {}
                Err(fault) => {
                    let stream = &self.stream;
                    tracing::warn!(%stream, %fault, "could not empty the journal; will try again");
                }
            }
        }
        // One at a time: a part sent ahead could match the sequence of another owner's takeover.
        for entry in entries {
            self.growth.lock().add(entry.len());
            let stored = self.connection.store_after(self.subject.clone(), after, entry).await;
            after = stored.map_err(|fault| self.failed(fault))?;
        }
        Ok(after)
    }

    async fn next(&self, after: u64, until: u64) -> Result<Option<(u64, Commit)>, JournalError> {
        let mut reader = entries::Reader::default();
        for sequence in after.saturating_add(1)..=until {
            let added = reader.add(&self.read(sequence).await?);
            if let Some(commit) = added.map_err(|cause| self.unreadable(sequence, &cause))? {
                return Ok(Some((sequence, commit)));
            }
        }
        Ok(None)
    }

    async fn last(&self) -> Result<u64, JournalError> {
        let info = self.connection.stream_info(&self.stream).await;
        Ok(info.map_err(|fault| self.failed(fault))?.state.last_sequence)
    }

    fn trim(&self, checkpoint: u64) {
        self.emptying.lock().allow(checkpoint);
        let mut growth = self.growth.lock();
        if growth.is_worth_checking()
            && let Ok(turn) = self.trimming.clone().try_lock_owned()
        {
            *growth = Growth::default();
            let (connection, stream) = (self.connection.clone(), self.stream.clone());
            tokio::spawn(async move {
                if let Err(fault) = purge(&connection, &stream, checkpoint).await {
                    tracing::warn!(%stream, %fault, "could not trim the journal; will try again");
                }
                drop(turn);
            });
        }
    }
}

async fn purge(connection: &Connection, stream: &str, checkpoint: u64) -> Result<(), RequestError> {
    let mut purged = 0;
    loop {
        let state = connection.stream_info(stream).await?.state;
        let first = state.first_sequence.max(purged);
        let Some(cut) = trimming::cut(first, state.messages, state.bytes, checkpoint) else {
            return Ok(());
        };
        connection.purge_below(stream, cut).await?;
        purged = cut;
    }
}
