//! Applies the commits that a stopped cluster left in its journals.

use tidings_bus::Journal;
use tidings_schema::Dataset;
use tidings_store::Store;

use crate::Error;

/// Fences the lane's earlier owners, and applies every commit that is not fully in the tables.
///
/// This must precede an offline step. Those commits hold rows in the earlier release's shape, which
/// would otherwise arrive after the step has read their table. A data folder needs no such call,
/// since opening it replays its log.
pub async fn replay_journal(
    store: &Store,
    dataset: &Dataset,
    lane: u16,
    journal: &dyn Journal,
) -> Result<(), Error> {
    let mut checkpoint = store.checkpoint(dataset, lane).await?;
    let last = journal.take_over(checkpoint.sequence).await?;
    while let Some((sequence, commit)) = journal.next(checkpoint.sequence, last).await? {
        store.stage(lane, &checkpoint, &commit).await?;
        store.apply(lane, sequence, &commit).await?;
        checkpoint = commit.checkpoint(sequence);
    }
    // The journal lacks this commit, but some of its rows may be stored.
    if let Some(commit) = store.staged(lane, &checkpoint).await? {
        store.apply(lane, journal.append(last, &commit).await?, &commit).await?;
    }
    Ok(())
}
