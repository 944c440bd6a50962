//! Carrying bans, revocations, erasures and the sign-outs of devices over into restored data.

use std::collections::BTreeMap;

use serde::Serialize;
use tidings_protocol::{Tenant, UserId};
use tidings_schema::{
    access::Access,
    carry_over::{Gap, Origin, ReplacedData},
    format::decode,
    push::Devices,
    record::Info,
    row::{Key, Part, Row},
    tables::{self, Table},
};

use crate::{Result, Store};

const USERS_PER_BATCH: usize = 1024;

/// How many users had each change since the backup.
#[derive(Debug, Default, Serialize)]
pub struct CarryOverCounts {
    /// Bans that were imposed or lifted.
    pub bans: u64,
    pub revocations: u64,
    pub erasures: u64,
}

pub struct CarryOver {
    old: ReplacedData,
    backup: Origin,
    /// Every user who was ever erased. Access rows hold only a digest of the name, so the names are
    /// looked up in the backup.
    names: BTreeMap<Key, Option<UserId>>,
    /// The users to erase again, each with the time at which the first erasure finished, if it did.
    erasures: BTreeMap<UserId, Option<u64>>,
    /// The writes that remove the backup's devices which have signed out or changed hands since.
    sign_outs: Vec<Row>,
}

impl CarryOver {
    pub fn new(old: ReplacedData) -> Self {
        let erased = old.records().filter(|(_, access)| access.erasing || access.erased_at > 0);
        let names = erased.map(|(slot, _)| (slot.key, None)).collect();
        Self {
            old,
            backup: Origin::default(),
            names,
            erasures: BTreeMap::new(),
            sign_outs: Vec::new(),
        }
    }

    /// Must be called with every row of the backup.
    pub fn note(&mut self, rows: &[Row]) -> Result<()> {
        rows.iter().try_for_each(|row| self.backup.note(row))?;
        rows.iter().for_each(|row| self.note_devices(row));
        if self.names.is_empty() {
            return Ok(());
        }
        for name in rows.iter().flat_map(names_in) {
            if let Some(found) = self.names.get_mut(&tables::access(&name).key) {
                found.get_or_insert(name);
            }
        }
        Ok(())
    }

    fn note_devices(&mut self, Row { key, value, .. }: &Row) {
        if let (Table::PushDevices, Part::Text(user), Some(value)) =
            (key.partition.table, &key.partition.owner, value)
            && self.old.id().is_some()
            && let Ok(devices) = decode::<Devices>(value)
        {
            let (kept, ended): (Devices, Devices) =
                devices.into_iter().partition(|device| self.old.has_device(&device.id));
            if !ended.is_empty() {
                self.sign_outs.extend(ended.iter().flat_map(tables::deleted_with_device));
                self.sign_outs.extend(tables::rows_of_devices(user, &kept));
            }
        }
    }

    pub fn gap(&self) -> Option<Gap> {
        self.old.gap(self.backup)
    }

    /// Writes the bans, revocations and sign-outs into the restored data, and finds whom to erase again.
    pub async fn write(&mut self, store: &Store, now_ms: u64) -> Result<CarryOverCounts> {
        let mut counts = CarryOverCounts::default();
        if !matches!(self.gap(), None | Some(Gap::Unread(_))) {
            return Ok(counts);
        }
        // A cluster's backup can hold a row twice, and one write must not.
        let sign_outs =
            BTreeMap::from_iter(self.sign_outs.drain(..).map(|row| (row.key.clone(), row)));
        for rows in Vec::from_iter(sign_outs.into_values()).chunks(USERS_PER_BATCH) {
            store.write(rows, now_ms).await?;
        }
        let (mut slots, mut records) =
            (self.old.records().map(|(slot, _)| slot), self.old.records());
        loop {
            let page: Vec<_> = slots.by_ref().take(USERS_PER_BATCH).collect();
            if page.is_empty() {
                return Ok(counts);
            }
            let mut rows = Vec::new();
            for (restored, (slot, old)) in store.get_many(page).await?.into_iter().zip(&mut records)
            {
                let restored = restored.unwrap_or_default();
                let mut merged = restored.with_restrictions_of(&old);
                counts.bans += u64::from(merged.banned_until != restored.banned_until);
                if restored.lacks_erasure_of(&old) {
                    counts.erasures += 1;
                    let ended_at = (!old.erasing).then_some(old.erased_at);
                    match self.names.get(&slot.key) {
                        Some(Some(user)) => drop(self.erasures.insert(user.clone(), ended_at)),
                        // The backup has nothing of this user.
                        _ => merged.erased_at = ended_at.unwrap_or(now_ms),
                    }
                } else {
                    counts.revocations +=
                        u64::from(merged.revoked_before > restored.revoked_before);
                }
                rows.extend((merged != restored).then(|| slot.put(&merged)));
            }
            store.write(&rows, now_ms).await?;
        }
    }

    pub fn users_to_erase(&self) -> Vec<UserId> {
        self.erasures.keys().cloned().collect()
    }

    /// Gives each repeated erasure the time of the first. Otherwise the next restore would see a
    /// new erasure, and erase a later user of the same name.
    pub async fn backdate_erasures(&self, store: &Store, now_ms: u64) -> Result<()> {
        for (user, ended_at) in &self.erasures {
            if let Some((erased_at, access)) = ended_at.zip(store.get(tables::access(user)).await?)
            {
                let row = tables::access(user).put(&Access { erased_at, ..access });
                // A lane may have written this row within the same millisecond.
                store.write(&[row], now_ms + 1).await?;
            }
        }
        Ok(())
    }
}

/// The users in a row's key, and the account of any tenant that the row may belong to.
fn names_in(row: &Row) -> Vec<UserId> {
    let mut names = Vec::new();
    for part in [&row.key.partition.owner, &row.key.item] {
        if let Part::Text(user) = part {
            names.push(user.clone());
            names.extend(Tenant::of(user).map(|tenant| tenant.account()));
        }
    }
    let info = row.value.as_ref().filter(|_| row.key.partition.table == Table::Conversations);
    names.extend(info.and_then(|info| Some(decode::<Info>(info).ok()?.tenant?.account())));
    names
}
