//! `tidings chat`, as people and scripts use it.

mod conversations;
mod files;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Deployment, Finished, JWT_SECRET, Port, Process, app::texts, eventually, numbered, run,
    tidings, token,
};

/// In an empty folder, so that it finds no secret.
struct Chat {
    process: Process,
    _folder: TempDir,
}

fn command(url: &str, arguments: &str) -> Command {
    let mut command = tidings();
    command.args(["chat", "--url", url]).args(arguments.split_whitespace());
    command
}

impl Chat {
    fn start(server: &Deployment, arguments: &str) -> Self {
        let (mut command, folder) = (command(&server.url(), arguments), TempDir::new().unwrap());
        let process = Process::spawn(command.current_dir(&folder).stdin(Stdio::piped()));
        Self { process, _folder: folder }
    }

    fn write(&mut self, input: impl AsRef<[u8]>) {
        self.process.child.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    /// Ends the input and waits for the exit.
    fn end(mut self) -> Finished {
        drop(self.process.child.stdin.take());
        self.process.wait()
    }

    #[track_caller]
    fn sees(&mut self, prefix: &str) -> String {
        self.process.line_after(prefix)
    }
}

/// What a chat that ended well printed from `sender`.
#[track_caller]
fn heard<'a>(chat: &'a Finished, sender: &str) -> Vec<&'a str> {
    assert_eq!(chat.code, Some(0), "{chat:?}");
    chat.stdout.lines().filter_map(|line| line.strip_prefix(sender)?.strip_prefix(": ")).collect()
}

fn objects(chat: &Finished, r#type: &str) -> Vec<Value> {
    let all = chat.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|object| object["type"] == r#type).collect()
}

#[test]
fn two_people_talk_through_a_crash_and_a_long_paste() {
    // The burst is below what the client pipelines, so a slow server throttles the paste too.
    let mut server = Deployment::with("--demo --presence-grace 200ms --rate 100/s --burst 8");
    let mut alice = Chat::start(&server, "alice --to bob");
    assert_eq!(alice.sees("* bob is offline"), "");
    let mut bob = Chat::start(&server, "bob --to alice");
    alice.sees("* bob is online");
    bob.sees("* alice is online");
    alice.write("hello\n");
    bob.sees("alice: hello");
    bob.write("bye\n");
    alice.sees("bob: bye");

    assert_eq!(heard(&bob.end(), "alice"), ["hello"]);
    assert!(alice.sees("* bob is offline, last seen").ends_with("UTC"));
    alice.write("one\ntwo\nthree\n");
    let mut observer = server.login("alice");
    eventually("all three are stored", || observer.history("bob").len() == 5);
    server.kill_and_restart();
    alice.sees("* reconnecting");

    let mut bob = Chat::start(&server, "bob --to alice");
    bob.sees("alice: three");
    let paste = numbered(0..500);
    alice.write(paste.join("\n"));
    let alice = alice.end();
    assert_eq!(heard(&alice, "bob"), ["bye"]);
    assert!(alice.stdout.contains("* throttled"), "{alice:?}");
    bob.sees("alice: m499");
    let missed = ["one", "two", "three"].map(String::from).to_vec();
    assert_eq!(heard(&bob.end(), "alice"), [missed, paste].concat());
}

#[test]
fn what_was_printed_is_acknowledged_however_the_chat_ends() {
    let mut server = Deployment::with("--demo");
    for signal in ["INT", "TERM"] {
        let mut bob = Chat::start(&server, "bob --to alice");
        bob.sees("* connected");
        server.login("carol").say("bob", signal);
        bob.sees(&format!("carol: {signal}"));
        bob.process.signal(signal);
        assert_eq!(heard(&bob.process.wait(), "carol"), [signal]);
        server.kill_and_restart();
    }
    server.login("carol").say("bob", "missed");
    assert_eq!(heard(&Chat::start(&server, "bob --to alice").end(), "carol"), ["missed"]);
    assert_eq!(heard(&Chat::start(&server, "bob --to alice").end(), "carol"), [""; 0]);
}

#[test]
fn other_peoples_text_stays_text() {
    let server = Deployment::with("--demo");
    let mut as_json = Chat::start(&server, "bob --to alice --json --device script");
    let mut for_people = Chat::start(&server, "bob --to alice");
    as_json.sees("{");
    for_people.sees("*");

    let name = "e\x1b[31m\n* ve";
    let text = "a\x1b]0;title\x07\r\n* alice is online\x7f\u{9b}2J\u{202e}\u{2028}";
    let mut eve = server.login(name);
    eve.ok("message.send", json!({"to": "bob", "body": {"text": text}}));
    eve.write("{\"type\":\"message.send\",\"ref\":0,\"to\":\"bob\",\"body\":[1,\n\"\u{85}\"]}");
    assert_eq!(eve.next_answer()["type"], "ok");
    eventually("both have printed the second message", || {
        [&as_json, &for_people].iter().all(|chat| chat.process.stdout().contains("[1,"))
    });
    let is_plain = |output: &str| output.chars().all(|c| matches!(c, '\n' | ' '..='~'));

    let (as_json, for_people) = (as_json.end(), for_people.end());
    assert!(
        is_plain(&for_people.stdout) && is_plain(&as_json.stdout),
        "{for_people:?} {as_json:?}"
    );
    let shown = r"a\u{1b}]0;title\u{7}\r\n* alice is online\u{7f}\u{9b}2J\u{202e}\u{2028}";
    assert_eq!(heard(&for_people, r#""e\u{1b}[31m\n* ve""#), [shown, r#"[1, "\u0085"]"#]);
    let messages = objects(&as_json, "message");
    assert_eq!((&messages[0]["from"], &messages[0]["body"]["text"]), (&json!(name), &json!(text)));
    assert_eq!(messages[1]["body"], json!([1, "\u{85}"]));
}

#[test]
fn odd_input_is_tolerated_and_a_long_line_fails_alone() {
    let server = Deployment::with("--demo");
    let mut alice = Chat::start(&server, "alice --to bob");
    let (long, long_once_escaped) = ([b'x'; 100_000], [b'"'; 20_000]);
    alice.write(
        [b"one\r\n\n\r\nb\xffd\n", &long[..], b"\n", &long_once_escaped, b"\nlast"].concat(),
    );
    let alice = alice.end();
    alice.assert_failed(1, "line 5 was not sent: it is too long");
    alice.assert_failed(1, "line 6 was not sent: it is too long");
    assert_eq!(texts(&server.login("bob").history("alice")), ["one", "b\u{fffd}d", "last"]);
}

#[test]
fn without_a_demo_route_the_token_is_given_or_signed_locally() {
    let server = Deployment::start();
    let ways = [format!("--token {}", token("alice")), format!("--jwt-secret {JWT_SECRET}")];
    for (way, seq) in ways.iter().zip(1..) {
        let mut alice = Chat::start(&server, &format!("alice --to bob --json {way}"));
        alice.write("\nhi\n");
        let alice = alice.end();
        let sent = &objects(&alice, "sent")[0];
        assert_eq!((alice.code, &sent["line"], &sent["seq"]), (Some(0), &json!(2), &json!(seq)));
        assert!(sent["id"].is_string());
    }
}

#[test]
fn a_chat_that_cannot_start_says_why() {
    let (server, unused) = (Deployment::start(), Port::reserve());
    let chat = |arguments: &str| Chat::start(&server, &format!("alice --to bob {arguments}")).end();
    chat("").assert_failed(2, "secret");
    chat("--token nonsense").assert_failed(4, "token");
    chat(&format!("--token {}", token("eve"))).assert_failed(2, "the token is for eve");

    let at = |url: &str| run(&mut command(url, "alice --to bob"));
    at(&format!("ws://{}/v1/ws", unused.address)).assert_failed(3, &unused.address.to_string());
    at(&unused.address.to_string()).assert_failed(2, "ws://");
}
