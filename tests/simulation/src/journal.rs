//! A lane's simulated journal. It is often trimmed right up to the checkpoint.

use async_trait::async_trait;
use tidings_bus::{Journal, JournalError};
use tidings_schema::Commit;

use crate::world::Link;

type Result<T> = std::result::Result<T, JournalError>;

pub const MISSING: &str = "entries are missing";

#[derive(Default)]
pub struct Entries {
    /// From sequence 1 on. `None` is a takeover.
    all: Vec<Option<Commit>>,
    /// Those up to this sequence are gone.
    trimmed: u64,
}

impl Entries {
    fn last(&self) -> u64 {
        self.all.len() as u64
    }

    fn add(&mut self, entry: Option<Commit>) -> u64 {
        self.all.push(entry);
        self.last()
    }

    fn check_continues(&self, sequence: u64) -> Result<()> {
        let continues = (self.trimmed..=self.last()).contains(&sequence);
        continues.then_some(()).ok_or_else(|| JournalError::Broken(MISSING.into()))
    }
}

pub struct LaneJournal {
    pub link: Link,
    pub lane: u16,
}

impl LaneJournal {
    async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Entries) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lane = self.lane;
        let answer =
            self.link.ask(move |world| request(world.journals.lock().entry(lane).or_default()));
        answer
            .await
            .ok_or_else(|| JournalError::Unavailable("the journal did not answer".into()))?
    }
}

#[async_trait]
impl Journal for LaneJournal {
    async fn take_over(&self, checkpoint: u64) -> Result<u64> {
        self.ask(move |entries| entries.check_continues(checkpoint)).await?;
        self.ask(|entries| Ok(entries.add(None))).await
    }

    async fn append(&self, after: u64, commit: &Commit) -> Result<u64> {
        let entry = Some(commit.clone());
        self.ask(move |entries| {
            (entries.last() == after).then(|| entries.add(entry)).ok_or(JournalError::Fenced)
        })
        .await
    }

    async fn next(&self, after: u64, until: u64) -> Result<Option<(u64, Commit)>> {
        self.ask(move |entries| {
            entries.check_continues(after)?;
            let mut wanted = (after + 1..=until).zip(&entries.all[after as usize..]);
            Ok(wanted.find_map(|(sequence, entry)| Some((sequence, entry.clone()?))))
        })
        .await
    }

    async fn last(&self) -> Result<u64> {
        self.ask(|entries| Ok(entries.last())).await
    }

    fn trim(&self, checkpoint: u64) {
        let (world, lane) = (self.link.world.clone(), self.lane);
        if rand::random_ratio(1, 8) {
            self.link.send(move || {
                let mut journals = world.journals.lock();
                let trimmed = &mut journals.entry(lane).or_default().trimmed;
                *trimmed = checkpoint.max(*trimmed);
            });
        }
    }
}
