//! The numbers of an import.

use std::collections::BTreeMap;

use serde::Serialize;
use tidings_protocol::admin::import::Fate;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    /// In the input, and valid.
    pub found: u64,
    pub new: u64,
    /// An earlier import has brought them.
    pub present: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub users: Counts,
    pub conversations: Counts,
    pub members: Counts,
    pub messages: Counts,
    pub reactions: Counts,
    pub files: Counts,
    /// How much is not imported though it is no error, by the reason.
    pub left_out: BTreeMap<&'static str, u64>,
}

impl Summary {
    pub(crate) fn leave_out(&mut self, what: &'static str) {
        *self.left_out.entry(what).or_default() += 1;
    }
}

impl Counts {
    pub(crate) fn add(&mut self, fate: &Fate, count: usize) {
        match fate {
            Fate::New => self.new += count as u64,
            Fate::Present => self.present += count as u64,
            _ => {}
        }
    }
}
