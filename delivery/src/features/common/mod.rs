//! Steps that several features share.

pub mod direct;
pub mod revision;
pub mod roster;
pub mod validate;
