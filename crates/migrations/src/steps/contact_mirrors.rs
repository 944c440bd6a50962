//! Gives each contact its mirror, the row by which an erasure finds the lists that name a user.
//! The first release wrote no mirrors.

use async_trait::async_trait;
use bytes::Bytes;
use tidings_schema::{
    Dataset,
    row::{Part, Row},
    tables::{self, Table},
};
use tidings_store::{Result, Store};

use crate::step::{Batch, Mode, Step};

const CONTACTS_PER_BATCH: usize = 1000;

pub struct ContactMirrors;

#[async_trait]
impl Step for ContactMirrors {
    fn name(&self) -> &'static str {
        "contact_mirrors"
    }

    fn mode(&self) -> Mode {
        Mode::Offline
    }

    async fn batch(&self, store: &Store, _: &Dataset, position: Option<Bytes>) -> Result<Batch> {
        let page =
            store.backend().scan_table(Table::Contacts, position, CONTACTS_PER_BATCH).await?;
        Ok(Batch {
            rows: page.rows.iter().filter_map(mirror).collect(),
            read: page.rows.len() as u64,
            damaged: page.damaged,
            next: page.next,
        })
    }
}

fn mirror(contact: &Row) -> Option<Row> {
    match (&contact.key.partition.owner, &contact.key.item) {
        (Part::Text(owner), Part::Text(contact)) => {
            Some(tables::contact_mirror(owner, contact).put(owner))
        }
        _ => None,
    }
}
