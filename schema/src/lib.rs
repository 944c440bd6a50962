//! Stored records, and the rules that several services share. Nothing here does I/O.

pub mod access;
pub mod attachment;
pub mod backup;
pub mod before_change_log;
pub mod carry_over;
pub mod catalog;
pub mod changes;
mod commit;
mod cursor;
mod dataset;
mod event;
mod fence;
pub mod file;
pub mod format;
mod head;
pub mod history_change;
pub mod ids;
pub mod inbox;
pub mod invite;
pub mod listing;
pub mod lists;
mod membership;
pub mod mention;
pub mod migrations;
pub mod moderation;
pub mod notification;
pub mod notification_queue;
pub mod permission;
mod privacy;
mod profile;
pub mod push;
pub mod quotas;
pub mod reactions;
pub mod record;
pub mod repair;
mod retention;
pub mod room;
mod roster;
pub mod row;
pub mod stream;
pub mod tables;
pub mod thread;
mod timeline;
mod unread;
pub mod webhook_job;

pub use commit::{
    Checkpoint, Commit, CommitEvents, Delivery, Recipients, SpanChange, StagedPart, StateUpdate,
};
pub use cursor::{Cursor, GarbledCursor};
pub use dataset::{DataId, Dataset};
pub use event::Event;
pub use fence::Fence;
pub use ids::{IdParts, Lanes};
pub use privacy::Privacy;
pub use retention::Retention;
pub use timeline::Timestamp;
