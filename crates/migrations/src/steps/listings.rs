//! Puts each channel in the directory of groups and channels. The first release had no such rows.

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::try_join;
use tidings_protocol::ConversationId;
use tidings_schema::{
    Dataset,
    format::decode,
    listing::{Details, Listing},
    tables::{self, Table},
};
use tidings_store::{Result, Store};

use crate::step::{Batch, Mode, Step};

const CHANNELS_PER_BATCH: usize = 500;

pub struct ListChannels;

#[async_trait]
impl Step for ListChannels {
    fn name(&self) -> &'static str {
        "listings"
    }

    fn mode(&self) -> Mode {
        Mode::Offline
    }

    async fn batch(&self, store: &Store, _: &Dataset, position: Option<Bytes>) -> Result<Batch> {
        let page =
            store.backend().scan_table(Table::Directory, position, CHANNELS_PER_BATCH).await?;
        let ids: Vec<ConversationId> =
            page.rows.iter().filter_map(|row| decode(row.value.as_ref()?).ok()).collect();
        let (infos, heads, listings) = try_join!(
            store.get_each(ids.iter().copied().map(tables::info)),
            store.get_each(ids.iter().copied().map(tables::channel_head)),
            store.get_each(ids.iter().copied().map(tables::listing)),
        )?;
        let (read, undecoded) = (page.rows.len() as u64, (page.rows.len() - ids.len()) as u64);
        let mut batch =
            Batch { rows: Vec::new(), read, damaged: page.damaged + undecoded, next: page.next };
        for (((id, info), head), listing) in ids.into_iter().zip(infos).zip(heads).zip(listings) {
            match (info, head, listing) {
                (_, _, Ok(Some(_))) | (Ok(None), ..) => {}
                (Ok(Some(info)), Ok(head), _) => {
                    let (details, members) =
                        (Some(Details::of(&info)), head.unwrap_or_default().followers);
                    batch.rows.push(tables::listing(id).put(&Listing {
                        details,
                        members,
                        ..Listing::default()
                    }));
                }
                _ => batch.damaged += 1,
            }
        }
        Ok(batch)
    }
}
