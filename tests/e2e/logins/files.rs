//! Public keys from PEM files.

use std::fs;

use aws_lc_rs::{encoding::AsDer, signature::RsaPublicKeyComponents};
use serde_json::json;
use tempfile::TempDir;

use super::{
    BAD_TOKEN, EXPIRED, alice, assert_admits, assert_closes,
    key_server::{KeyServer, URL_SECRET},
    signer::{Signer, encode, pem, weak_modulus, with},
};
use crate::support::{Setup, keys, run, sign, token};

#[test]
fn every_key_of_the_files_admits_its_tokens_and_a_token_cannot_choose_how_it_is_checked() {
    let [rsa, old, new, edwards] =
        [Signer::rsa, Signer::p256, Signer::p256, Signer::ed25519].map(|make| make());
    let (certified, certificate) = Signer::certified();
    let as_saved_on_windows =
        format!("\u{feff}{}", (old.pem() + &new.pem()).replace('\n', " \r\n\r\n"));
    let folder = TempDir::new().unwrap();
    let texts = [rsa.pem(), as_saved_on_windows, edwards.pem(), certificate];
    let paths = (texts.iter().zip(1..)).map(|(text, number)| {
        let path = folder.path().join(format!("{number}.pem"));
        fs::write(&path, text).unwrap();
        path.display().to_string()
    });
    let setup = Setup::default().without("TIDINGS_JWT_SECRET");
    let server = setup.env("TIDINGS_JWT_PUBLIC_KEY", &paths.collect::<Vec<_>>().join(", ")).start();

    for key in [&rsa, &old, &new, &edwards, &certified] {
        assert_admits(&server, &key.token("files have no ids"), "alice");
        assert_admits(&server, &key.sign(json!({}), alice()), "alice");
    }
    let mut socket = server.login_with("", json!({"token": old.token("")}));
    socket.ok("token.refresh", json!({"token": rsa.token("")}));
    socket.say("bob", "signed");
    assert_eq!(keys(&socket.exactly(1)), ["signed"]);

    let stranger = Signer::p256();
    let elsewhere = KeyServer::publishing(&[stranger.jwk("mine")]);
    let own_key = json!({"kid": "mine", "jwk": stranger.jwk("mine"), "jku": elsewhere.url(), "x5u": elsewhere.url()});
    let genuine = rsa.token("");
    let [header, claims, signature] = genuine.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let as_bob = encode(with(alice(), json!({"sub": "bob"})).to_string());
    for (token, cause) in [
        (stranger.token(""), "any public key"),
        (stranger.sign(own_key, alice()), "any public key"),
        (format!("{header}.{as_bob}.{signature}"), "any public key"),
        (format!("{header}.{claims}."), "any public key"),
        (old.sign(json!({"alg": "EdDSA"}), alice()), "any public key"),
        (format!("{}.{claims}.", encode(r#"{"alg":"none"}"#)), "RS256, ES256 or EdDSA"),
        (rsa.sign(json!({"alg": "PS256"}), alice()), "RS256, ES256 or EdDSA"),
        (rsa.sign(json!({"crit": ["fancy"], "fancy": 1}), alice()), "`crit`"),
        (rsa.sign(json!({"alg": "HS256", "crit": ["exp"]}), alice()), "`crit`"),
        (rsa.sign(json!({}), "[]"), "JSON object"),
        (rsa.sign(json!({}), json!({"sub": "alice"})), "`exp`"),
        (sign(&rsa.pem(), &alice()), "no secret"),
        (token("alice"), "no secret"),
    ] {
        assert_closes(&server, &token, BAD_TOKEN, cause);
    }
    assert_eq!(elsewhere.fetches(), 0);
    let expired = edwards.sign(json!({}), with(alice(), json!({"exp": 1})));
    assert_closes(&server, &expired, EXPIRED, "expired");
}

#[test]
fn a_file_or_setting_that_cannot_work_stops_the_start_and_says_why() {
    let folder = TempDir::new().unwrap();
    let serve = || {
        let mut serve =
            Setup::default().flags("--listen 127.0.0.1:0 --admin-listen 127.0.0.1:0").serve();
        serve.current_dir(folder.path());
        serve
    };
    let weak = RsaPublicKeyComponents { n: weak_modulus(), e: vec![1, 0, 1] }.as_der().unwrap();
    let p384 = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let good = Signer::ed25519().pem();
    for (text, cause) in [
        (String::new(), "BEGIN PUBLIC KEY"),
        (good.clone() + &good[..50], "cut short"),
        (good.replacen('\n', "\n!", 1), "damaged"),
        (good.clone() + &pem("PUBLIC KEY", weak.as_ref()), "2048 to 8192 bits, not 1024"),
        (p384.public_key_pem(), "RSA, P-256 or Ed25519"),
        (p384.serialize_pem(), "private key"),
        (good.repeat(9), "at most 8"),
    ] {
        fs::write(folder.path().join("key.pem"), text).unwrap();
        run(serve().arg("--jwt-public-key=key.pem")).assert_failed(2, cause);
    }
    for (flag, cause) in [
        ("--jwt-public-key=absent.pem", "absent.pem"),
        ("--jwt-audience=", "empty"),
        ("--jwt-issuer=one,", "empty"),
        ("--jwt-user-claim=aud", "cannot name a user"),
        ("--jwks-cooldown=0s", "--jwks-cooldown"),
        (&format!("--jwks-url=127.0.0.1/{URL_SECRET}"), "https://"),
    ] {
        let refusal = run(serve().arg(flag));
        refusal.assert_failed(2, cause);
        assert!(!refusal.stderr.contains(URL_SECRET), "{refusal:?}");
    }
    fs::write(folder.path().join("tidings.toml"), format!("jwks_url = {URL_SECRET:?}")).unwrap();
    let help =
        run(serve().env("TIDINGS_JWKS_URL", URL_SECRET).args(["--config=tidings.toml", "--help"]));
    assert!(help.stdout.contains("--jwks-url") && !help.stdout.contains(URL_SECRET), "{help:?}");
}
