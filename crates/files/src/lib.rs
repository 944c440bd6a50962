//! The bytes of attachments: uploads, downloads and removal.
//!
//! The rows of attachments and files belong to the lanes (`features::attachments` in `tidings-delivery`).
//! This crate keeps the [`Storage`] in step with them: bytes are written before the row that lists them,
//! and removed after it.

mod backup;
mod budget;
mod checked;
mod content_type;
mod download;
mod fairness;
mod janitor;
mod metrics;
mod ownership;
mod routes;
mod service;
mod storage;
mod upload;
mod urls;

pub use backup::BackupFiles;
pub use checked::StorageSettings;
pub use content_type::check_claim;
pub use janitor::FileJanitor;
pub use ownership::{Ownership, OwnershipError};
pub use routes::routes;
pub use service::{Files, Parts, Settings, StoredFile, charge_for};
pub use storage::{Objects, S3Credentials, S3Settings, Storage, StorageError};
