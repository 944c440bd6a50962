//! Issuer, audience and user claim, with the settings that the manual shows.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::{
    BAD_TOKEN, alice, assert_admits, assert_closes,
    key_server::KeyServer,
    signer::{Signer, with},
};
use crate::support::{JWT_SECRET, Setup, post, run, sign};

const USER: &str = "https://app.example/uid";

#[test]
fn the_claims_of_the_manual_bind_every_token_and_the_commands_write_them() {
    let key = Signer::ed25519();
    let jwks = KeyServer::publishing(&[key.jwk("k")]);
    let manual = include_str!("../../../docs/logins.md");
    let settings = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let (url, settings) = settings.split_once('\n').unwrap();
    assert!(url.starts_with("jwks_url = "), "{url}");
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("tidings.toml");
    fs::write(&file, format!("jwks_url = {:?}\n{settings}", jwks.url())).unwrap();
    let configured = Setup::default().env("TIDINGS_CONFIG", file.to_str().unwrap());
    let server = configured.clone().flags("--demo").start();

    let good =
        with(alice(), json!({"iss": "https://login.example/", "aud": "shop-web", USER: "u1"}));
    let both_kinds = |changes| {
        let claims = with(good.clone(), changes);
        [key.sign(json!({"kid": "k"}), &claims), sign(JWT_SECRET, &claims)]
    };
    for (changes, user) in [
        (json!({}), "u1"),
        (json!({"sub": null, "aud": ["other", "shop-mobile"]}), "u1"),
        (json!({"sub": 5, USER: 42}), "42"),
        (json!({USER: 9_007_199_254_740_993_u64}), "9007199254740993"),
        (json!({USER: -7}), "-7"),
        (json!({USER: "名前 \"x\""}), "名前 \"x\""),
    ] {
        both_kinds(changes).iter().for_each(|token| assert_admits(&server, token, user));
    }
    let above_64_bits = u128::MAX.to_string();
    let claims = good.to_string().replace("\"u1\"", &above_64_bits);
    assert_admits(&server, &key.sign(json!({}), claims), &above_64_bits);
    for (changes, cause) in [
        (json!({"iss": null}), "`iss`"),
        (json!({"iss": "https://login.example"}), "`iss`"),
        (json!({"aud": null}), "`aud`"),
        (json!({"aud": []}), "`aud`"),
        (json!({"aud": ["shop", "SHOP-WEB"]}), "`aud`"),
        (json!({"aud": 5}), "`aud`"),
        (json!({USER: null}), USER),
        (json!({USER: ""}), USER),
        (json!({USER: 1.5}), USER),
        (json!({USER: true}), USER),
        (json!({USER: ["u1"]}), USER),
        (json!({"iat": "today"}), "numbers"),
        (json!({"nbf": 4_000_000_000_u64}), "`nbf`"),
    ] {
        for token in both_kinds(changes) {
            assert_closes(&server, &token, BAD_TOKEN, cause);
        }
    }

    let demo = post(server.address(), "/demo/token", &[], r#"{"user":"dora"}"#).json();
    assert_admits(&server, demo["token"].as_str().unwrap(), "dora");
    let token = |setup: &Setup| run(setup.command().current_dir(&folder).args(["token", "tom"]));
    assert_admits(&server, token(&configured).stdout.trim(), "tom");
    assert_closes(&server, token(&Setup::default()).stdout.trim(), BAD_TOKEN, "`iss`");
    token(&configured.without("TIDINGS_JWT_SECRET")).assert_failed(2, "public keys");
}
