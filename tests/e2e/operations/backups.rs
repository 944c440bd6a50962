//! `tidings backup` and `restore`.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use serde_json::json;

use crate::support::{Deployment, Process, Setup, Socket, eventually, id, keys, numbered, token};

/// Says `hello` with this cursor, and returns why it was reset.
#[track_caller]
pub fn reset_for(mut socket: Socket, user: &str, cursor: &str) -> String {
    socket.ok("hello", json!({"token": token(user), "cursor": cursor}));
    socket.notice("reset")["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_backup_under_load_is_of_one_moment_and_later_cursors_get_reset() {
    let mut server = Deployment::unlimited("");
    let pairs = [0, 1, 2, 3]
        .map(|number| (format!("from{number}"), format!("to{number}"), AtomicUsize::new(0)));
    let mut early = server.login("early");
    early.say("late", "before");
    early.exactly(1);
    early.ack();
    server.cli("quota set early --burst 77");
    let is_over = AtomicBool::new(false);
    let counts = || pairs.each_ref().map(|(.., count)| count.load(Relaxed));
    let before = thread::scope(|scope| {
        for (from, to, count) in &pairs {
            let (mut socket, is_over) = (server.login(from), &is_over);
            scope.spawn(move || {
                while !is_over.load(Relaxed) {
                    socket.say(to, &format!("m{}", count.load(Relaxed)));
                    count.fetch_add(1, Relaxed);
                }
            });
        }
        eventually("all are sending", || counts().iter().all(|count| *count > 3));
        let (before, made) = (counts(), server.cli("backup b --json"));
        is_over.store(true, Relaxed);
        assert_eq!(made.json()["bytes"], fs::metadata(server.file("b")).unwrap().len());
        before
    });
    assert_eq!(fs::metadata(server.file("b")).unwrap().permissions().mode() & 0o777, 0o600);
    let mut late = server.login("late");
    late.say("early", "lost");
    late.exactly(2);

    let running = if server.node_count() == 1 { "locked" } else { "still running" };
    server.on_data("restore b --force").assert_failed(1, running);
    server.stop();
    server.on_data("restore b").assert_failed(2, "--force");
    let restored = server.on_data("restore b --force");
    restored.assert_failed(0, "audit action=\"restore\"");
    server.start_again();

    for ((from, to, _), least) in pairs.iter().zip(before) {
        let history = server.login(to).history(from);
        assert!(history.len() >= least && keys(&history) == numbered(0..history.len()));
        for user in [from, to] {
            assert!(
                server.login(user).exactly(history.len()).iter().map(id).eq(history.iter().map(id))
            );
        }
        let (mut sender, count) = (server.login(from), history.len());
        assert_eq!(id(&sender.say(to, &format!("m{}", count - 1))), id(&history[count - 1]));
        assert_eq!(sender.say(to, &format!("m{count}"))["seq"], count + 1);
    }
    assert_eq!(reset_for(server.socket(), "late", &late.cursor()), "rewound");
    let mut by_device = server.socket();
    by_device.ok("hello", json!({"token": token("early")}));
    by_device.notice("reset");
    let mut early = server.login_with("early", json!({"cursor": early.cursor()}));
    assert_eq!(early.welcome["limits"]["quotas"]["send"]["burst"], 77);
    assert_eq!(
        (early.say("late", "anew")["seq"].take(), keys(&early.exactly(1))),
        (json!(2), vec!["anew"])
    );
}

#[test]
fn a_damaged_backup_is_refused_before_anything_changes() {
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "before");
    assert_eq!(server.cli("backup b").code, Some(0));
    server.cli("backup b").assert_failed(2, "--force");
    server.cli("backup /dev/null --force").assert_failed(2, "not a file");
    server.cli("backup -").assert_failed(2, "standard output");
    server.cli("backup nowhere/b").assert_failed(1, "cannot write nowhere/b");
    alice.say("bob", "after");
    server.stop();
    server.cli("backup b --force").assert_failed(3, "cannot reach");
    assert!(server.on_data("restore b --check").stdout.contains("is whole"));

    let whole = fs::read(server.file("b")).unwrap();
    let changed = |at: usize| {
        whole
            .iter()
            .enumerate()
            .map(|(index, byte)| byte + u8::from(index == at && *byte < 255))
            .collect()
    };
    let in_a_body = whole.windows(6).position(|bytes| bytes == b"before").unwrap();
    for (bytes, cause) in [
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (changed(in_a_body), "damaged"),
        (changed(15), "newer Tidings"),
        (b"hello".to_vec(), "not a Tidings backup"),
        (Vec::new(), "not a Tidings backup"),
    ] {
        fs::write(server.file("bad"), bytes).unwrap();
        server.on_data("restore bad --force").assert_failed(1, cause);
    }
    server.on_data("restore absent").assert_failed(2, "cannot read absent");
    server.start_again();
    assert_eq!(keys(&server.login("bob").exactly(2)), ["before", "after"]);
}

#[test]
fn a_backup_that_is_cut_off_leaves_no_file() {
    let (folder, silent) =
        (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let mut backup = Setup::default().command();
    backup
        .current_dir(&folder)
        .args(["backup", "b", "--admin"])
        .arg(silent.local_addr().unwrap().to_string());
    let (mut backup, files) =
        (Process::spawn(&mut backup), || fs::read_dir(&folder).unwrap().count());
    let _call = silent.accept().unwrap();
    assert_eq!(files(), 1);
    backup.signal("TERM");
    backup.wait().assert_failed(1, "b was not written");
    assert_eq!(files(), 0);
}
