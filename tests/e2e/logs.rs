//! What must never reach a log.

use serde_json::json;

use crate::support::{API_KEY, Deployment, JWT_SECRET, get, post, sign, token};

#[test]
fn the_most_verbose_log_has_no_secret_no_body_and_no_raw_name() {
    const BODY: &str = "for-your-eyes-only";
    const WRONG_KEY: &str = "a-key-with-a-typo-is-nearly-the-real-one";
    let mut server = Deployment::with("--log-level trace --demo");
    let name = "\u{1b}[2J\nERROR forged line";
    let tokens = [token(name), sign(WRONG_KEY, &json!({"sub": name, "exp": 1}))];

    let mut socket = server.login_with(name, json!({"token": tokens[0], "device": name}));
    socket.say("bob", name);
    socket.ok("message.send", json!({"to": "bob", "body": BODY}));
    socket.call("message.send", json!({"to": "bob", "key": name, "body": BODY}));
    socket.call("message.send", json!({"to": "bob", "body": BODY.repeat(2000)}));
    socket.call("token.refresh", json!({"token": tokens[1]}));
    socket.history("bob");
    socket.write(format!(r#"{{"type":"message.send","body":"{BODY}"#));
    socket.next_answer();
    socket.close();
    server.login("bob").exactly(2);
    server.socket().call("hello", json!({"token": tokens[1]}));
    assert_eq!(server.admin("quota.set", json!({"user": name, "burst": 5})).status, 200);
    let wrong = format!("Bearer {WRONG_KEY}");
    get(server.admin_address(), "/v1/admin/health", &[("Authorization", &wrong)]);
    let demo = post(server.address(), "/demo/token", &[], r#"{"user":"carol"}"#).json();
    server.stop();

    let log = server.output();
    assert!(log.contains("INFO"), "nothing was logged: {log}");
    let signatures = [&tokens[0], &tokens[1], demo["token"].as_str().unwrap()]
        .map(|token| token.rsplit('.').next().unwrap());
    for secret in [BODY, JWT_SECRET, API_KEY, WRONG_KEY, "\u{1b}[2J", "\nERROR forged"]
        .iter()
        .chain(&signatures)
    {
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        assert!(!log.contains(secret) && !log.contains(&hex), "the log has {secret:?}");
    }
}
