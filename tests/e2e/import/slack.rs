//! Slack's exports.

use std::{
    fs,
    io::{Cursor, Write},
};

use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;

pub type Files = Vec<(String, Vec<u8>)>;

pub fn ts(at: u64) -> String {
    format!("{}.000200", minute(at) / 1000)
}

pub fn said(at: u64, user: &str, text: &str, fields: Value) -> Value {
    with(json!({"type": "message", "ts": ts(at), "user": user, "text": text}), fields)
}

pub fn export() -> Files {
    let user = |id, name: &str| {
        let profile =
            json!({"real_name": name.to_uppercase(), "email": format!("{name}@Example.com")});
        json!({"id": id, "name": name, "profile": profile})
    };
    let users = [
        user("U01ALICE", "alice"),
        user("U02BOB", "bob"),
        with(user("U03EVE", "eve"), json!({"deleted": true})),
    ];
    let all = ["U01ALICE", "U02BOB", "U03EVE"];
    let channel = |id, name| json!({"id": id, "name": name, "created": 1_600_000_000, "creator": all[0], "members": all});
    let general = json!({"topic": {"value": "Q&amp;A"}, "pins": [{"id": ts(2)}]});
    let file = |id, name| json!({"id": id, "name": name, "mimetype": "text/plain", "url_private": "https://files.slack.com/x?t=xoxe-secret"});
    let card = json!([{"title": "Build 7", "title_link": "https://ci.example/7", "fields": [{"title": "State", "value": "green"}]}]);
    let reactions = json!([{"name": "+1::skin-tone-2", "users": [all[1]], "count": 1}, {"name": "our-logo", "users": [all[2]], "count": 1}]);
    let first_day = [
        said(1, all[1], "<@U02BOB> has joined the channel", json!({"subtype": "channel_join"})),
        said(
            2,
            all[0],
            "<@U02BOB> see <#C02|> &amp; <https://a.example|this> :tada:",
            json!({"thread_ts": ts(2), "reactions": reactions}),
        ),
        said(3, all[2], "fixed", json!({"edited": {"ts": ts(4)}})),
        said(4, all[2], "fixed", json!({"subtype": "message_changed"})),
        said(
            5,
            "USLACKBOT",
            "This message was deleted.",
            json!({"subtype": "tombstone", "thread_ts": ts(5)}),
        ),
        said(
            6,
            "",
            "",
            json!({"subtype": "bot_message", "user": null, "bot_id": "B01", "username": "CI", "attachments": card}),
        ),
        said(
            7,
            all[1],
            "",
            json!({"files": [file("F01HERE000", "notes.txt"), file("F02GONE000", "gone.txt")]}),
        ),
    ];
    let second_day = [
        said(1501, all[0], "orphan", json!({"thread_ts": ts(5)})),
        said(
            1500,
            all[1],
            "<!channel> done",
            json!({"subtype": "thread_broadcast", "thread_ts": ts(2)}),
        ),
    ];
    let documents = [
        ("users.json", json!(users)),
        (
            "channels.json",
            json!([
                with(channel("C01", "general"), general),
                with(channel("C02", "café"), json!({"is_archived": true, "created": "1600000000"}))
            ]),
        ),
        ("groups.json", json!([channel("G01", "secret")])),
        ("mpims.json", json!([channel("G02", "mpdm-alice--bob--eve-1")])),
        (
            "dms.json",
            json!([{"id": "D01", "members": all[..2]}, {"id": "D02", "members": all[1..]}]),
        ),
        ("general/2021-01-01.json", json!(first_day)),
        ("general/2021-01-02.json", json!(second_day)),
        ("cafe\u{301}/2021-01-01.json", json!([said(9, all[0], &"word ".repeat(7000), json!({}))])),
        ("secret/2021-01-01.json", json!([said(10, all[0], "private", json!({}))])),
        (
            "mpdm-alice--bob--eve-1/2021-01-01.json",
            json!([said(11, all[2], "among us", json!({}))]),
        ),
        (
            "D01/2021-01-01.json",
            json!([
                said(12, all[0], "psst", json!({})),
                said(13, "USLACKBOT", "a reminder", json!({}))
            ]),
        ),
    ];
    let mut files =
        Vec::from_iter(documents.map(|(name, json)| (name.into(), format!("{json:#}").into())));
    files.push(("__uploads/F01HERE000/notes.txt".into(), "the notes".into()));
    files
}

pub fn zipped(top: &str, files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(format!("{top}{name}"), SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn import_zip(server: &Deployment, top: &str, files: &Files, flags: &str) -> Finished {
    fs::write(server.file("slack.zip"), zipped(top, files)).unwrap();
    server.cli(&format!("import slack.zip {flags}"))
}

#[test]
fn an_export_arrives_whole_from_a_zip_with_or_without_a_top_folder_or_unpacked() {
    let server = crate::files::start("");
    let totals = import_zip(&server, "", &export(), "--json").json();
    let problems = totals["problems"].as_array().unwrap();
    assert_eq!(each(problems, "/field"), json!(["files"]));
    assert_eq!(problems[0]["file"], "slack.zip/general/2021-01-01.json");
    assert!(problems[0]["message"].as_str().unwrap().contains("gone.txt"));

    let list = conversations(&server, "alice");
    assert_eq!(each(&list, "/title"), json!(["general", null, null, "secret", "café"]));
    assert_eq!(each(&list, "/unread"), json!([0, 0, 0, 0, 0]));
    assert_eq!(
        json!([list[0]["role"], list[0]["data"], list[4]["frozen"]]),
        json!(["owner", {"topic": "Q&A"}, true])
    );
    let [general, secret, cafe] =
        ["general", "secret", "café"].map(|title| titled(&server, "bob", title));
    let all = history(&server, "a newcomer", &general);
    assert_eq!(
        each(&all, "/body/text"),
        json!([
            "@bob see #café & this (https://a.example) 🎉",
            "fixed",
            null,
            "Build 7 (https://ci.example/7)\nState: green",
            "[file: gone.txt]",
            "@all done",
            "orphan",
        ])
    );
    assert_eq!(
        each(&all, "/from"),
        json!(["alice", "eve", null, "slack:B01:CI", "bob", "bob", "alice"])
    );
    assert_eq!(each(&all, "/thread_seq"), json!([null, null, null, null, null, 1, 3]));
    assert_eq!(
        each(all[0]["reactions"].as_array().unwrap(), "/reaction"),
        json!([":our-logo:", "👍🏻"])
    );
    let first = json!([all[0]["at"], all[0]["mentions"], all[0]["pinned"], all[1]["edited_at"]]);
    assert_eq!(first, json!([minute(2), ["bob"], true, minute(4)]));
    assert_eq!(each(all[4]["attachments"].as_array().unwrap(), "/name"), json!(["notes.txt"]));
    let long = texts(&server, "bob", &cafe);
    assert_eq!(
        String::from_iter(long.as_array().unwrap().iter().flat_map(Value::as_str)),
        "word ".repeat(7000)
    );
    assert_eq!(
        server.call("message.list", with(secret, json!({"actor": "a newcomer"}))).status,
        404
    );
    assert_eq!(each(&conversations(&server, "eve"), "/last/body/text"), json!(["among us"]));
    let profiles = server.api("profile.get", json!({"users": ["eve", "slack:B01:CI"]}));
    assert_eq!(each(profiles["profiles"].as_array().unwrap(), "/name"), json!(["EVE", "CI"]));

    let mut from_a_mac = export();
    from_a_mac.push(("__MACOSX/general/._2021-01-01.json".into(), vec![0, 5]));
    for (name, bytes) in export() {
        let path = server.file("unpacked").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, [&b"\xef\xbb\xbf"[..], &bytes].concat()).unwrap();
    }
    for again in [
        import_zip(&server, "Acme Slack export/", &from_a_mac, "--json"),
        server.cli("import unpacked --json"),
    ] {
        assert_eq!(again.json()["messages"], json!({"found": 13, "new": 0, "present": 13}));
    }
}

#[test]
fn users_get_the_ids_that_are_asked_for_and_files_come_from_a_folder() {
    let server = crate::files::start("");
    fs::create_dir(server.file("downloads")).unwrap();
    fs::write(server.file("downloads/F02GONE000-gone.txt"), "found").unwrap();
    fs::write(server.file("map.csv"), "alice;17\r\nalice;18\r\n").unwrap();
    let flags = "--user-map map.csv --slack-users email --private --files downloads --json";
    import_zip(&server, "", &export(), &format!("{flags} --skip-invalid"))
        .assert_failed(2, "map.csv has errors");

    let map =
        spellings::utf16("Slack\tApp\r\n\r\n\"ALICE@example.com\"\t 17 \r\n", u16::to_le_bytes);
    fs::write(server.file("map.csv"), map).unwrap();
    assert_eq!(import_zip(&server, "", &export(), flags).json()["problems"], json!([]));
    let general = titled(&server, "17", "general");
    let all = history(&server, "17", &general);
    assert_eq!(json!([all[0]["from"], all[0]["mentions"]]), json!(["17", ["bob@example.com"]]));
    assert_eq!(each(all[4]["attachments"].as_array().unwrap(), "/size"), json!([9, 5]));
    assert_eq!(server.call("message.list", with(general, json!({"actor": "alice"}))).status, 404);
}

#[test]
fn a_problem_in_an_export_has_its_file_line_and_field() {
    let (server, mut files) = (crate::files::start(""), export());
    let day = "[\n{\"ts\": \"1609459200.1\", \"text\": \"cut \\ud83d\"},\n{\"ts\": \"soon\"},\n{\"ts\": \"1609459201\",\n\"reactions\": [{\"name\": 1}]}\n]";
    files.extend([
        ("general/2021-01-03.json".into(), day.into()),
        ("general/2021-01-04.json".into(), "[\n{".into()),
    ]);
    let finished = import_zip(&server, "", &files, "--dry-run");
    for problem in [
        "03.json:3: error: `ts`",
        "03.json:5: error: `reactions[0].name`",
        "04.json:2: error: invalid JSON",
    ] {
        finished.assert_failed(1, problem);
    }
    assert!(
        finished.stdout.contains("Errors: 3.") && !finished.stderr.contains("xoxe"),
        "{finished:?}"
    );
}

/// An export of Ann, Ben and Cat, with one channel in this list and its messages of one day.
pub fn small(list: &str, channel: Value, day: u32, messages: &[Value]) -> Files {
    let user = |name: &str| {
        let profile = json!({"email": format!("{name}@example.com")});
        json!({"id": name.to_uppercase(), "name": name, "is_admin": name == "cat", "profile": profile})
    };
    let name = channel["id"].as_str().unwrap().to_owned();
    let documents = [
        ("users.json".into(), json!(["ann", "ben", "cat"].map(user))),
        (format!("{list}.json"), json!([with(channel, json!({"name": name}))])),
        (format!("{name}/2021-01-{day:02}.json"), json!(messages)),
    ];
    documents.map(|(name, json)| (name, json.to_string().into())).into()
}

#[test]
fn only_the_right_file_is_attached_and_a_channel_keeps_its_owner_topic_and_huddles() {
    let server = crate::files::start("");
    let attached = |at: u64, size: Option<u64>| {
        let file = json!({"id": format!("F0000000{at}"), "name": "plan.pdf", "size": size});
        said(at, "ANN", "see", json!({"files": [file]}))
    };
    let huddle = said(5, "ANN", "", json!({"subtype": "huddle_thread", "thread_ts": ts(5)}));
    let messages =
        [attached(1, None), attached(2, None), attached(3, Some(900)), attached(4, None), huddle];
    let channel = json!({"id": "C1", "creator": "GONE", "members": ["ANN", "CAT"], "topic": {"value": "ask <@ANN>"}});
    let mut files = small("channels", channel, 1, &messages);
    for (name, bytes) in [
        ("F00000001/Thumbs.db", "litter"),
        ("F00000001/a note.txt", "a note"),
        ("F00000001/plan.pdf", "real"),
        ("F00000002/desktop.ini", "litter"),
        ("F00000002/plan_.pdf", "renamed"),
        ("F00000003/plan.pdf", "<html>Sign in"),
        ("F00000004/Thumbs.db", "litter"),
    ] {
        files.push((name.into(), bytes.into()));
    }
    let stopped = import_zip(&server, "", &files, "");
    stopped.assert_failed(1, "has 13 bytes, but the export says 900");
    stopped.assert_failed(1, "cannot be added later");
    assert_eq!(import_zip(&server, "", &files, "--skip-invalid").code, Some(0));
    let all = history(&server, "ann", &titled(&server, "ann", "C1"));
    assert_eq!(each(&all, "/attachments/0/size"), json!([4, 7, null, null, null]));
    assert_eq!(all[4]["body"]["text"], "[huddle]");
    let entry = conversations(&server, "cat").remove(0);
    assert_eq!(json!([entry["role"], entry["data"]["topic"]]), json!(["owner", "ask @ann"]));

    let with_map = |map: &str| {
        fs::write(server.file("map.csv"), map).unwrap();
        let files = small("channels", json!({"id": "C2", "members": ["ANN"]}), 1, &[]);
        import_zip(&server, "", &files, "--user-map map.csv --skip-invalid --dry-run")
    };
    for cell in ["1.23457E+17", "1,23457E+17", "#N/A", "#REF!"] {
        with_map(&format!("ann;{cell}")).assert_failed(2, "what a spreadsheet shows");
    }
    with_map("ann,u1\nann@example.com,u9").assert_failed(2, "one person two ids");
    with_map("ann,u1\nben,u1").assert_failed(0, r#""ann" and "ben" become one user"#);
    let fine = with_map("sep=;\r\nslack;app\r\nann;u1\r\nann@example.com;u1\r\nben;1e5\r\ncat;u3");
    assert!(fine.stdout.contains("Errors: 0. Warnings: 0."), "{fine:?}");
}
