//! The backend's state, and the check that every one of its statements carries.

use std::{
    fmt::Display,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use parking_lot::Mutex;
use tidings_idgen::Clock;
use tidings_schema::format::Unreadable;
use tokio_postgres::Row;
use tokio_util::task::AbortOnDropHandle;

use super::{
    pool::Pool,
    server::Server,
    statement::Statement,
    tables::Schema,
    trust::{OTHER_SERVER, Trust},
};
use crate::{Error, Result};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// What all of a process's backends on one keyspace share.
pub struct Shared {
    pub pool: Arc<Pool>,
    pub keyspace: String,
    pub schema: Schema,
    /// The name of the database in error messages.
    pub name: String,
    /// As of the last probe.
    pub server: Mutex<Server>,
}

pub struct Postgres {
    pub shared: Arc<Shared>,
    pub trust: Arc<Trust>,
    pub clock: Clock,
    /// Reads ignore rows with a lower stamp.
    pub oldest_stamp: AtomicU64,
    /// The removal of expired rows, which ends with the backend.
    pub _expiry: Option<AbortOnDropHandle<()>>,
}

impl Postgres {
    pub fn new(shared: Arc<Shared>, trust: Arc<Trust>, clock: Clock) -> Self {
        Self { shared, trust, clock, oldest_stamp: AtomicU64::new(0), _expiry: None }
    }

    /// Runs a statement that ends in a `SELECT` with no `WHERE` of its own. It fails, and changes
    /// nothing, on any server but the trusted one.
    pub async fn run(&self, mut statement: Statement) -> Result<Vec<Row>> {
        let started = self.trust.server().map_err(Error::Unavailable)?;
        let (check, expected) =
            (self.shared.schema.object("check_server"), statement.bind_number(started));
        statement.push(format_args!(" WHERE {check}({expected})"));
        self.shared.pool.query(statement, REQUEST_TIMEOUT).await.map_err(|failure| {
            if failure.code() == Some(OTHER_SERVER) {
                self.trust.withdraw(started);
            } else if failure.is_damage() {
                tracing::error!("{} is damaged: {failure}", self.shared.name);
                return Unreadable::Damaged.into();
            } else if failure.code().is_some_and(|code| code.starts_with("25")) {
                // The server has stopped taking writes, and another host may have begun to.
                self.shared.pool.close_idle();
            }
            self.failed(failure)
        })
    }

    pub fn failed(&self, cause: impl Display) -> Error {
        Error::Unavailable(format!("cannot use {}: {cause}", self.shared.name))
    }
}
