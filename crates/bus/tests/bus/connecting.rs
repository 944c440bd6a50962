//! An operator's mistakes, and what they are told.

use async_nats::jetstream::stream::{Config, StorageType};
use tidings_bus::{Nats, NatsError, NatsOptions};
use tidings_idgen::Clock;
use tidings_schema::Lanes;

use crate::support::*;

const SECRET: &str = "hush-hush";

async fn start(options: NatsOptions) -> Result<(), NatsError> {
    Nats::connect(options).await?.join(node(1), Lanes::ONE, 0, Clock::default()).await.map(drop)
}

async fn assert_fails(options: NatsOptions, kind: fn(String) -> NatsError, words: &[&str]) {
    let error = start(options.clone()).await.unwrap_err();
    let message = error.to_string();
    assert_eq!(error, kind(message.clone()));
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert!(!format!("{message} {options:?}").contains(SECRET), "{message} {options:?}");
}

#[tokio::test]
async fn a_server_that_does_not_answer_is_named_without_its_password() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let options = options(&format!("nats://ann:{SECRET}@{address}"));
    assert_fails(options, NatsError::Unreachable, &[&address, "--nats"]).await;
}

#[tokio::test]
async fn a_file_that_will_not_do_is_named_by_its_flag() {
    let base = options("127.0.0.1:0");
    let (missing, other) =
        (Some("missing.pem".into()), Some(std::path::PathBuf::from("Cargo.toml")));
    for (options, words) in [
        (NatsOptions { ca: missing, ..base.clone() }, ["--nats-ca", "cannot read"]),
        (NatsOptions { creds: other.clone(), ..base.clone() }, ["--nats-creds", "JWT"]),
        (NatsOptions { cert: other.clone(), key: other, ..base }, ["--nats-cert", "CERTIFICATE"]),
    ] {
        assert_fails(options, NatsError::Options, &words).await;
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn tls_is_not_given_up_for_a_server_without_it() {
    let options = options(&variable("TIDINGS_TEST_NATS").replace("nats://", "tls://"));
    let server = options.urls[0].clone();
    assert_fails(options, NatsError::Refused, &[&server, "does not offer TLS", "--nats-ca"]).await;
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn more_replicas_than_servers_are_refused() {
    let cluster = Cluster::new();
    let options = NatsOptions { replicas: Some(5), ..cluster.0.clone() };
    assert_fails(options, NatsError::Refused, &["--nats-replicas"]).await;
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_stream_that_could_lose_messages_is_refused() {
    let cluster = Cluster::new();
    let config = Config {
        name: cluster.journal_name(),
        subjects: vec![format!("{}.journal.0", cluster.0.namespace)],
        storage: StorageType::Memory,
        max_messages: 10,
        ..Config::default()
    };
    cluster.jetstream().await.create_stream(config).await.unwrap();
    let options = NatsOptions { replicas: Some(1), ..cluster.0.clone() };
    assert_fails(options, NatsError::Refused, &[&cluster.journal_name(), "(storage, max_msgs)"])
        .await;
}

fn secure() -> NatsOptions {
    NatsOptions {
        ca: Some(variable("TIDINGS_TEST_CA").into()),
        user: Some(variable("TIDINGS_TEST_NATS_USER")),
        password: Some(variable("TIDINGS_TEST_NATS_PASSWORD")),
        ..options(&variable("TIDINGS_TEST_SECURE_NATS"))
    }
}

#[tokio::test]
#[ignore = "needs NATS with TLS and a password"]
async fn a_secure_server_takes_a_login_from_the_flags_or_the_url() {
    assert_eq!(start(secure()).await, Ok(()));
    let mut options = secure();
    let login =
        format!("://{}:{}@", options.user.take().unwrap(), options.password.take().unwrap());
    options.urls[0] = options.urls[0].replace("://", &login);
    assert_eq!(start(options).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs NATS with TLS and a password"]
async fn a_secure_server_says_what_is_missing() {
    let (server, secret) = (&secure().urls[0], Some(SECRET.to_owned()));
    let anonymous = NatsOptions { user: None, password: None, ..secure() };
    for (options, words) in [
        (NatsOptions { password: secret.clone(), ..secure() }, ["rejected", "--nats-password"]),
        (NatsOptions { token: secret, ..anonymous.clone() }, ["rejected", "--nats-token"]),
        (anonymous, ["needs credentials", "--nats-user"]),
    ] {
        assert_fails(options, NatsError::Unauthorized, &[server, words[0], words[1]]).await;
    }
    let untrusting = NatsOptions { ca: None, ..secure() };
    assert_fails(untrusting, NatsError::Refused, &[server, "not trusted", "--nats-ca"]).await;
}
