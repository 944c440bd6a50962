//! Turns the driver's failures into a cause and a remedy.

use std::{error::Error, fmt, io, iter::successors, time::Duration};

use tokio_postgres::error::SqlState;

use crate::DatabaseError::{self, Incompatible, Misconfigured, Unauthorized, Unreachable};

#[derive(Debug)]
pub enum Failure {
    Driver(tokio_postgres::Error),
    Timeout(Duration),
    Closed,
}

impl From<tokio_postgres::Error> for Failure {
    fn from(cause: tokio_postgres::Error) -> Self {
        Self::Driver(cause)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(limit) => write!(f, "no answer in {limit:?}"),
            Self::Closed => f.write_str("the connection was closed"),
            // The error's detail is left out, because it can quote a row.
            Self::Driver(error) => match (error.as_db_error(), error.source()) {
                (Some(refusal), _) if *refusal.code() == SqlState::TOO_MANY_CONNECTIONS => write!(
                    f,
                    "{}. Raise its max_connections, or lower --postgres-connections",
                    refusal.message()
                ),
                (Some(refusal), _) => f.write_str(refusal.message()),
                (None, Some(cause)) => write!(f, "{cause}"),
                (None, None) => write!(f, "{error}"),
            },
        }
    }
}

impl Failure {
    pub fn code(&self) -> Option<&str> {
        let Self::Driver(error) = self else { return None };
        error.code().map(SqlState::code)
    }

    pub fn is_damage(&self) -> bool {
        let damage = [SqlState::DATA_CORRUPTED, SqlState::INDEX_CORRUPTED];
        damage.iter().any(|state| self.code() == Some(state.code()))
    }

    /// Whether the server lacks a function, or does not let this user call it.
    pub fn is_unsupported(&self) -> bool {
        self.code()
            .is_some_and(|code| ["0A", "42", "55"].iter().any(|class| code.starts_with(class)))
    }

    fn tls_cause(&self) -> Option<&rustls::Error> {
        let Self::Driver(error) = self else { return None };
        successors(error.source(), |&cause| cause.source())
            .find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())
    }

    /// Whether the server has answered, so that another host's silence says less.
    pub fn is_refusal(&self) -> bool {
        self.code().is_some() || self.tls_cause().is_some()
    }

    pub fn connecting(&self, server: &str) -> DatabaseError {
        const LOGIN: &str = "Check the user in --postgres, --postgres-password and pg_hba.conf";
        // The driver gives these causes no type.
        let says = |words| self.to_string().contains(words);
        match (self.code(), self.tls_cause()) {
            (_, Some(rustls::Error::InvalidCertificate(_))) => Misconfigured(format!(
                "{server} is not trusted: {self}. Give its authority with --postgres-ca; \
                 its certificate must list the host in --postgres"
            )),
            (_, Some(_)) => Misconfigured(format!(
                "{server} refused the TLS handshake: {self}. \
                 If it needs a client certificate, check --postgres-cert and --postgres-key"
            )),
            _ if says("does not support TLS") => Misconfigured(format!(
                "{server} does not offer TLS. Turn on its `ssl`, or on a network that you trust \
                 add ?sslmode=disable to --postgres"
            )),
            _ if says("no encryption") || says("SSL required") => Unauthorized(format!(
                "{server} refused the login: {self}. If it needs TLS, give --postgres-ca or add \
                 ?sslmode=verify-full to --postgres; otherwise check pg_hba.conf"
            )),
            // PgBouncer reports a wrong password as a violation of the protocol.
            (code, _)
                if code.is_some_and(|code| code.starts_with("28"))
                    || says("password")
                    || says("authentication failed") =>
            {
                Unauthorized(format!("{server} refused the login: {self}. {LOGIN}"))
            }
            (Some("3D000"), _) => Misconfigured(format!(
                "cannot use {server}: {self}. Create it, or correct --postgres"
            )),
            _ if says("does not allow writes") => Unreachable(format!(
                "{server} takes no writes. Point --postgres at the primary, or list every host"
            )),
            _ => Unreachable(format!(
                "cannot reach {server}: {self}. Start PostgreSQL there, or correct --postgres"
            )),
        }
    }

    /// `task` completes the phrase "cannot …".
    pub fn setting_up(&self, server: &str, keyspace: &str, task: &str) -> DatabaseError {
        let problem = format!("cannot {task} in {server}: {self}");
        match self.code() {
            Some("42501") => Unauthorized(format!(
                "{problem}. Have an administrator run `CREATE SCHEMA {keyspace} AUTHORIZATION USER`, \
                 with the user in --postgres"
            )),
            Some("42P07" | "42723") => Incompatible(format!(
                "{problem}. The schema {keyspace} holds something else: choose another --keyspace"
            )),
            Some(code) if code.starts_with("42") => Incompatible(problem),
            _ => Unreachable(problem),
        }
    }
}
