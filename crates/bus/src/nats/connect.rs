//! Opening the connection, and saying what to do when that fails.

use std::{error::Error, io, path::Path, sync::Arc, time::Duration};

use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr, ServerInfo};
use tokio::sync::watch;

use super::{
    NatsError, NatsOptions, batch::MAX_PAYLOAD, connection::Connection, creds, options::Login,
};

/// Earlier servers can leave replicas with different entries at one sequence after an election.
const OLDEST_VERSION: [u64; 3] = [2, 14, 4];
/// The client gives up on a silent server at the third of these.
const PING: Duration = Duration::from_millis(500);
const HANDSHAKE: Duration = Duration::from_secs(2);
const RECONNECT: Duration = Duration::from_millis(200);
/// Messages between our queues and the socket. Few, so that a lease's renewal waits behind few.
const UNWRITTEN: usize = 64;

pub(super) async fn connect(options: NatsOptions) -> Result<Arc<Connection>, NatsError> {
    let (addresses, login) = options.checked()?;
    let servers = addresses.iter().map(ServerAddr::as_url_str).collect::<Vec<_>>().join(", ");
    let (disconnected, disconnects) = watch::channel(());
    let client = secured(&options, &login)
        .await?
        .name(format!("tidings {}", options.namespace))
        .no_echo()
        .ping_interval(PING)
        .connection_timeout(HANDSHAKE)
        .client_capacity(UNWRITTEN)
        .reconnect_delay_callback(|attempt| if attempt > 1 { RECONNECT } else { Duration::ZERO })
        .event_callback(move |event| {
            match event {
                Event::Disconnected => {
                    tracing::warn!("lost the connection to NATS; reconnecting");
                    disconnected.send_replace(());
                }
                Event::ServerError(error) => tracing::warn!(%error, "NATS reported an error"),
                _ => {}
            }
            async {}
        })
        .connect(addresses)
        .await
        .map_err(|error| explain(&servers, &login, &error))?;

    let server = client.server_info();
    if let Some(problem) = problem_with(&server) {
        return Err(NatsError::Refused(format!("NATS at {servers} {problem}")));
    }
    let replicas = options.replicas.unwrap_or(if server.cluster.is_some() { 3 } else { 1 });
    Connection::open(client, disconnects, servers, options.namespace, replicas).await
}

async fn secured(options: &NatsOptions, login: &Login) -> Result<ConnectOptions, NatsError> {
    let mut secured = match login {
        Login::Anonymous => ConnectOptions::new(),
        Login::Password(user, password) => {
            ConnectOptions::with_user_and_password(user.clone(), password.clone())
        }
        Login::Token(token) => ConnectOptions::with_token(token.clone()),
        Login::File(path) => creds::follow(path).await?,
    };
    if let Some(ca) = &options.ca {
        check_armored("--nats-ca", ca, "CERTIFICATE").await?;
        secured = secured.add_root_certificates(ca.clone());
    }
    if let (Some(cert), Some(key)) = (&options.cert, &options.key) {
        check_armored("--nats-cert", cert, "CERTIFICATE").await?;
        check_armored("--nats-key", key, "PRIVATE KEY").await?;
        secured = secured.add_client_certificate(cert.clone(), key.clone());
    }
    Ok(secured)
}

/// The client reads these files itself at each connection, but its errors do not say which one is wrong.
async fn check_armored(flag: &str, path: &Path, label: &str) -> Result<(), NatsError> {
    let bytes = tokio::fs::read(path)
        .await
        .map_err(|cause| NatsError::Options(format!("cannot read {flag} {path:?}: {cause}")))?;
    (String::from_utf8_lossy(&bytes).contains(&format!("{label}---")).then_some(()))
        .ok_or_else(|| NatsError::Options(format!("{flag} {path:?} has no {label} block")))
}

fn explain(servers: &str, login: &Login, error: &ConnectError) -> NatsError {
    use ConnectErrorKind::{Authentication, AuthorizationViolation, Tls};

    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    // After a semicolon the client names its own functions as the remedy.
    let cause = cause.split("; ").next().unwrap_or_default();
    let tls = error.source().and_then(|source| {
        source.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref::<rustls::Error>()
    });
    let refused = |what: String| NatsError::Refused(format!("NATS at {servers} {what}"));
    match (error.kind(), tls) {
        (Authentication | AuthorizationViolation, _) => {
            let what = match login {
                Login::Anonymous => {
                    "needs credentials: give --nats-user and --nats-password, --nats-token or \
                     --nats-creds"
                }
                Login::Password(..) => "rejected the login: check --nats-user and --nats-password",
                Login::Token(_) => "rejected the token: check --nats-token",
                Login::File(_) => "rejected the credentials: check --nats-creds",
            };
            NatsError::Unauthorized(format!("NATS at {servers} {what}"))
        }
        (_, Some(rustls::Error::InvalidCertificate(_))) => refused(format!(
            "uses TLS with a certificate that is not trusted ({cause}): give its authority's \
             certificate with --nats-ca"
        )),
        (_, Some(rustls::Error::AlertReceived(_))) => refused(format!(
            "refused the TLS handshake ({cause}): give a client certificate that it trusts with \
             --nats-cert and --nats-key"
        )),
        (Tls, _) if cause.contains("does not offer") => refused(
            "does not offer TLS: turn TLS on there, or use nats:// in --nats and leave out \
             --nats-ca and --nats-cert"
                .into(),
        ),
        (Tls, _) | (_, Some(_)) => refused(format!(
            "cannot be used over TLS ({cause}): check the host name in --nats, and --nats-ca, \
             --nats-cert and --nats-key"
        )),
        _ => NatsError::Unreachable(format!(
            "cannot reach NATS at {servers} ({cause}): start it, or correct --nats"
        )),
    }
}

/// Why this server will not do, as the end of a sentence about it.
pub(super) fn problem_with(server: &ServerInfo) -> Option<String> {
    let ServerInfo { version, max_payload, .. } = server;
    let numbers: Vec<u64> =
        version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect();
    let remedy = "or point --nats at another server";
    if numbers.as_slice() < OLDEST_VERSION.as_slice() {
        let [major, minor, patch] = OLDEST_VERSION;
        Some(format!(
            "is version {version:?}, which can lose entries in an election: upgrade it to \
             {major}.{minor}.{patch} or later, {remedy}"
        ))
    } else if !server.jetstream {
        Some(format!("has JetStream turned off: start it with --jetstream, {remedy}"))
    } else if *max_payload < MAX_PAYLOAD {
        Some(format!(
            "takes messages of only {max_payload} bytes: set its max_payload to {MAX_PAYLOAD} or \
             more, {remedy}"
        ))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_must_be_recent_with_jetstream_and_room() {
        let judge = |version: &str, jetstream, max_payload| {
            let version = version.into();
            problem_with(&ServerInfo { version, jetstream, max_payload, ..ServerInfo::default() })
        };
        for version in ["2.14.4", "2.14.10", "2.15.0-RC.1", "3.0.0"] {
            assert_eq!(judge(version, true, MAX_PAYLOAD), None);
        }
        for version in ["2.14.3", "2.9.10", "1.99.9", ""] {
            assert!(judge(version, true, MAX_PAYLOAD).unwrap().contains("2.14.4 or later"));
        }
        assert!(judge("2.15.3", false, MAX_PAYLOAD).unwrap().contains("--jetstream"));
        assert!(judge("2.15.3", true, MAX_PAYLOAD - 1).unwrap().contains("max_payload"));
    }
}
