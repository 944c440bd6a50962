//! The OpenAPI document, and the server against it.

use std::process::Command;

use serde_json::json;
use tidings_protocol::{backend::signatures, request::Scope};

use super::create;
use crate::support::{API_KEY, Deployment, Process, get, run, tidings, variable};

#[test]
fn the_server_and_the_command_give_the_document_with_every_request() {
    let document = get(Deployment::start().admin_address(), "/v1/openapi.json", &[]).json();
    assert_eq!(run(tidings().arg("openapi")).json(), document);
    for signature in signatures() {
        let operation = &document["paths"][format!("/v1/api/{}", signature.r#type)]["post"];
        assert_eq!(
            operation["summary"].is_string(),
            signature.scope != Scope::Connection,
            "{}",
            signature.r#type
        );
    }
    let text = document.to_string();
    for rest in text.split(r##""$ref":"#"##).skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_difference_between_the_server_and_the_document() {
    let server = Deployment::unlimited("--history-retention 1h");
    let group = create(
        &server,
        "group",
        json!({"actor": "alice", "external_id": "g", "members": ["bob"], "title": "G"}),
    );
    let channel = create(&server, "channel", json!({"actor": "alice", "title": "C", "data": [1]}));
    for chat in [&group, &channel] {
        (0..20).for_each(|_| {
            _ = server
                .api("message.send", chat.with(json!({"actor": "alice", "body": {"text": "hi"}})))
        });
        server.api(
            "message.react",
            chat.with(json!({"actor": "alice", "seq": 20, "reaction": "+1"})),
        );
    }
    let (folder, here) = (
        tempfile::tempdir().unwrap(),
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/backend"),
    );
    let mut command = Command::new(variable("TIDINGS_TEST_SCHEMATHESIS"));
    command.current_dir(folder.path()).env("PYTHONDONTWRITEBYTECODE", "1").env("NO_PROXY", "*");
    command.env("SCHEMATHESIS_HOOKS", format!("{here}/schemathesis_hooks.py"));
    command
        .env("KNOWN_CONVERSATIONS", json!([group.id, channel.id]).to_string())
        .env("API_KEY", API_KEY);
    command.args(["--config-file", &format!("{here}/schemathesis.toml"), "run"]);
    let mut process =
        Process::spawn(command.arg(format!("http://{}/v1/openapi.json", server.admin_address())));
    // It makes a few thousand calls, which can take longer than a test's usual timeout.
    let status = process.child.wait().unwrap();
    process.kill();
    println!("{}", process.stdout());
    assert!(status.success() && process.stdout().contains(" passed"), "{}", process.stderr());
}
