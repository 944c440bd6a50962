//! What is wrong with an input is named, and nothing is stored.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::{Port, post, run, tidings};

#[test]
fn each_problem_has_its_line_and_field_and_stops_the_import() {
    let server = crate::files::start("--max-file-size 1KiB");
    fs::write(server.file("large"), [0; 2000]).unwrap();
    let bad = |at, fields| with(message("team", at, "alice", "bad"), fields);
    let deep: Value =
        serde_json::from_str(&format!("{}{}", "[".repeat(70), "]".repeat(70))).unwrap();
    let cases = [
        (bad(10, json!({"at": "01/02/2024"})), "at", "the day or the month"),
        (bad(11, json!({"at": "2021-03-01 09:30"})), "at", "--time-zone"),
        (bad(12, json!({"from": null})), "from", "a sender"),
        (bad(13, json!({"id": null})), "id", "missing"),
        (bad(14, json!({"thred": 1})), "thred", "did you mean `thread`"),
        (bad(15, json!({"text": "x".repeat(40_000)})), "body", "the limit is 32768"),
        (bad(16, json!({"text": null, "body": deep})), "body", "nested"),
        (bad(17, json!({"reactions": ["👍"]})), "reactions", "expected an object"),
        (bad(18, json!({"conversation": "\u{1b}[2J"})), "conversation", "no conversation has"),
        (bad(19, json!({"conversation": "pair"})), "from", "not in this direct"),
        (bad(20, json!({"id": 1})), "id", "in.jsonl:3 has another message"),
        (
            json!({"type": "read", "conversation": "team", "user": "bob", "message": 99}),
            "message",
            "no message",
        ),
        (
            json!({"type": "member", "conversation": "team", "user": "bob", "role": "king"}),
            "role",
            "`admin`",
        ),
        (json!({"type": "user", "id": "bob", "avatar": "javascript:1"}), "avatar", "http"),
        (
            json!({"type": "conversation", "id": "news", "kind": "channel"}),
            "title",
            "needs a title",
        ),
        (with(direct("three", ["a", "b"]), json!({"members": [1, 2, 3]})), "members", "not 3"),
        (json!({"type": "poll"}), "type", "none of"),
        (json!(7), "", "a JSON object"),
        // These are imported without what is wrong.
        (bad(21, json!({"text": "kept", "thread": 99})), "thread", "no message"),
        (bad(22, json!({"text": "kept", "reply_to": 23})), "reply_to", "does not come before"),
        (bad(23, json!({"text": "kept", "files": ["gone"]})), "files", "no such file"),
        (bad(24, json!({"text": "kept", "files": ["large"]})), "files", "--max-file-size"),
        (
            bad(25, json!({"text": "kept", "files": [env!("CARGO_MANIFEST_PATH")]})),
            "files",
            "outside",
        ),
    ];
    let mut records = vec![
        group("team", &["alice"]),
        direct("pair", ["bob", "carol"]),
        message("team", 1, "alice", "good"),
    ];
    records.extend(cases.iter().map(|(record, ..)| record.clone()));

    for flags in ["--dry-run", ""] {
        let finished = attempt(&server, &records, flags);
        finished.assert_failed(1, "the input has errors");
        for (line, (_, field, cause)) in (4..).zip(&cases) {
            let field = if field.is_empty() { String::new() } else { format!("`{field}`: ") };
            let start = format!("in.jsonl:{line}: error: {field}");
            let is_it = |problem: &str| problem.starts_with(&start) && problem.contains(cause);
            assert!(finished.stderr.lines().any(is_it), "{start}{cause}\n{}", finished.stderr);
        }
        assert!(!finished.stderr.contains('\u{1b}'));
        assert_eq!(conversations(&server, "alice").len(), 0);
    }
    assert_eq!(attempt(&server, &records, "--skip-invalid").code, Some(0));
    let team = titled(&server, "alice", "team");
    assert_eq!(
        texts(&server, "alice", &team),
        json!(["good", "kept", "kept", "kept", "kept", "kept"])
    );
    for route in ["/v1/admin/import.batch", "/v1/admin/import.compare"] {
        assert_eq!(post(server.admin_address(), route, &[], "{}").status, 401);
    }
}

#[test]
fn a_dry_run_needs_no_server_and_says_why_a_file_is_not_json_lines() {
    let (folder, nobody) = (tempfile::tempdir().unwrap(), Port::reserve());
    let check = |bytes: &[u8], flags: &[&str]| {
        fs::write(folder.path().join("input"), bytes).unwrap();
        let mut command = tidings();
        command.current_dir(&folder).env("TIDINGS_API_KEY", crate::support::API_KEY);
        run(command.args(["import", "input", &format!("--admin={}", nobody.address)]).args(flags))
    };
    let good = lines(&[group("team", &["bob"]), message("team", 1, "bob", "hi")]);
    let totals = check(good.as_bytes(), &["--dry-run", "--json"]).json();
    assert_eq!(json!([totals["asked_server"], totals["messages"]["found"]]), json!([false, 1]));
    check(good.as_bytes(), &[]).assert_failed(3, "cannot reach");

    let whole = slack::zipped("", &slack::export());
    let bomb = slack::zipped("", &[("bomb.jsonl".into(), vec![b'\n'; 2 << 20])]);
    for (bytes, code, cause) in [
        (&b"[\n{\"type\": \"user\"}\n]"[..], 1, "input:1: error: JSON Lines has one whole object"),
        (b"\n{\"type\": \"user\", \"id\": \"Jos\xe9\"}", 1, "input:2: error: this is not UTF-8"),
        (b"{\"type\": \"user\", \"id\": ", 1, "input:1: error: invalid JSON at column"),
        (b"{\"type\": \"user\", \"id\": \"a\", \"ID\": \"b\"}", 1, "`id`: it is given twice"),
        (&vec![b' '; 5 << 20], 1, "longer than 4 MiB"),
        (&bomb, 1, "over 200 times its size"),
        (&whole[..whole.len() / 2], 2, "not a whole zip"),
        (&slack::zipped("", &[("a.txt".into(), vec![])]), 2, "neither"),
    ] {
        check(bytes, &["--dry-run"]).assert_failed(code, cause);
    }
}
