//! Logins, TLS, and the servers and schemas that are refused.

use std::{fs, path::Path};

use super::Postgres;
use crate::{
    cluster::harness::*,
    docs::blocks,
    support::{Setup, eventually, keys, now_ms, run},
};

#[track_caller]
fn assert_refused(setup: &Setup, code: i32, words: &str) {
    for command in ["serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0", "migrate"] {
        let refusal = run(setup.command().args(command.split(' ')));
        refusal.assert_failed(code, words);
        assert!(!refusal.stderr.contains("hunter2"), "{refusal:?}");
    }
}

fn says_hello(cluster: &Cluster, key: &str) {
    cluster[0].login("alice").say(key, key);
    assert_eq!(keys(&cluster[0].login(key).exactly(1)), [key]);
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn the_pages_statements_and_settings_work() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    // The test server has a user of the page's name already.
    for statement in blocks("docs/postgres.md", "sql")[0].replace("tidings", "new_user").lines() {
        postgres.sql("primary", statement);
    }
    let (mut cluster, file) = (postgres.cluster("primary"), postgres.folder.path().join("t.toml"));
    fs::write(&file, &blocks("docs/postgres.md", "toml")[0]).unwrap();
    let checked = run(unlimited().command().args(["config", "check", "--config"]).arg(file));
    assert_eq!(checked.code, Some(0), "{checked:?}");
    let url = format!("postgres://new_user@{}/chat", postgres.ports[0].address);
    cluster.setup = cluster.setup.env("TIDINGS_POSTGRES", &url);
    says_hello(&cluster.with(&[ALL_ROLES]), "hello");
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn a_server_or_a_schema_that_is_not_safe_to_use_is_refused_with_the_remedy() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let cluster = postgres.cluster("primary");
    let (url, with) =
        (postgres.url("primary"), |name, value: &str| cluster.setup.clone().env(name, value));
    let at = |url: String| with("TIDINGS_POSTGRES", &url);
    assert_refused(&at(postgres.url("replica")), 3, "Start PostgreSQL there");
    postgres.run("replica");
    assert_refused(&at(postgres.url("replica")), 3, "at the primary");
    assert_refused(&at(format!("{url}_x")), 2, "Create it");
    assert_refused(&at(format!("{url}?sslmode=require")), 2, "does not offer TLS");
    assert_refused(&at(url.replace('@', ":a@hunter2@")), 2, "percent-encode");
    assert_refused(
        &at(url.replace("/tidings", "/postgres").replace("//postgres", "//tidings")),
        4,
        "CREATE SCHEMA",
    );
    assert_refused(&with("TIDINGS_SCYLLA", "127.0.0.1:1"), 2, "not both");

    postgres.sql("primary", "CREATE TABLE messages AS SELECT 'of the app' AS text");
    assert_refused(&with("TIDINGS_KEYSPACE", "public"), 1, "choose another --keyspace");
    let tables = "SELECT string_agg(tablename, ',') FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(postgres.sql("primary", tables), "messages");

    let cluster = cluster.with(&[ALL_ROLES]);
    postgres.set("fsync", "off");
    postgres.set("autovacuum", "off");
    assert_refused(&cluster.setup, 2, "fsync = on");
    eventually("health shows both", || {
        let shown = cluster.cli(0, "health");
        shown.code == Some(1)
            && ["fsync = off", "autovacuum is off"].iter().all(|words| shown.stdout.contains(words))
    });
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn tls_is_verified_and_a_password_or_a_certificate_that_can_change_signs_in() {
    let (_machine, postgres) = (with_others(), Postgres::start("--secure"));
    let tls = postgres.exports.rsplit_once("_TLS=").unwrap().1;
    let (mut cluster, url) = (postgres.cluster("primary"), postgres.url("primary"));
    let (plain, password) = (cluster.setup.clone(), fs::read_to_string(format!("{tls}/password")));
    let password = password.unwrap().trim().to_owned();
    let trusting = plain.clone().env("TIDINGS_POSTGRES_CA", &format!("{tls}/ca.pem"));
    assert_refused(&plain, 4, "If it needs TLS");
    let unknown_authority = format!("{url}?sslmode=require");
    assert_refused(&plain.clone().env("TIDINGS_POSTGRES", &unknown_authority), 2, "--postgres-ca");
    let other_name = url.replace("127.0.0.1", "db.example") + "?hostaddr=127.0.0.1";
    assert_refused(&trusting.clone().env("TIDINGS_POSTGRES", &other_name), 2, "not trusted");
    assert_refused(&trusting, 4, "--postgres-password");
    assert_refused(
        &trusting.clone().env("TIDINGS_POSTGRES_PASSWORD", "hunter2"),
        4,
        "--postgres-password",
    );

    let settings = format!("sslmode=verify-full&channel_binding=require&sslrootcert={tls}/ca.pem");
    let hosted = format!("{}?{settings}", url.replace('@', &format!(":{password}@")));
    cluster.setup = plain.env("TIDINGS_POSTGRES", &hosted);
    let mut cluster = cluster.with(&[ALL_ROLES]);
    says_hello(&cluster, "by-password");
    let shown = cluster.cli(0, "health").stdout + &run(&mut cluster.command("config")).stdout;
    assert!(shown.contains("PostgreSQL") && !(shown + &cluster[0].output()).contains(&password));
    cluster.stop(0);

    let own = |name: &str| postgres.folder.path().join(name).to_str().unwrap().to_owned();
    let install = |name: &str| {
        for kind in ["pem", "key"] {
            fs::copy(Path::new(tls).join(format!("{name}.{kind}")), own(&format!("own.{kind}")))
                .unwrap();
        }
    };
    install("client");
    cluster.setup = trusting
        .env("TIDINGS_POSTGRES", &url.replace("//tidings", "//certified"))
        .env("TIDINGS_POSTGRES_CERT", &own("own.pem"))
        .env("TIDINGS_POSTGRES_KEY", &own("own.key"));
    cluster.start_again(0, ALL_ROLES);
    cluster.wait_for_convergence();
    says_hello(&cluster, "by-certificate");
    let expiry = r#"tidings_certificate_expiry_timestamp_seconds{setting="postgres_cert"}"#;
    assert!(cluster[0].metric(expiry) > now_ms() / 1000);
    // The server refuses its own certificate from a client, which shows that the files are read again.
    install("server");
    postgres.sql(
        "primary",
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'certified'",
    );
    until_unready(&cluster[0], "postgres: ");
    install("client");
    cluster.wait_for_convergence();
    says_hello(&cluster, "by-new-certificate");
}
