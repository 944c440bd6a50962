//! The keys in the data folder.

use std::fs;

use serde_json::json;
use tempfile::NamedTempFile;

use super::{
    BAD_TOKEN,
    api_keys::{NEW_KEY, status},
    assert_admits, assert_closes,
    signer::{Signer, pem},
};
use crate::support::{API_KEY, Deployment, Setup, run, tidings};

#[test]
fn beside_public_keys_only_the_demo_uses_the_folders_secret_and_api_keys_are_one_a_line() {
    let (key, file) = (Signer::rsa(), NamedTempFile::new().unwrap());
    fs::write(&file, pem("RSA PUBLIC KEY", key.bare_key())).unwrap();
    let public = Setup::default().without_keys();
    let public = public.env("TIDINGS_JWT_PUBLIC_KEY", file.path().to_str().unwrap());
    let mut server = public.clone().start();
    let data = server.data();
    let chat = |server: &Deployment, flags: &[&str]| {
        let arguments = ["chat", "alice", "--to", "bob", "--url", &server.url(), "--data"];
        run(tidings().args(arguments).arg(&data).args(flags))
    };
    assert_admits(&server, &key.sign(json!({}), super::alice()), "alice");
    assert!(!data.join("jwt-secret").exists());
    chat(&server, &[]).assert_failed(2, "public keys");

    fs::write(data.join("api-key"), format!("\u{feff}{NEW_KEY} \r\n\r\n{API_KEY}\r\n")).unwrap();
    server.setup = public.clone().flags("--demo");
    server.kill_and_restart();
    assert_eq!([NEW_KEY, API_KEY].map(|key| status(&server, key)), [200, 200]);
    assert_eq!(server.cli("health --json --data data").json()["ready"], true);
    let signed = run(tidings().args(["token", "alice", "--data"]).arg(&data)).stdout;
    assert_admits(&server, signed.trim(), "alice");

    fs::write(data.join("api-key"), NEW_KEY).unwrap();
    server.setup = public.clone();
    server.kill_and_restart();
    assert_eq!([NEW_KEY, API_KEY].map(|key| status(&server, key)), [200, 401]);
    assert_closes(&server, signed.trim(), BAD_TOKEN, "no secret");
    assert!(server.output().contains("jwt-secret is not used beside public keys"));

    let secret = fs::read_to_string(data.join("jwt-secret")).unwrap();
    server.setup = public
        .env("TIDINGS_JWT_SECRET", secret.trim())
        .flags("--jwt-issuer one,two --jwt-allow-no-audience");
    server.kill_and_restart();
    chat(&server, &[]).assert_failed(4, "--jwt-issuer");
    assert_eq!(chat(&server, &["--jwt-issuer", "two"]).code, Some(0));
}
