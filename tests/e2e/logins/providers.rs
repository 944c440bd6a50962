//! A provider signs for other apps too, and only this app's tokens may log in.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    BAD_TOKEN, alice, assert_admits, assert_closes,
    key_server::{KeyServer, URL_SECRET},
    signer::{Signer, with},
};
use crate::support::{Finished, JWT_SECRET, Setup, WEBHOOK_SECRET, run, sign};

/// It fetches nothing, so the flags may name any host.
fn check(flags: &str) -> Finished {
    let mut command = Setup::default().env("TIDINGS_WEBHOOK_SECRET", WEBHOOK_SECRET).command();
    run(command.args(["config", "check"]).args(flags.split_whitespace()))
}

fn in_a_file(key: &Signer) -> (String, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, key.pem()).unwrap();
    (format!("--jwt-public-key {}", file.path().display()), file)
}

#[test]
fn a_providers_keys_need_an_issuer_and_an_audience() {
    let key_server = KeyServer::down();
    let (jwks, (pem, _file)) =
        (format!("--jwks-url {}", key_server.url()), in_a_file(&Signer::ed25519()));
    for (keys, claims, missing) in [
        (&jwks, "", "--jwks-url needs --jwt-issuer and --jwt-audience"),
        (&jwks, "--jwt-audience a", "needs --jwt-issuer,"),
        (&jwks, "--jwt-allow-no-audience", "needs --jwt-issuer,"),
        (&jwks, "--jwt-issuer i", "--jwt-allow-no-audience"),
        (&pem, "--jwt-issuer i", "--jwt-public-key needs --jwt-audience"),
    ] {
        check(&format!("{keys} {claims}")).assert_failed(2, missing);
    }
    for claims in ["--jwt-audience a", "--jwt-allow-no-audience"] {
        assert_eq!(check(&format!("{jwks} --jwt-issuer i {claims}")).code, Some(0));
    }
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::default().flags("--listen 127.0.0.1:0 --admin-listen 127.0.0.1:0");
    run(setup.flags(&jwks).serve().current_dir(&folder)).assert_failed(2, "--jwt-issuer");
}

#[test]
fn a_public_key_admits_no_token_that_names_an_unlisted_issuer_or_audience() {
    let key = Signer::ed25519();
    let (pem, _file) = in_a_file(&key);
    let token = |claims: Value| key.sign(json!({}), with(alice(), claims));
    let mut server = Setup::default().flags(&pem).start();
    assert_admits(&server, &token(json!({})), "alice");
    assert_closes(&server, &token(json!({"iss": "provider"})), BAD_TOKEN, "--jwt-issuer");
    assert_closes(&server, &token(json!({"aud": "other app"})), BAD_TOKEN, "--jwt-audience");
    // Only this app has the secret.
    let own = sign(JWT_SECRET, &with(alice(), json!({"iss": "us", "aud": "chat"})));
    assert_admits(&server, &own, "alice");

    server.stop();
    server.setup = server.setup.clone().flags("--jwt-issuer provider --jwt-allow-no-audience");
    server.start_again();
    assert_admits(&server, &token(json!({"iss": "provider"})), "alice");
    let of_another_app = token(json!({"iss": "provider", "aud": "other app"}));
    assert_closes(&server, &of_another_app, BAD_TOKEN, "`aud`");
    assert_closes(&server, &token(json!({})), BAD_TOKEN, "`iss`");

    for (claim, cause) in
        [(r#""sub":"\ud83d","exp":4e9"#, "`sub`"), (r#""sub":1,"exp":1e999"#, "`exp`")]
    {
        let token = key.sign(json!({}), format!(r#"{{"iss":"provider",{claim}}}"#));
        assert_closes(&server, &token, BAD_TOKEN, cause);
    }
}

#[test]
fn plain_http_beyond_loopback_needs_its_host_to_be_allowed() {
    let check = |flag: &str, origin: &str, more: &str| {
        check(&format!("--jwt-issuer i --jwt-audience a {flag} {origin}/{URL_SECRET} {more}"))
    };
    for flag in ["--jwks-url", "--webhook-url", "--before-send-url"] {
        let refusal = check(flag, "http://app.example", "--allow-plain-http other.example");
        refusal.assert_failed(2, &format!("{flag} is plain http://"));
        assert!(!refusal.stderr.contains(URL_SECRET), "{refusal:?}");
        let allowed = check(flag, "http://app.example:8080", "--allow-plain-http a,App.Example");
        assert_eq!(allowed.code, Some(0), "{allowed:?}");
    }
    for (origin, code) in [
        ("https://app.example", 0),
        ("http://LOCALHOST:8080", 0),
        ("http://127.0.0.2", 0),
        ("http://[::1]", 0),
        ("http://localhost@app.example", 2),
        ("http://127.0.0.1.app.example", 2),
    ] {
        assert_eq!(check("--jwks-url", origin, "").code, Some(code), "{origin}");
    }
    for no_host in ["http://app.example", "app.example:80"] {
        check("--jwks-url", "https://app.example", &format!("--allow-plain-http {no_host}"))
            .assert_failed(2, "only a host");
    }
}
