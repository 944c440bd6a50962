//! Every data migration.

mod contact_mirrors;
mod listings;
mod rosters;

use crate::step::Step;

/// A step's number is its place here, counted from one. A released step never moves.
pub const ALL: &[&dyn Step] = &[
    &contact_mirrors::ContactMirrors,
    &rosters::WriteRosters,
    &rosters::DeleteOldMembers,
    &listings::ListChannels,
];
