//! API keys, token secrets and public keys that change while the server runs.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use tempfile::TempDir;

use super::{
    BAD_TOKEN, alice,
    api_keys::{NEW_KEY, status},
    assert_admits, assert_closes, hello, issued,
    key_server::KeyServer,
    signer::Signer,
};
use crate::{
    operations::{are_unusable, reload},
    support::{API_KEY, Deployment, JWT_SECRET, Setup, eventually, get, run, sign, tidings},
};

const NEW_SECRET: &str = "the next token secret, with spaces and a comma";

/// Whether each node takes the key.
fn takers(server: &Deployment, key: &str) -> Vec<bool> {
    let authorization = format!("Bearer {key}");
    let takes = |node| {
        let address = server.node(node).admin_address();
        get(address, "/v1/admin/webhooks", &[("Authorization", &authorization)]).status == 200
    };
    (0..server.node_count()).map(takes).collect()
}

#[test]
fn a_mounted_secret_rotates_by_itself_and_no_request_fails() {
    let mount = TempDir::new().unwrap();
    let path = |name: &str| mount.path().join(name);
    // The kubelet writes a new folder, and swaps the link `..data`.
    let publish = |version: &str, api_keys: &[&str], secrets: &[&str]| {
        fs::create_dir(path(version)).unwrap();
        fs::write(path(version).join("api-key"), api_keys.join("\n")).unwrap();
        fs::write(path(version).join("jwt-secret"), secrets.join("\n")).unwrap();
        symlink(version, path("..data_tmp")).unwrap();
        fs::rename(path("..data_tmp"), path("..data")).unwrap();
    };
    publish("..1", &[API_KEY], &[JWT_SECRET]);
    let link = |name| {
        symlink(format!("..data/{name}"), path(name)).unwrap();
        path(name).display().to_string()
    };
    let setup = Setup::default().without_keys().unlimited();
    let setup = setup.env("TIDINGS_API_KEY_FILE", &link("api-key"));
    let server = setup.env("TIDINGS_JWT_SECRET_FILE", &link("jwt-secret")).start();
    let mut connected = server.login("bob");
    let [old, new] =
        [(API_KEY, JWT_SECRET), (NEW_KEY, NEW_SECRET)].map(|(key, it)| (key, sign(it, &alice())));
    // Whether each node takes the API key, and then the token.
    let verdicts = |(key, token): &(&str, String)| {
        let logins = (0..server.node_count()).map(|_| hello(&server, token).is_ok());
        Vec::from_iter(takers(&server, key).into_iter().chain(logins))
    };
    assert!(!verdicts(&new).contains(&true));

    publish("..2", &[API_KEY, NEW_KEY], &[JWT_SECRET, NEW_SECRET]);
    eventually("the new keys work", || {
        assert!(!verdicts(&old).contains(&false));
        !verdicts(&new).contains(&false)
    });
    publish("..3", &[NEW_KEY], &[NEW_SECRET]);
    eventually("the old keys are refused", || {
        assert!(!verdicts(&new).contains(&false));
        !verdicts(&old).contains(&true)
    });

    assert_eq!(connected.call("conversation.list", json!({}))["type"], "ok");
    assert_eq!(server.cli("health --json").json()["ready"], true);
    let signed = run(server.setup.command().args(["token", "carol"])).stdout;
    assert_admits(&server, signed.trim(), "carol");
    let reloads = server.metric(r#"tidings_key_reloads_total{keys="api_keys"}"#);
    assert_eq!(reloads, 2 * server.node_count() as u64);
}

#[test]
fn a_bad_file_keeps_the_old_keys_and_is_reported_once_without_them() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("keys");
    fs::write(&file, API_KEY).unwrap();
    let setup = Setup::default().without("TIDINGS_API_KEY");
    let mut server = setup.env("TIDINGS_API_KEY_FILE", file.to_str().unwrap()).start();
    let utf16 = Vec::from_iter(NEW_KEY.encode_utf16().flat_map(u16::to_le_bytes));
    for (contents, why) in [
        (Some(Vec::new()), "it holds no key"),
        (Some(format!("{NEW_KEY}\nhunter2").into()), "at least 32 bytes"),
        (Some(utf16), "not UTF-8"),
        (Some(Signer::ed25519().pem().into()), "it is PEM"),
        (None, "No such file"),
    ] {
        contents.map_or_else(|| fs::remove_file(&file), |all| fs::write(&file, all)).unwrap();
        reload(&mut server);
        reload(&mut server);
        assert_eq!([API_KEY, NEW_KEY].map(|key| status(&server, key)), [200, 401]);
        assert_eq!(server.output().matches(why).count(), server.node_count(), "{why}");
        assert!(are_unusable(&server, "api_keys"));
        let health = server.cli(&format!("health --api-key {API_KEY}")).stdout;
        let health = Vec::from_iter(health.split_whitespace()).join(" ");
        assert!(health.contains("cannot reload the API keys") && health.contains(why), "{health}");
    }

    let saved = format!("\u{feff}# Since January\r\n\r\n  {NEW_KEY} \t\r\n#{API_KEY}\r\n\r\n");
    fs::write(&file, saved).unwrap();
    reload(&mut server);
    let tried = [API_KEY, &format!("#{API_KEY}"), NEW_KEY];
    assert_eq!(tried.map(|key| status(&server, key)), [401, 401, 200]);
    assert!(!are_unusable(&server, "api_keys"));
    assert!(!server.cli("health").stdout.contains("cannot reload"));
    assert!(![API_KEY, NEW_KEY, "hunter2"].iter().any(|key| server.output().contains(key)));
}

#[test]
fn keys_follow_the_settings_file_unless_a_variable_overrides_them() {
    let folder = TempDir::new().unwrap();
    let (settings, pem) = (folder.path().join("tidings.toml"), folder.path().join("keys.pem"));
    let (old, new) = (Signer::ed25519(), Signer::p256());
    fs::write(&pem, old.pem()).unwrap();
    let write = |secrets: &[&str], rest: &str| {
        let keys = format!("jwt_secret = {secrets:?}\napi_key = {NEW_KEY:?}\n");
        fs::write(&settings, format!("{keys}jwt_public_key = {pem:?}\n{rest}")).unwrap();
    };
    write(&[JWT_SECRET], "");
    let setup = Setup::default().without("TIDINGS_JWT_SECRET").unlimited();
    let mut server = setup.env("TIDINGS_CONFIG", settings.to_str().unwrap()).start();
    let [old_tokens, new_tokens] = [(JWT_SECRET, &old), (NEW_SECRET, &new)]
        .map(|(secret, key)| [sign(secret, &alice()), key.sign(json!({}), alice())]);
    let admits = |server: &Deployment, tokens: &[String]| {
        tokens.iter().for_each(|token| assert_admits(server, token, "alice"));
    };

    write(&[JWT_SECRET, NEW_SECRET], "heartbeat = \"9s\"");
    fs::write(&pem, old.pem() + &new.pem()).unwrap();
    reload(&mut server);
    admits(&server, &[old_tokens.clone(), new_tokens.clone()].concat());
    assert!(server.output().contains("a change to heartbeat takes a restart"));
    assert_eq!([API_KEY, NEW_KEY].map(|key| status(&server, key)), [200, 401]);

    write(&[NEW_SECRET], "");
    fs::write(&pem, new.pem()).unwrap();
    reload(&mut server);
    old_tokens.iter().for_each(|token| assert_closes(&server, token, BAD_TOKEN, "not signed"));

    // Each of these is the start of a file that is still being written.
    for (text, keys, why) in [
        (String::new(), "settings_file", "it holds no settings"),
        (format!("jwt_secret = \"{JWT_SECRET}"), "settings_file", "line 1"),
        ("burst = 5".into(), "jwt_secrets", "--jwt-secret is gone from the settings file"),
    ] {
        fs::write(&settings, text).unwrap();
        reload(&mut server);
        assert!(are_unusable(&server, keys) && server.output().contains(why), "{why}");
        admits(&server, &new_tokens);
    }
    assert!(![JWT_SECRET, NEW_SECRET].iter().any(|secret| server.output().contains(secret)));
}

#[test]
fn the_data_folders_keys_follow_their_files_and_never_come_back_once_replaced() {
    let folder = TempDir::new().unwrap();
    let settings = folder.path().join("tidings.toml");
    fs::write(&settings, "burst = 5").unwrap();
    let setup = Setup::default().without_keys().env("TIDINGS_CONFIG", settings.to_str().unwrap());
    let mut server = setup.start_on(1, None);
    let secret_file = server.data().join("jwt-secret");
    let generated = fs::read_to_string(&secret_file).unwrap();
    fs::write(&secret_file, format!("{generated}{NEW_SECRET}\n")).unwrap();
    fs::write(server.data().join("api-key"), API_KEY).unwrap();
    reload(&mut server);
    assert_eq!(status(&server, API_KEY), 200);
    for secret in [generated.trim(), NEW_SECRET] {
        assert_admits(&server, &sign(secret, &alice()), "alice");
    }

    for text in [&format!("api_key = {NEW_KEY:?}"), "burst = 5"] {
        fs::write(&settings, text).unwrap();
        reload(&mut server);
        assert_eq!([API_KEY, NEW_KEY].map(|key| status(&server, key)), [401, 200]);
    }
    server.kill_and_restart();
    assert!(!server.output().contains("is not what it was"));
}

#[test]
fn the_authorities_of_outgoing_calls_follow_their_file() {
    let (folder, key) = (TempDir::new().unwrap(), Signer::ed25519());
    let (ca, key_server) = (folder.path().join("ca.pem"), KeyServer::publishing(&[]));
    fs::write(&ca, key_server.new_certificate()).unwrap();
    let renewed = key_server.new_certificate();
    key_server.publish(&[key.jwk("one")]);
    let mut server = Deployment::unlimited(&format!(
        "--jwks-url {} --jwks-cooldown 10ms --jwt-issuer provider --jwt-audience app --backend-ca {}",
        key_server.url(),
        ca.display()
    ));
    let token = key.sign(json!({"kid": "one"}), issued());
    assert_closes(&server, &token, super::TRY_LATER, "cannot fetch");
    fs::write(&ca, renewed).unwrap();
    reload(&mut server);
    // The failed fetch may be too recent for another.
    let admits = || (0..server.node_count()).all(|_| hello(&server, &token).is_ok());
    eventually("every node has fetched the keys", admits);
}

#[test]
fn a_mistake_in_the_flags_is_named_without_the_key() {
    for (flags, why) in [
        (["--api-key", API_KEY, "--api-key-file", "keys"].as_slice(), "give only one of"),
        (&["--api-key-file", API_KEY], "give a file's name, not its content"),
        (&["--jwt-secret-file", "/dev/zero"], "it is over 4 MiB"),
        (&["--jwt-secret", JWT_SECRET].repeat(9), "at most 8 secrets"),
    ] {
        let refusal = run(tidings().args(["config", "check"]).args(flags));
        refusal.assert_failed(2, why);
        assert!(!refusal.stderr.contains(API_KEY) && !refusal.stderr.contains(JWT_SECRET));
    }
}
