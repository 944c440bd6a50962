//! Turns the driver's failures into a cause and a remedy.

use std::{fmt::Display, io};

use scylla::errors::{
    BrokenConnectionErrorKind::KeepaliveTimeout, ConnectionError, ConnectionPoolError,
    ConnectionSetupRequestErrorKind as Setup, DbError, ExecutionError, MetadataError,
    NewSessionError, RequestAttemptError,
};

use super::ScyllaOptions;
use crate::DatabaseError;

impl DatabaseError {
    pub(super) fn unreachable(options: &ScyllaOptions, cause: impl Display) -> Self {
        Self::Unreachable(format!(
            "cannot reach {}: {cause}. Start ScyllaDB or Cassandra there, or correct --scylla",
            options.server()
        ))
    }

    pub(super) fn connecting(options: &ScyllaOptions, error: NewSessionError) -> Self {
        match error {
            NewSessionError::MetadataError(MetadataError::ConnectionPoolError(
                ConnectionPoolError::Broken { last_connection_error },
            )) => Self::connection(options, last_connection_error),
            NewSessionError::FailedToResolveAnyHostname(_) => {
                Self::unreachable(options, "the name does not resolve")
            }
            other => Self::unreachable(options, other),
        }
    }

    fn connection(options: &ScyllaOptions, error: ConnectionError) -> Self {
        let server = options.server();
        match &error {
            ConnectionError::IoError(cause) => Self::transport(options, cause),
            ConnectionError::ConnectionSetupRequestError(setup) => match &setup.error {
                Setup::MissingAuthentication => Self::Unauthorized(format!(
                    "{server} needs credentials. Give --scylla-user and --scylla-password"
                )),
                Setup::DbError(DbError::AuthenticationError, cause) => Self::Unauthorized(format!(
                    "{server} rejected the credentials: {cause}. \
                     Check --scylla-user and --scylla-password"
                )),
                Setup::BrokenConnection(cause)
                    if matches!(cause.downcast_ref(), Some(KeepaliveTimeout(_))) =>
                {
                    Self::unreachable(options, "it does not answer")
                }
                Setup::BrokenConnection(cause) => {
                    let remedy = if options.uses_tls() {
                        "If it needs a client certificate, check --scylla-cert and --scylla-key"
                    } else {
                        "If it needs TLS, give --scylla-tls"
                    };
                    Self::Unreachable(format!(
                        "{server} did not answer in CQL ({cause}). {remedy}; \
                         otherwise check that --scylla names its CQL port"
                    ))
                }
                _ => Self::unreachable(options, error),
            },
            _ => Self::unreachable(options, error),
        }
    }

    fn transport(options: &ScyllaOptions, error: &io::Error) -> Self {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        let server = options.server();
        let no_tls = || {
            format!(
                "{server} did not complete a TLS handshake: {error}. Turn on its client \
                 encryption, or leave out --scylla-tls, --scylla-ca and --scylla-cert"
            )
        };
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Misconfigured(format!(
                "{server} is not trusted: {error}. Give its authority with --scylla-ca; \
                 each node's certificate must list that node's IP address"
            )),
            Some(rustls::Error::AlertReceived(_)) => Self::Misconfigured(format!(
                "{server} refused the TLS handshake: {error}. \
                 If it needs a client certificate, check --scylla-cert and --scylla-key"
            )),
            Some(_) => Self::Misconfigured(no_tls()),
            None if matches!(error.kind(), ConnectionReset | UnexpectedEof) => {
                Self::Unreachable(no_tls())
            }
            None => Self::unreachable(options, error),
        }
    }

    /// `task` completes the phrase "cannot …".
    pub(super) fn statement(options: &ScyllaOptions, task: &str, error: ExecutionError) -> Self {
        use DbError::{ConfigError, Invalid, SyntaxError, Unauthorized};
        // The second is from releases that turn the number of replicas into a list of racks.
        const TOO_FEW_RACKS: [&str; 2] = ["RF-rack-valid", "exceeds the number of racks"];
        let problem = format!("cannot {task} in {}", options.server());
        match error {
            ExecutionError::LastAttemptError(RequestAttemptError::DbError(Unauthorized, cause)) => {
                Self::Unauthorized(format!(
                    "{problem}: {cause}. Have an administrator create the keyspace {} and grant \
                     --scylla-user CREATE, ALTER, SELECT and MODIFY on it",
                    options.keyspace
                ))
            }
            ExecutionError::LastAttemptError(RequestAttemptError::DbError(
                ConfigError | Invalid,
                cause,
            )) if TOO_FEW_RACKS.iter().any(|words| cause.contains(words)) => {
                Self::Misconfigured(format!(
                    "{problem}: {}. ScyllaDB wants one rack for each replica. Give its nodes as \
                     many racks as --replication, or set `rf_rack_valid_keyspaces` and \
                     `enforce_rack_list` to false on each",
                    cause.trim_end_matches('.')
                ))
            }
            ExecutionError::LastAttemptError(RequestAttemptError::DbError(
                ConfigError | Invalid | SyntaxError,
                cause,
            )) => Self::Incompatible(format!("{problem}: {cause}")),
            other => Self::Unreachable(format!("{problem}: {other}")),
        }
    }
}

/// Why a request failed, with the remedy if waiting does not help.
pub(super) fn explained(error: &ExecutionError) -> String {
    match error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Invalid, cause))
            if cause.contains("3 days into the future") =>
        {
            "it refuses write timestamps that are over three days ahead, so a clock is or was wrong. \
             Correct all clocks. A lane's timestamps never go back, so also set \
             `restrict_future_timestamp: false` on each database node until that time has passed"
                .into()
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invalid(cause: &str) -> ExecutionError {
        RequestAttemptError::DbError(DbError::Invalid, cause.into()).into()
    }

    #[test]
    fn scyllas_refusal_of_a_future_timestamp_gets_its_remedy() {
        let refusal = invalid("Cannot provide a timestamp more than 3 days into the future.");
        assert!(explained(&refusal).contains("restrict_future_timestamp: false"));
        assert!(explained(&invalid("unconfigured table")).contains("unconfigured table"));
    }

    #[test]
    fn scyllas_refusal_of_too_few_racks_gets_its_remedy() {
        let told =
            |cause| DatabaseError::statement(&ScyllaOptions::default(), "create", invalid(cause));
        for cause in [
            "The keyspace 'k' is required to be RF-rack-valid.",
            "Replication factor 3 exceeds the number of racks (1) in dc datacenter1",
        ] {
            let error = told(cause);
            assert!(
                matches!(error, DatabaseError::Misconfigured(text) if text.contains("many racks"))
            );
        }
        assert!(matches!(told("unconfigured table"), DatabaseError::Incompatible(_)));
    }
}
