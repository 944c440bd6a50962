//! What presence reads from the store and writes to it.

use std::{collections::BTreeSet, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_idgen::Clock;
use tidings_protocol::{UserId, Visibility};
use tidings_schema::{Privacy, tables};
use tidings_store::{Result, Store, UnlessUnreadable};

const CONCURRENT_READS: usize = 16;
const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Debug, Default, PartialEq)]
pub struct StoreBatch {
    /// The last-seen times to write.
    pub saves: Vec<(UserId, u64)>,
    /// The users whose privacy settings and last-seen times to read.
    pub loads: Vec<UserId>,
}

pub struct StoredUser {
    pub privacy: Privacy,
    pub last_seen: Option<u64>,
}

pub struct BatchResult {
    pub batch: StoreBatch,
    /// One for each load, or `None` if the store failed.
    pub loaded: Option<Vec<StoredUser>>,
}

pub async fn execute(store: &Store, clock: Clock, batch: StoreBatch) -> BatchResult {
    let loaded = save_and_load(store, clock, &batch).await;
    if let Err(cause) = &loaded {
        tracing::debug!("presence cannot use the store: {cause}");
        tokio::time::sleep(RETRY_DELAY).await;
    }
    BatchResult { batch, loaded: loaded.ok() }
}

async fn save_and_load(store: &Store, clock: Clock, batch: &StoreBatch) -> Result<Vec<StoredUser>> {
    let rows: Vec<_> =
        batch.saves.iter().map(|(user, at)| tables::last_seen(user).put(at)).collect();
    // A failed write loses only last-seen times. Reads may still work, so go on to them.
    if let Err(cause) = store.write(&rows, clock.now_ms()).await {
        tracing::debug!("cannot store last-seen times: {cause}");
    }
    let settings = store.get_each(batch.loads.iter().map(tables::settings)).await?;
    let last_seen = store.get_each(batch.loads.iter().map(tables::last_seen)).await?;
    let loaded = stream::iter(0..batch.loads.len()).map(|index| {
        // A user whose settings cannot be read is shown to nobody.
        let visibility = (settings[index].as_ref())
            .map_or(Visibility::Nobody, |settings| settings.unwrap_or_default().presence);
        let (user, last_seen) = (&batch.loads[index], last_seen[index].clone().unwrap_or_default());
        async move {
            let privacy = privacy(store, user, visibility).await.unless_unreadable()?;
            Ok(StoredUser { privacy: privacy.unwrap_or(Privacy::Only(BTreeSet::new())), last_seen })
        }
    });
    loaded.buffered(CONCURRENT_READS).try_collect().await
}

async fn privacy(store: &Store, user: &UserId, visibility: Visibility) -> Result<Privacy> {
    Ok(match visibility {
        Visibility::Everyone => Privacy::AllBut(store.sets(user).await?.blocks().await?),
        Visibility::Contacts => {
            let sets = store.sets(user).await?;
            Privacy::Only(&sets.contacts().await? - &sets.blocks().await?)
        }
        Visibility::Nobody => Privacy::Only(BTreeSet::new()),
    })
}
