//! The keys of the server's own calls change while it runs: to the app, to APNs and to S3.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rcgen::KeyPair;
use serde_json::json;
use standardwebhooks::Webhook;
use tempfile::NamedTempFile;

use super::{are_unusable, reload};
use crate::support::{
    Call, Deployment, PushService, Receiver, Setup, TIMEOUT, WEBHOOK_SECRET, eventually,
    registration,
};

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

#[test]
fn webhooks_and_the_hook_are_signed_with_the_secrets_that_the_file_has_now() {
    const OLD: &str = "whsec_dGhlIG9sZCB3ZWJob29rIHNlY3JldCBvZiB0aGUgdGVzdHM=";
    let (receiver, file) = (Receiver::start(), NamedTempFile::new().unwrap());
    receiver.answer(|_| Some((200, json!({"action": "allow"}).to_string())));
    fs::write(&file, WEBHOOK_SECRET).unwrap();
    let setup = receiver.for_webhooks("--webhook-events message").without("TIDINGS_WEBHOOK_SECRET");
    let setup = setup.env("TIDINGS_BEFORE_SEND_URL", &receiver.url);
    let mut server = setup.env("TIDINGS_WEBHOOK_SECRET_FILE", path(&file)).start();
    let mut alice = server.login("alice");
    let both = format!("\u{feff}{OLD} \r\n\r\n{WEBHOOK_SECRET}\r\n");
    // The receiver itself checks that every call is signed with `WEBHOOK_SECRET`.
    for (sent, (text, is_signed_with_old, is_unusable)) in
        (1..).zip([(&*both, true, false), (&OLD[..20], true, true), (WEBHOOK_SECRET, false, false)])
    {
        fs::write(&file, text).unwrap();
        reload(&mut server);
        assert_eq!(are_unusable(&server, "webhook_secrets"), is_unusable);
        assert_eq!(alice.call("message.send", json!({"to": "bob", "body": sent}))["type"], "ok");
        receiver.wait("message", sent);
        let calls = receiver.calls().into_iter().filter(|call| call.json["data"]["body"] == sent);
        let verifies = |Call { text, headers, .. }| {
            Webhook::new(OLD).unwrap().verify(text.as_bytes(), &headers).is_ok()
        };
        assert_eq!(Vec::from_iter(calls.map(verifies)), [is_signed_with_old; 2]);
    }
    assert!(!server.output().contains(&OLD[6..20]));
}

#[test]
fn an_apns_key_and_its_id_change_together_and_an_unchanged_key_keeps_its_token() {
    let (service, settings) = (PushService::start(), NamedTempFile::new().unwrap());
    let [old, new] = [(); 2].map(|()| {
        (
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
            NamedTempFile::new().unwrap(),
        )
    });
    let app = |name: &str, id: &str, (key, file): &(KeyPair, NamedTempFile)| {
        fs::write(file, key.serialize_pem()).unwrap();
        format!("com.example.{name}:TEAM567890:{id}:{}", path(file))
    };
    let configure =
        |apps: &[String]| fs::write(&settings, format!("apns_apps = {apps:?}")).unwrap();
    configure(&[app("chat", "OLDKEY7890", &old)]);
    let setup = service.setup("").without("TIDINGS_APNS_APPS");
    let mut server = setup.env("TIDINGS_CONFIG", path(&settings)).start();
    let mut device = registration("bob");
    device["actor"] = "bob".into();
    server.api("push.register", device);
    let token_of_push = |server: &Deployment, unread: u32| {
        server.api("message.send", json!({"actor": "alice", "to": "bob", "body": "hi"}));
        let push = service.wait(&format!("bob: hi ({unread})"));
        push.headers["authorization"].to_str().unwrap().replace("bearer ", "")
    };
    let first = token_of_push(&server, 1);

    configure(&[app("chat", "OLDKEY7890", &old), app("other", "NEWKEY7890", &new)]);
    reload(&mut server);
    assert_eq!(token_of_push(&server, 2), first);

    configure(&[app("chat", "NEWKEY7890", &new)]);
    reload(&mut server);
    let token = token_of_push(&server, 3);
    assert_eq!(jsonwebtoken::decode_header(&token).unwrap().kid.unwrap(), "NEWKEY7890");
    let (signed, signature) = token.rsplit_once('.').unwrap();
    UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, new.0.public_key_raw())
        .verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap())
        .unwrap();
}

#[test]
fn the_s3_key_follows_the_settings_file() {
    let (s3, settings) = (TcpListener::bind("127.0.0.1:0").unwrap(), NamedTempFile::new().unwrap());
    s3.set_nonblocking(true).unwrap();
    let configure = |id: &str| {
        let text = format!("s3_access_key_id = {id:?}\ns3_secret_access_key = \"secret\"");
        fs::write(&settings, text).unwrap();
    };
    // The server keeps checking a bucket that refuses it.
    let wait_for_request = |id: &str| {
        eventually(&format!("a request is signed with {id}"), || {
            let Ok((mut stream, _)) = s3.accept() else { return false };
            stream.set_read_timeout(Some(TIMEOUT)).unwrap();
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            drop(stream.write_all(b"HTTP/1.1 403 No\r\nConnection: close\r\n\r\n"));
            head.contains(&format!("Credential={id}/"))
        });
    };
    configure("old-key");
    let flags = format!("--s3-url s3://files --s3-endpoint http://{}", s3.local_addr().unwrap());
    let mut server = Setup::default().flags(&flags).env("TIDINGS_CONFIG", path(&settings)).start();
    wait_for_request("old-key");
    configure("new-key");
    reload(&mut server);
    wait_for_request("new-key");
}
