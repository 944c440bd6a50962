//! The examples in the docs are run, so they cannot drift from the product.

use std::{collections::HashMap, fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{
    API_KEY, Deployment, Names, PushService, Receiver, Setup, Socket, eventually, matches,
    registration, request, run, token,
};

fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let (text, fence) = (read(page), format!("```{language}\n"));
    let found: Vec<_> = text
        .split(&fence)
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect();
    assert!(!found.is_empty(), "{page} has no {language} block");
    found
}

struct Speaker {
    socket: Socket,
    /// Frames, and the events in them, that no line has matched yet.
    received: Vec<Value>,
}

impl Speaker {
    fn expect(&mut self, pattern: &Value, names: &mut Names) {
        let deadline = std::time::Instant::now() + crate::support::TIMEOUT;
        loop {
            if let Some(at) =
                self.received.iter().position(|frame| matches(pattern, frame, &mut names.clone()))
            {
                matches(pattern, &self.received.remove(at), names);
                return;
            }
            assert!(
                std::time::Instant::now() < deadline,
                "no {pattern} among {}",
                json!(self.received)
            );
            if let Some(text) = self.socket.read_text() {
                let frame: Value = serde_json::from_str(&text).unwrap();
                self.received.extend(frame["events"].as_array().cloned().unwrap_or_default());
                self.received.push(frame);
            }
        }
    }
}

fn filled(text: &str, names: &Names) -> String {
    let fill = |text: String, (name, value): (&String, &Value)| {
        text.replace(&format!("\"{name}\""), &value.to_string())
    };
    names.iter().fold(text.to_owned(), fill)
}

/// The index follows a moment behind. Only the system can ask this often without a quota.
fn wait_for_a_hit(deployment: &Deployment, frame: &str, names: &Names) {
    let frame: Value = serde_json::from_str(frame).unwrap();
    let request = json!({"query": frame["query"], "conversation": names["<chat>"]});
    eventually("the index has the example's message", || {
        deployment.api("message.search", request.clone())["messages"] != json!([])
    });
    crate::search::until_ready(deployment.node(0));
}

/// `api` is the backend's calls, `hook` its endpoint, and `http` an upload.
/// A user who does not begin with `hello` is
/// logged in when first mentioned.
fn replay(deployment: &Deployment, receiver: Option<&Receiver>, example: &str) {
    let mut response = None;
    let (mut speakers, mut names) = (HashMap::<&str, Speaker>::new(), Names::new());
    let example = example.replace("\n ", " ");
    for line in example.lines().filter(|line| !line.is_empty()) {
        let (user, text) = line.split_once(['→', '←']).unwrap();
        let user = user.trim();
        if user == "api" || user == "http" {
            let (word, json) = text.trim().split_once(' ').unwrap();
            if line.contains('→') && user == "http" {
                let (url, body) = json.split_once(' ').unwrap();
                let url = names[url].as_str().unwrap();
                response = Some(request(deployment.address(), word, url, &[], body.as_bytes()));
            } else if line.contains('→') {
                response = Some(deployment.call(word, filled(json, &names)));
            } else {
                let (response, pattern) =
                    (response.take().unwrap(), serde_json::from_str(json).unwrap());
                assert!(
                    response.status.to_string() == word
                        && matches(&pattern, &response.json(), &mut names),
                    "{line}: {response:?}"
                );
            }
            continue;
        }
        if user == "hook" {
            let (pattern, calls) =
                (serde_json::from_str(text).unwrap(), || receiver.unwrap().calls().into_iter());
            let find = |names: &Names| {
                calls().find(|call| matches(&pattern, &call.json, &mut names.clone()))
            };
            eventually(line, || find(&names).is_some());
            matches(&pattern, &find(&names).unwrap().json, &mut names);
            continue;
        }
        let speaker = speakers.entry(user).or_insert_with(|| {
            let mut speaker = Speaker { socket: deployment.socket(), received: Vec::new() };
            if !text.contains("<token>") {
                speaker.socket.write(json!({"type": "hello", "token": token(user)}).to_string());
                speaker.expect(&json!({"type": "synced", "cursor": "…"}), &mut names);
            }
            speaker
        });
        if line.contains('→') {
            if text.contains(r#""type":"message.search""#) {
                wait_for_a_hit(deployment, text, &names);
            }
            speaker.socket.write(filled(&text.replace("<token>", &token(user)), &names));
        } else {
            speaker.expect(&serde_json::from_str(text).unwrap(), &mut names);
        }
    }
}

#[test]
fn the_index_has_a_row_for_every_page() {
    let index = read("docs/README.md");
    let has_row = |page: &str| {
        let link = format!("]({page}) |");
        index.lines().any(|line| line.starts_with("| [") && line.contains(&link))
    };
    let missing: Vec<_> = fs::read_dir(in_repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.ends_with(".md") && name != "README.md" && !has_row(name))
        .collect();
    assert!(missing.is_empty(), "docs/README.md lacks {missing:?}");
}

#[test]
fn the_protocols_examples_are_what_the_server_does() {
    for example in blocks("docs/protocol.md", "frames") {
        replay(&Deployment::start(), None, &example);
    }
}

#[test]
fn the_examples_of_each_features_page_are_what_the_server_does() {
    let pages = ["people", "rooms", "threads", "streaming", "moderation", "files", "search"];
    for example in pages.iter().flat_map(|page| blocks(&format!("docs/{page}.md"), "frames")) {
        replay(&Setup::default().with_files().start(), None, &example);
    }
}

#[test]
fn the_push_pages_settings_example_and_command_work() {
    let (service, folder) = (PushService::start(), tempfile::tempdir().unwrap());
    let deployment = service.setup("").start();
    replay(&deployment, None, &blocks("docs/push.md", "frames")[0]);
    deployment.login("bob").ok("push.register", registration("phone"));
    let command = &blocks("docs/push.md", "sh")[0];
    assert_eq!(deployment.cli(command.strip_prefix("tidings ").unwrap().trim()).code, Some(0));

    let rsa = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let account = json!({
        "type": "service_account", "project_id": "chat", "client_email": "push@chat.example",
        "private_key": rsa, "token_uri": service.url,
    });
    for (name, text) in [
        (
            "AuthKey.p8",
            rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_pem(),
        ),
        ("service-account.json", account.to_string()),
        ("tidings.toml", blocks("docs/push.md", "toml").concat()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut check = Setup::default().command();
    let checked =
        run(check.current_dir(&folder).args(["config", "check", "--config", "tidings.toml"]));
    assert_eq!(checked.code, Some(0), "{checked:?}");
}

#[test]
fn the_files_pages_settings_are_accepted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, blocks("docs/files.md", "toml").concat()).unwrap();
    let checked =
        run(Setup::default().command().args(["config", "check", "--config"]).arg(file.path()));
    assert_eq!(checked.code, Some(0), "{checked:?}");
}

#[test]
fn the_chat_screen_guides_examples_are_what_the_server_does() {
    for example in blocks("docs/chat-screen.md", "frames") {
        replay(&Deployment::start(), None, &example);
    }
}

#[test]
fn the_backend_pages_examples_are_what_the_server_does() {
    let (deployment, receiver) = (Deployment::start(), Receiver::start());
    // In reverse, so that the lookups come before anybody has been written to.
    for page in ["docs/backend.md", "docs/privacy.md"] {
        blocks(page, "frames").iter().rev().for_each(|example| replay(&deployment, None, example));
    }
    let deployment = receiver.for_webhooks("--undelivered-after 0s").start();
    replay(&deployment, Some(&receiver), &blocks("docs/webhooks.md", "frames")[0]);
}

#[test]
fn the_backend_pages_settings_and_command_work() {
    // Another URL beats the file's, so that nothing is sent to the example's.
    let (folder, receiver) = (tempfile::tempdir().unwrap(), Receiver::start());
    let file = folder.path().join("tidings.toml");
    fs::write(
        &file,
        ["docs/backend.md", "docs/webhooks.md"].map(|page| blocks(page, "toml").concat()).concat(),
    )
    .unwrap();
    let deployment = Deployment::with(&format!(
        "--config {} --webhook-url {1} --before-send-url {1}",
        file.display(),
        receiver.url
    ));
    let command = blocks("docs/backend.md", "sh")[0]
        .replace("127.0.0.1:7401", &deployment.admin_address().to_string());
    let mut shell = std::process::Command::new("sh");
    let sent =
        run(shell.args(["-c", &command]).env("TIDINGS_API_KEY", API_KEY).env("no_proxy", "*"))
            .json();
    let bob = deployment.login("bob");
    assert_eq!(
        (&bob.events[0]["id"], &bob.welcome["denied"][0]),
        (&sent["id"], &json!("direct.start"))
    );
}

#[test]
fn the_pages_name_every_request_and_event() {
    let page = [
        "protocol",
        "people",
        "rooms",
        "threads",
        "streaming",
        "moderation",
        "files",
        "push",
        "search",
        "tenants",
        "backend",
        "privacy",
    ]
    .map(|page| read(&format!("docs/{page}.md")))
    .concat();
    for name in tidings_protocol::backend::signatures().map(|signature| signature.r#type) {
        assert!(page.contains(&format!("`{name}`")), "the request {name}");
    }
    for name in tidings_protocol::event::Event::TYPES {
        // An example of an invitation would need a thousand groups.
        let shown = match *name {
            "conversation.invited" => format!("`{name}`"),
            _ => format!(r#"{{"type":"{name}","id""#),
        };
        assert!(page.contains(&shown), "the event {name}");
    }
}

#[test]
fn the_cluster_page_gives_the_bound_of_every_table() {
    let page = read("docs/cluster.md");
    for table in tidings_schema::tables::Table::ALL {
        assert!(page.contains(&format!("\n| `{}` |", table.shape().name)), "{table:?}");
    }
}

#[test]
fn the_server_pages_settings_and_the_operators_commands_work() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tidings.toml");
    fs::write(&file, &blocks("docs/server.md", "toml")[0]).unwrap();
    // The harness's own flags beat the file's folder and address.
    let deployment = Deployment::with(&format!("--config {}", file.display()));
    assert_eq!(
        deployment.login("bob").welcome["limits"]["quotas"]["read"],
        json!({"rate": "20/s", "burst": 100})
    );
    let reported = deployment.login("mallory").say("bob", "Buy now!")["conversation"].take();
    deployment.api("message.report", json!({"actor": "bob", "to": "mallory", "seq": 1}));
    for line in ["moderation", "operations", "backups"]
        .map(|page| blocks(&format!("docs/{page}.md"), "sh").concat())
        .concat()
        .lines()
    {
        let line = line.replace("7c0e6a52-90d1-8b6e-9c3f-5d2a41f0b7e1", reported.as_str().unwrap());
        let line = line.strip_prefix("tidings ").unwrap();
        let finished = if line.starts_with("restore") {
            deployment.on_data(line)
        } else {
            deployment.cli(line)
        };
        assert_eq!(finished.code, Some(0), "{line}: {finished:?}");
    }
}
