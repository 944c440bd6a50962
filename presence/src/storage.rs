//! What presence reads from the store and writes to it.

use std::{collections::BTreeSet, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_idgen::Clock;
use tidings_protocol::{
    UserId, Visibility,
    limits::{BLOCKS_PER_USER, CONTACTS_PER_USER},
};
use tidings_schema::{Privacy, tables};
use tidings_store::{Result, Store, UnlessUnreadable};

const CONCURRENT_READS: usize = 16;
const REST_AFTER_FAILURE: Duration = Duration::from_millis(500);

#[derive(Debug, Default, PartialEq)]
pub struct Work {
    /// Last-seen times.
    pub saves: Vec<(UserId, u64)>,
    pub loads: Vec<UserId>,
}

pub struct Profile {
    pub privacy: Privacy,
    pub last_seen: Option<u64>,
}

pub struct Done {
    pub work: Work,
    /// One for each load, or `None` if the store failed.
    pub profiles: Option<Vec<Profile>>,
}

pub async fn perform(store: &Store, clock: Clock, work: Work) -> Done {
    let profiles = save_and_load(store, clock, &work).await;
    if let Err(cause) = &profiles {
        tracing::debug!("presence cannot use the store: {cause}");
        tokio::time::sleep(REST_AFTER_FAILURE).await;
    }
    Done { work, profiles: profiles.ok() }
}

async fn save_and_load(store: &Store, clock: Clock, work: &Work) -> Result<Vec<Profile>> {
    let rows: Vec<_> =
        work.saves.iter().map(|(user, at)| tables::last_seen(user).put(at)).collect();
    // A store that cannot be written to may still be read, and presence goes on without last seen.
    if let Err(cause) = store.write(&rows, clock.now_ms()).await {
        tracing::debug!("cannot store last-seen times: {cause}");
    }
    let settings = store.get_each(work.loads.iter().map(tables::settings)).await?;
    let last_seen = store.get_each(work.loads.iter().map(tables::last_seen)).await?;
    let profiles = stream::iter(0..work.loads.len()).map(|index| {
        // A user whose choices cannot be read is shown to nobody.
        let visibility = (settings[index].as_ref())
            .map_or(Visibility::Nobody, |settings| settings.unwrap_or_default().presence);
        let (user, last_seen) = (&work.loads[index], last_seen[index].clone().unwrap_or_default());
        async move {
            let privacy = privacy(store, user, visibility).await.unless_unreadable()?;
            Ok(Profile { privacy: privacy.unwrap_or(Privacy::Only(BTreeSet::new())), last_seen })
        }
    });
    profiles.buffered(CONCURRENT_READS).try_collect().await
}

async fn privacy(store: &Store, user: &UserId, visibility: Visibility) -> Result<Privacy> {
    let blocked = async || {
        store.whole_set(tables::blocks(user), BLOCKS_PER_USER).await.map(BTreeSet::from_iter)
    };
    Ok(match visibility {
        Visibility::Everyone => Privacy::AllBut(blocked().await?),
        Visibility::Contacts => {
            let contacts = BTreeSet::from_iter(
                store.whole_set(tables::contacts(user), CONTACTS_PER_USER).await?,
            );
            Privacy::Only(&contacts - &blocked().await?)
        }
        Visibility::Nobody => Privacy::Only(BTreeSet::new()),
    })
}
