//! A lane's journal as one stream, fenced by the sequence that each append expects.
//!
//! An entry is its commit's version, its index among its commit's parts and their count (two bytes each,
//! big-endian), and then the part. A takeover has a count of zero.

use std::{fmt::Display, sync::Arc};

use async_nats::jetstream::ErrorCode;
use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tidings_schema::{
    Commit,
    format::{self, FIRST, NEWEST},
};

use super::{
    emptying::Emptying,
    link::{Fault, Link},
    streams,
    tail::{self, Growth},
};
use crate::{Journal, JournalError};

/// Still one message when it is read back in base64.
const PART_BYTES: usize = 720 << 10;

pub(super) struct NatsJournal {
    link: Arc<Link>,
    stream: String,
    subject: String,
    growth: Mutex<Growth>,
    emptying: Mutex<Emptying>,
    trimming: Arc<tokio::sync::Mutex<()>>,
}

fn entry(version: u8, index: u16, count: u16, part: &[u8]) -> Bytes {
    [&[version][..], &index.to_be_bytes(), &count.to_be_bytes(), part].concat().into()
}

impl NatsJournal {
    pub fn new(link: Arc<Link>, lane: u16) -> Self {
        let config = streams::journal(&link, lane);
        Self {
            link,
            stream: config.name,
            subject: config.subjects.concat(),
            growth: Mutex::new(Growth::UNKNOWN),
            emptying: Mutex::default(),
            trimming: Arc::default(),
        }
    }

    fn describe(&self, what: impl Display) -> String {
        format!("the journal {} on {} {what}", self.stream, self.link)
    }

    fn lost(&self, what: impl Display) -> JournalError {
        JournalError::Broken(self.describe(format_args!(
            "{what}: if NATS has lost data, stop all nodes and run `tidings migrate --reset-journal`"
        )))
    }

    fn failed(&self, fault: Fault) -> JournalError {
        if fault.is_wrong_sequence() {
            JournalError::Fenced
        } else if fault.is(ErrorCode::STREAM_NOT_FOUND) {
            self.lost("is missing")
        } else {
            JournalError::Unavailable(self.describe(format_args!("is unavailable: {fault}")))
        }
    }

    /// An entry's version, index, count and part.
    async fn read(&self, sequence: u64) -> Result<(u8, u16, u16, Bytes), JournalError> {
        let found = self.link.entry_from(&self.stream, sequence).await;
        let entry = found
            .map_err(|fault| self.failed(fault))?
            .filter(|entry| entry.sequence == sequence)
            .ok_or_else(|| self.lost(format_args!("lacks entry {sequence}")))?
            .payload;
        match *entry {
            [version @ FIRST..=NEWEST, a, b, c, d, ..] => {
                Ok((version, u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]), entry.slice(5..)))
            }
            [] | [..=NEWEST, ..] => Err(self.damaged(sequence)),
            [version, ..] => Err(JournalError::Broken(self.describe(format_args!(
                "has version {version} at entry {sequence}, above {NEWEST}: run the release that wrote it"
            )))),
        }
    }

    /// Removes every entry, if `last` is the last, and returns whether it was.
    async fn empty(&self, last: u64) -> Result<bool, Fault> {
        // A purge past the end moves the end there, which would hide a loss and lift the fence.
        if self.link.stream_info(&self.stream).await?.state.last_sequence != last {
            return Ok(false);
        }
        self.link.purge_below(&self.stream, last + 1).await.map(|()| true)
    }

    fn damaged(&self, sequence: u64) -> JournalError {
        self.lost(format_args!("is damaged at entry {sequence}"))
    }
}

#[async_trait]
impl Journal for NatsJournal {
    async fn take_over(&self, checkpoint: u64) -> Result<u64, JournalError> {
        let info = self.link.stream_info(&self.stream).await;
        let state = info.map_err(|fault| self.failed(fault))?.state;
        let (first, last) = (state.first_sequence, state.last_sequence);
        if last < checkpoint {
            return Err(self.lost(format_args!("ends at {last}, before checkpoint {checkpoint}")));
        }
        if first.saturating_sub(1) > checkpoint {
            return Err(self.lost(format_args!("starts at {first}, after checkpoint {checkpoint}")));
        }
        // It expects no sequence, or a busy earlier owner could win every race against it.
        let stored = self.link.store(self.subject.clone(), None, entry(FIRST, 0, 0, &[])).await;
        let sequence = stored.map_err(|fault| self.failed(fault))?;
        if sequence <= last {
            return Err(self.lost(format_args!("went back from {last} to {sequence}")));
        }
        *self.growth.lock() = Growth::UNKNOWN;
        Ok(sequence)
    }

    async fn append(&self, mut after: u64, commit: &Commit) -> Result<u64, JournalError> {
        let unfit = |cause: &dyn Display| {
            JournalError::Broken(self.describe(format_args!("cannot hold a commit: {cause}")))
        };
        let bytes = format::encode(commit);
        let (version, parts) = (bytes[0], bytes[1..].chunks(PART_BYTES));
        let count = u16::try_from(parts.len()).map_err(|cause| unfit(&cause))?;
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
        for (index, part) in (0..count).zip(parts) {
            self.growth.lock().add(part.len());
            let entry = entry(version, index, count, part);
            let stored = self.link.store_after(self.subject.clone(), after, entry).await;
            after = stored.map_err(|fault| self.failed(fault))?;
        }
        Ok(after)
    }

    async fn next(&self, after: u64, until: u64) -> Result<Option<(u64, Commit)>, JournalError> {
        let mut parts = Vec::new();
        for sequence in after.saturating_add(1)..=until {
            let (version, index, count, part) = self.read(sequence).await?;
            if index == 0 {
                // Whoever wrote the parts so far was cut off.
                parts.clear();
            }
            if usize::from(index) != parts.len() {
                return Err(self.damaged(sequence));
            }
            if count > 0 {
                parts.push(part);
                if parts.len() == usize::from(count) {
                    let commit = format::decode_fields(version, &parts.concat());
                    return Ok(Some((sequence, commit.map_err(|_| self.damaged(sequence))?)));
                }
            }
        }
        Ok(None)
    }

    async fn last(&self) -> Result<u64, JournalError> {
        let info = self.link.stream_info(&self.stream).await;
        Ok(info.map_err(|fault| self.failed(fault))?.state.last_sequence)
    }

    fn trim(&self, checkpoint: u64) {
        self.emptying.lock().allow(checkpoint);
        let mut growth = self.growth.lock();
        if growth.is_worth_a_look()
            && let Ok(turn) = self.trimming.clone().try_lock_owned()
        {
            *growth = Growth::default();
            let (link, stream) = (self.link.clone(), self.stream.clone());
            tokio::spawn(async move {
                if let Err(fault) = purge(&link, &stream, checkpoint).await {
                    tracing::warn!(%stream, %fault, "could not trim the journal; will try again");
                }
                drop(turn);
            });
        }
    }
}

async fn purge(link: &Link, stream: &str, checkpoint: u64) -> Result<(), Fault> {
    let mut purged = 0;
    loop {
        let state = link.stream_info(stream).await?.state;
        let first = state.first_sequence.max(purged);
        let Some(cut) = tail::cut(first, state.messages, state.bytes, checkpoint) else {
            return Ok(());
        };
        link.purge_below(stream, cut).await?;
        purged = cut;
    }
}
