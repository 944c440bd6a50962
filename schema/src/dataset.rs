//! What is fixed when the data is created, and which cursors belong to it.

use std::fmt;

use serde::{Deserialize, Serialize};
use tidings_protocol::{EventId, Tenant};

use crate::{
    Cursor, Lanes,
    format::{InUse, Since},
    ids::first_id_at,
};

/// A client that stays away for more restarts than this gets `reset`.
const REMEMBERED_EPOCHS: usize = 1000;
/// What a rescue from damage records if the setting is lost. No real claim is empty.
pub(crate) const LOST_CLAIM: &str = "";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dataset {
    pub lanes: Lanes,
    /// No id is lower, so no reader looks further back.
    pub created: EventId,
    pub epoch: u32,
    /// Where earlier epochs ended, oldest first.
    ended: Vec<Cursor>,
    /// How many of those ended before the data was last restored.
    restored: usize,
    pub format: InUse,
    /// The claim that names a user's tenant. Without it there are no tenants.
    #[serde(with = "Since::<2>")]
    pub tenant_claim: Option<String>,
    /// It is random, and new whenever the data is restored or found to be a copy.
    #[serde(with = "Since::<2>")]
    pub copy: Option<u32>,
}

/// Tells this data from all other, its own copies included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataId {
    pub created: EventId,
    pub copy: Option<u32>,
}

impl fmt::Display for DataId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.created, self.copy.unwrap_or(0))
    }
}

impl Dataset {
    pub fn new(lanes: Lanes, epoch: u32, now_ms: u64) -> Self {
        Self {
            lanes,
            created: first_id_at(now_ms),
            epoch,
            ended: Vec::new(),
            restored: 0,
            format: InUse::default(),
            tenant_claim: None,
            copy: None,
        }
    }

    /// Changes the number of lanes, which invalidates every cursor.
    pub fn with_lanes(self, lanes: Lanes) -> Self {
        Self { lanes, ..self }
    }

    pub fn id(&self) -> DataId {
        DataId { created: self.created, copy: self.copy }
    }

    pub fn has_tenants(&self) -> bool {
        self.tenant_claim.as_deref().is_some_and(|claim| claim != LOST_CLAIM)
    }

    /// Whether the next start decides if there are tenants.
    pub fn has_lost_tenant_claim(&self) -> bool {
        self.tenant_claim.as_deref() == Some(LOST_CLAIM)
    }

    pub fn tenant_of(&self, user: &str) -> Option<Tenant> {
        self.has_tenants().then(|| Tenant::of(user))?
    }

    /// The cursor before the first event.
    pub fn origin(&self) -> Cursor {
        self.place(self.lanes.all().map(|_| self.created))
    }

    pub fn place(&self, ids: impl IntoIterator<Item = EventId>) -> Cursor {
        Cursor::new(self.epoch, ids)
    }

    /// Ends the current epoch at `end`. If the data was restored from a copy, a cursor from after
    /// the copy is either beyond that end or of an unknown epoch. It is refused, though its ids may
    /// be reused.
    pub fn open_epoch(&mut self, epoch: u32, end: impl IntoIterator<Item = EventId>) {
        self.ended.push(self.place(end));
        let forgotten =
            self.ended.drain(..self.ended.len().saturating_sub(REMEMBERED_EPOCHS)).len();
        self.restored = self.restored.saturating_sub(forgotten);
        self.epoch = epoch;
    }

    /// Records that the data was, or may have been, restored from a backup when the last epoch
    /// ended.
    pub fn mark_restored(&mut self) {
        self.restored = self.ended.len();
    }

    pub fn was_restored(&self) -> bool {
        self.restored > 0
    }

    /// Like [`Self::honour`], for a cursor that is stored with the data. One from before a restore
    /// is refused, because its device may have seen later events.
    pub fn honour_saved(&self, cursor: Cursor) -> Option<Cursor> {
        let is_older = self.ended.iter().take(self.restored).any(|end| end.epoch == cursor.epoch);
        self.honour(cursor).filter(|_| !is_older)
    }

    /// Moves the cursor into the current epoch, or returns `None` if the events that it saw are not
    /// all part of this data.
    pub fn honour(&self, mut cursor: Cursor) -> Option<Cursor> {
        let continues = self.continues(&cursor);
        cursor.epoch = self.epoch;
        (continues && cursor.lanes().len() == usize::from(self.lanes.count())).then_some(cursor)
    }

    /// Whether every event that the cursor saw is part of this data. It may have fewer lanes.
    pub fn continues(&self, cursor: &Cursor) -> bool {
        cursor.epoch == self.epoch
            || self.ended.iter().any(|end| end.epoch == cursor.epoch && end.covers(cursor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u64 = 1_798_200_000_000;

    #[test]
    fn a_restore_voids_the_cursors_that_were_saved_before_it_for_good() {
        let mut data = Dataset::new(Lanes::ONE, 0, NOW);
        let before = data.origin();
        data.open_epoch(1, [first_id_at(NOW)]);
        data.mark_restored();
        let after = data.origin();
        for epoch in 2..=REMEMBERED_EPOCHS as u32 + 1 {
            data.open_epoch(epoch, [first_id_at(NOW)]);
            assert!(
                data.honour_saved(before.clone()).is_none()
                    && data.honour_saved(after.clone()).is_some()
            );
        }
    }

    #[test]
    fn a_copy_put_back_honours_only_what_it_holds() {
        let mut data = Dataset::new(Lanes::ONE, 1, NOW);
        let at = |data: &Dataset, ms| data.place([first_id_at(NOW + ms)]);
        let (before_copy, after_copy) = (at(&data, 10), at(&data, 11));
        let mut copy = data.clone();
        data.open_epoch(2, [first_id_at(NOW + 20)]);
        assert_eq!(data.honour(after_copy.clone()), Some(at(&data, 11)));

        copy.open_epoch(3, [first_id_at(NOW + 10)]);
        assert_eq!(copy.honour(before_copy), Some(at(&copy, 10)));
        assert_eq!(copy.honour(after_copy), None);
        assert_eq!(copy.honour(at(&data, 5)), None);
    }

    #[test]
    fn another_number_of_lanes_voids_every_cursor() {
        let data = Dataset::new(Lanes::ONE, 1, NOW);
        let (cursor, data) = (data.origin(), data.with_lanes(Lanes::new(2).unwrap()));
        assert_eq!((data.honour(cursor), data.honour(data.origin())), (None, Some(data.origin())));
    }
}
