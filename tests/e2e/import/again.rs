//! Running an import again.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::{Process, eventually};

#[test]
fn an_import_goes_on_after_the_command_and_the_server_are_killed() {
    const COUNT: u64 = 4000;
    let mut server = Deployment::unlimited("");
    let mut records = vec![group("long", &["alice", "bob"])];
    // Each reply's root is in an earlier batch or in its own.
    let one = |at: u64| {
        let thread = at.is_multiple_of(100).then_some(at / 1000 * 500 + 1);
        with(message("long", at, "alice", &at.to_string()), json!({"thread": thread}))
    };
    records.extend((1..=COUNT).rev().map(one));
    fs::write(server.file("in.jsonl"), lines(&records)).unwrap();
    let mut first = Process::spawn(&mut server.command("import in.jsonl"));
    eventually("a part is stored", || {
        conversations(&server, "bob").iter().any(|one| one["last"].is_object())
    });
    first.kill();
    server.kill_and_restart();

    let counts = import(&server, &records, "")["messages"].take();
    let [new, present] = ["new", "present"].map(|count| counts[count].as_u64().unwrap());
    assert!(present > 0 && new + present == COUNT, "{counts}");
    let all = history(&server, "bob", &titled(&server, "bob", "long"));
    assert_eq!(
        each(&all, "/body/text"),
        json!(Vec::from_iter((1..=COUNT).map(|at| at.to_string())))
    );
    assert_eq!([0, 500, 2000].map(|root| &all[root]["thread"]["count"]), [9, 10, 1]);
    let top_level = with(
        titled(&server, "bob", "long"),
        json!({"top_level": true, "around_seq": 1100, "limit": 10}),
    );
    let page = ask(&server, "bob", "message.list", top_level);
    assert!(page["messages"].as_array().unwrap().iter().all(|one| one["seq"] != 1100), "{page}");
    assert_eq!(conversations(&server, "bob")[0]["unread"], 0);
    server.stop_and_check();
}

#[test]
fn another_run_adds_what_is_new_and_undoes_nothing() {
    let server = Deployment::unlimited("");
    let mut records = vec![
        json!({"type": "user", "id": "alice", "name": "Alice"}),
        group("team", &["alice", "bob", "carol"]),
        message("team", 1, "alice", "edited"),
        message("team", 2, "alice", "deleted"),
    ];
    import(&server, &records, "");
    let team = titled(&server, "bob", "team");
    let act = |r#type, fields| ask(&server, "alice", r#type, with(team.clone(), fields));
    act("message.edit", json!({"seq": 1, "body": {"text": "better"}}));
    act("message.delete", json!({"seq": 2}));
    ask(&server, "alice", "profile.set", json!({"name": "Ali"}));
    server.api("member.remove", with(team.clone(), json!({"users": ["carol"]})));

    records.push(with(message("team", 4, "bob", "later"), json!({"thread": 1})));
    let totals = import(&server, &records, "--dry-run");
    assert_eq!(totals["messages"], json!({"found": 3, "new": 1, "present": 2}));
    assert_eq!(history(&server, "bob", &team).len(), 2);
    import(&server, &records, "");
    assert_eq!(texts(&server, "bob", &team), json!(["better", null, "later"]));
    assert_eq!(history(&server, "bob", &team)[0]["thread"]["count"], 1);
    assert_eq!(conversations(&server, "carol").len(), 0);
    assert!(
        ask(&server, "alice", "profile.get", json!({"users": ["alice"]}))
            .to_string()
            .contains("\"Ali\"")
    );

    records.extend([message("team", 3, "bob", "too late"), message("team", 5, "bob", "in time")]);
    for flags in ["--dry-run", ""] {
        attempt(&server, &records, flags)
            .assert_failed(1, "in.jsonl:6: error: `at`: the conversation has a newer");
    }
    assert_eq!(texts(&server, "bob", &team), json!(["better", null, "later", "in time"]));

    server.api("conversation.delete", team.clone());
    attempt(&server, &records, "").assert_failed(1, "--recreate-deleted");
    assert_eq!(conversations(&server, "bob").len(), 0);
    import(&server, &records, "--recreate-deleted");
    assert_eq!(import(&server, &records, "")["messages"]["present"], 5);
    assert_eq!(
        texts(&server, "carol", &team),
        json!(["edited", "deleted", "too late", "later", "in time"])
    );
}

#[test]
fn a_group_of_the_app_is_filled_only_on_request_and_keeps_its_bans() {
    let server = Deployment::unlimited("");
    let made = server.api("group.create", json!({"external_id": "team", "members": ["dave"]}));
    let team = json!({"conversation": made["conversation"]});
    server.api("member.ban", with(team.clone(), json!({"users": ["bob"]})));
    let records =
        [group("team", &["alice", "bob", "carol"]), message("team", 1, "alice", "secret")];
    attempt(&server, &records, "").assert_failed(1, "--merge");
    assert_eq!(texts(&server, "dave", &team), json!([]));

    attempt(&server, &records, "--merge").assert_failed(1, "\"bob\" is banned");
    assert_eq!(texts(&server, "carol", &team), json!(["secret"]));
    assert_eq!(conversations(&server, "bob").len(), 0);
}

#[test]
fn a_restored_backup_knows_what_was_imported_before_it() {
    let mut server = Deployment::unlimited("");
    let records = [
        group("team", &["bob"]),
        message("team", 1, "bob", "saved"),
        message("team", 2, "bob", "lost"),
    ];
    import(&server, &records[..2], "");
    assert_eq!(server.cli("backup all.backup").code, Some(0));
    import(&server, &records, "");
    server.stop();
    let restored = server.on_data("restore all.backup --force");
    assert_eq!(restored.code, Some(0), "{restored:?}");
    server.start_again();
    assert_eq!(
        import(&server, &records, "")["messages"],
        json!({"found": 2, "new": 1, "present": 1})
    );
    let mut bob = server.login("bob");
    crate::search::until_finds(&mut bob, crate::search::query("saved"), &["saved"]);
    assert_eq!(texts(&server, "bob", &titled(&server, "bob", "team")), json!(["saved", "lost"]));
}
