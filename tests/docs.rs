//! The examples in the docs are run, so they cannot drift from the product.

use std::{collections::HashMap, fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{Deployment, Names, Socket, matches, token};

fn read(path: &str) -> String {
    fs::read_to_string(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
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
        let deadline = std::time::Instant::now() + crate::support::PATIENCE;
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

/// A user who does not begin with `hello` is logged in when first mentioned.
fn replay(deployment: &Deployment, example: &str) {
    let (mut speakers, mut names) = (HashMap::<&str, Speaker>::new(), Names::new());
    let example = example.replace("\n ", " ");
    for line in example.lines().filter(|line| !line.is_empty()) {
        let (user, text) = line.split_once(['→', '←']).unwrap();
        let user = user.trim();
        let speaker = speakers.entry(user).or_insert_with(|| {
            let mut speaker = Speaker { socket: deployment.socket(), received: Vec::new() };
            if !text.contains("<token>") {
                speaker.socket.write(json!({"type": "hello", "token": token(user)}).to_string());
                speaker.expect(&json!({"type": "synced", "cursor": "…"}), &mut names);
            }
            speaker
        });
        if line.contains('→') {
            let fill = |text: String, (name, value): (&String, &Value)| {
                text.replace(&format!("\"{name}\""), &value.to_string())
            };
            speaker.socket.write(names.iter().fold(text.replace("<token>", &token(user)), fill));
        } else {
            speaker.expect(&serde_json::from_str(text).unwrap(), &mut names);
        }
    }
}

#[test]
fn the_protocols_examples_are_what_the_server_does() {
    for example in blocks("docs/protocol.md", "frames") {
        replay(&Deployment::start(), &example);
    }
}

#[test]
fn the_chat_screen_guides_examples_are_what_the_server_does() {
    for example in blocks("docs/chat-screen.md", "frames") {
        replay(&Deployment::start(), &example);
    }
}

#[test]
fn the_protocol_page_names_every_request_and_event() {
    let page = read("docs/protocol.md");
    for name in tidings_protocol::request::Request::TYPES {
        assert!(page.contains(&format!("`{name}`")), "the request {name}");
    }
    for name in tidings_protocol::event::Event::TYPES {
        assert!(page.contains(&format!(r#"{{"type":"{name}","id""#)), "the event {name}");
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
fn the_settings_file_and_the_commands_of_the_server_page_work() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tidings.toml");
    fs::write(&file, &blocks("docs/server.md", "toml")[0]).unwrap();
    // The harness's own flags beat the file's folder and address.
    let deployment = Deployment::with(&format!("--config {}", file.display()));
    assert_eq!(
        deployment.login("bob").welcome["limits"]["quotas"]["read"],
        json!({"rate": "20/s", "burst": 100})
    );
    for line in blocks("docs/server.md", "sh").concat().lines() {
        assert_eq!(deployment.cli(line.strip_prefix("tidings ").unwrap()).code, Some(0), "{line}");
    }
}

#[test]
fn the_readme_quotes_the_example_that_the_client_tests_run() {
    assert!(
        read("clients/rust/examples/first_message.rs").contains(&blocks("README.md", "rust")[0])
    );
}
