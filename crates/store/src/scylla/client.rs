//! The backend's state, and the limits and timeouts that apply to every request.

use std::{
    fmt::Display,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use parking_lot::Mutex;
use scylla::{client::session::Session, errors::ExecutionError};
use tidings_idgen::Clock;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{
    connection::{Connection, PROBE_TIMEOUT, REQUEST_TIMEOUT},
    durability::Durability,
    error,
    product::Product,
    statements::Statements,
    tombstones::KnownCuts,
};
use crate::{Error, Result};

/// The limits on requests in flight: for the whole backend, and for one call so that it cannot use
/// them all.
pub(super) const REQUESTS: usize = 1024;
pub(super) const REQUESTS_PER_CALL: usize = 128;

pub(super) type DriverResult<T> = std::result::Result<T, ExecutionError>;

pub struct Scylla {
    pub(super) connection: Arc<Connection>,
    pub(super) product: Product,
    pub(super) durability: Arc<Durability>,
    pub(super) statements: Statements,
    pub(super) clock: Clock,
    pub(super) requests: Semaphore,
    pub(super) damage_logged_at: Mutex<Option<Instant>>,
    pub(super) cuts: KnownCuts,
    /// Reads ignore rows with a lower stamp.
    pub(super) oldest_stamp: AtomicU64,
}

impl Scylla {
    /// Fails at once if no node is connected. The driver would first wait for its speculative
    /// retry.
    pub(super) fn session(&self) -> Result<Arc<Session>> {
        Some(self.connection.session())
            .filter(|session| self.connection.reaches_a_node(session))
            .ok_or_else(|| self.failed("no node can be reached"))
    }

    pub(super) async fn request<T>(
        &self,
        request: impl Future<Output = DriverResult<T>>,
    ) -> Result<T> {
        self.attempt(request).await?.map_err(|cause| self.failed(error::explained(&cause)))
    }

    /// Runs a request and returns its result unchanged. Waiting for a permit counts towards the
    /// timeout.
    pub(super) async fn attempt<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        let admitted = async {
            let _permit = self.requests.acquire().await;
            request.await
        };
        self.with_timeout(REQUEST_TIMEOUT, admitted).await
    }

    pub(super) async fn with_timeout<T>(
        &self,
        limit: Duration,
        request: impl Future<Output = T>,
    ) -> Result<T> {
        let answer = timeout(limit, request).await;
        answer.map_err(|_| self.failed(format_args!("no answer in {limit:?}")))
    }

    /// Reads a row that is always there.
    pub(super) async fn ping(&self, session: &Session) -> Result<()> {
        let read = session.execute_unpaged(&self.statements.probe, ());
        self.with_timeout(PROBE_TIMEOUT, read).await?.map(drop).map_err(|cause| self.failed(cause))
    }

    pub(super) fn failed(&self, cause: impl Display) -> Error {
        Error::Unavailable(format!("cannot use {}: {cause}", self.connection.options.server()))
    }
}
