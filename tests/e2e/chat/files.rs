//! `/send` and `/save`.

use std::{fs, os::unix::fs::symlink, path::Path, process::Stdio};

use serde_json::json;
use tempfile::TempDir;
use tidings_client::{Config, NewFile};
use tidings_protocol::{Json, request::MessageSend};

use super::{Chat, command, objects};
use crate::support::{
    Deployment, Finished, Process, Setup,
    app::{App, finish},
    token,
};

/// Pipes the input into a chat whose home is `home`, and whose current folder is `home/here`.
fn piped(server: &Deployment, home: &Path, arguments: &str, input: &str) -> Finished {
    let mut command = command(&server.url(), arguments);
    fs::create_dir_all(home.join("here")).unwrap();
    command.current_dir(home.join("here")).env("HOME", home).stdin(Stdio::piped());
    let mut chat = Chat { process: Process::spawn(&mut command), _folder: TempDir::new().unwrap() };
    chat.write(input);
    chat.end()
}

#[test]
fn a_damaged_picture_goes_only_as_a_plain_file() {
    let (server, home) =
        (Setup::default().with_files().flags("--demo").start(), TempDir::new().unwrap());
    fs::write(home.path().join("cut.png"), b"\x89PNG\r\n\x1a\n\0\0").unwrap();
    let input = "/send ~/cut.png\n/send --plain ~/cut.png\n";
    let alice = piped(&server, home.path(), "alice --to bob --commands", input);
    assert!(alice.stderr.contains("line 1 was not sent: bad_request"), "{alice:?}");
    assert!(alice.stdout.contains("* sent cut.png in #1\n"), "{alice:?}");
}

#[test]
fn files_go_in_the_order_typed_and_mistakes_are_explained() {
    let server = Setup::default().with_files().flags("--demo --max-file-size 4MiB").start();
    let folder = TempDir::new().unwrap();
    let home = folder.path();
    fs::write(home.join("my notes.txt"), "Hello").unwrap();
    fs::write(home.join("large"), vec![7; 3 << 20]).unwrap();
    fs::write(home.join("huge"), vec![7; 5 << 20]).unwrap();
    let input = "/send ~/large\nafter\n/send ../my notes.txt it's new\n/send '~/my notes.txt'\n\
        /send missing.txt\n/send ~\n/send ~/huge\n/usr/bin is full\n";
    let alice = piped(&server, home, "alice --to bob --commands", input);
    assert!(alice.code == Some(1) && alice.stdout.contains("* sent large in #1\n"), "{alice:?}");
    for problem in [
        "line 5 was not sent: cannot read missing.txt",
        "is a folder",
        "line 7 was not sent: too_large",
    ] {
        assert!(alice.stderr.contains(problem), "{alice:?}");
    }
    let verbatim = piped(&server, home, "alice --to bob", "/send ~/large\n");
    assert_eq!(verbatim.code, Some(0));

    let bob = piped(&server, home, "bob --to alice --commands", "/save 1\n/save\n/save #3 ~\n");
    let shown = bob
        .stdout
        .lines()
        .filter(|line| line.starts_with("alice") || line.starts_with("* alice sent"));
    let expected = [
        "* alice sent large (3.0 MiB) in #1; /save 1 saves it",
        "alice: after",
        "alice: it's new",
        "* alice sent \"my notes.txt\" (5 B) in #3; /save 3 saves it",
        "* alice sent \"my notes.txt\" (5 B) in #4; /save 4 saves it",
        "alice: /usr/bin is full",
        "alice: /send ~/large",
    ];
    assert_eq!((bob.code, Vec::from_iter(shown)), (Some(0), expected.to_vec()), "{bob:?}");
    assert!(fs::read(home.join("here/large")).unwrap() == vec![7; 3 << 20]);
    for path in ["here/my notes.txt", "my notes (2).txt"] {
        assert_eq!(fs::read(home.join(path)).unwrap(), b"Hello");
    }
    let wrong = piped(&server, home, "bob --to alice --commands", "/save 2\n/save 1 nowhere\n");
    for problem in ["#2 has no file", "there is no folder nowhere", "2 of your /save lines failed"]
    {
        assert!(wrong.code == Some(1) && wrong.stderr.contains(problem), "{wrong:?}");
    }
}

#[test]
fn no_name_controls_the_terminal_replaces_a_file_or_leaves_the_folder() {
    let server = Setup::default().with_files().flags("--demo").start();
    let folder = TempDir::new().unwrap();
    let (home, here) = (folder.path(), folder.path().join("here"));
    fs::create_dir(&here).unwrap();
    symlink(home.join("outside"), here.join("link")).unwrap();
    let absolute = home.join("absolute").display().to_string();
    let names = ["../up", &absolute, "..", "link", "a\x1b[2J\n* b\u{202e}", "same", "same"];
    let alice = App::connect(Config::new(server.url(), token("alice")));
    let send =
        MessageSend { to: "bob".parse().ok(), ..MessageSend::new(Json::of(&json!({})).unwrap()) };
    finish(alice.client.send_files(send, names.map(|name| NewFile::from_bytes(name, "x"))))
        .unwrap();

    let shown = piped(&server, home, "bob --to alice --commands", "");
    assert!(
        shown.stdout.contains(r#"* alice sent "a\u{1b}[2J\n* b\u{202e}" (1 B) in #1"#),
        "{shown:?}"
    );
    let saved =
        objects(&piped(&server, home, "bob --to alice --commands --json", "/save 1\n"), "saved");
    assert_eq!(saved.len(), names.len());
    assert_eq!(
        saved[3],
        json!({"type": "saved", "line": 1, "seq": 1, "path": "./link (2)", "size": 1})
    );
    assert_eq!(
        [home, &here].map(|folder| fs::read_dir(folder).unwrap().count()),
        [1, names.len() + 1]
    );
}
