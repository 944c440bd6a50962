//! What `tidings restore` carries over from the data that it replaces.

use serde_json::{Value, json};

use crate::{
    conversations::{Chat, lines, login},
    support::{Deployment, Finished, Process, Socket, eventually, fresh_token, keys, run, token},
};

fn status(server: &Deployment, user: &str) -> Value {
    server.api("user.get", json!({"user": user}))
}

/// The code with which a `hello` with the user's old token is closed.
fn refusal(server: &Deployment, user: &str) -> u16 {
    let mut socket = server.socket();
    socket.call("hello", json!({"token": token(user)}));
    socket.close_code()
}

fn login_anew(server: &Deployment, user: &str) -> Socket {
    server.login_with(user, json!({"token": fresh_token(user), "start": "now"}))
}

#[test]
fn bans_revocations_and_erasures_outlast_a_restore_which_spares_a_later_holder_of_the_name() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut eve, mut late] = login(&server, ["alice", "eve", "late"]);
    let (away, group) = (alice.cursor(), Chat::group(&mut alice, &["eve", "late"]));
    group.say(&mut alice, "stays");
    for erased in [&mut eve, &mut late] {
        group.say(erased, "secret");
        erased.say("alice", "secret");
    }
    server.api("user.ban", json!({"user": "pardoned"}));
    server.cli("backup before --json").json();

    let changes = [
        ("ban", "banned"),
        ("unban", "pardoned"),
        ("revoke", "robbed"),
        ("erase", "eve"),
        ("erase", "newcomer"),
    ];
    for (verb, user) in changes {
        server.api(&format!("user.{verb}"), json!({"user": user}));
    }
    for user in ["eve", "newcomer"] {
        eventually("the erasure ends", || status(&server, user)["erasing"] == false);
    }
    let statuses = |server: &Deployment| changes.map(|(_, user)| status(server, user));
    let expected = statuses(&server);
    login_anew(&server, "eve").say("bob", "of the later holder");
    server.cli("backup after --json").json();
    server.api("user.erase", json!({"user": "late"}));
    server.stop();

    // By then a keyspace has lost all its old rows.
    let mut interrupted = Process::spawn(&mut server.command_on_data("restore before --force"));
    eventually("the backup is loaded", || interrupted.stderr().contains("Repeating the erasures"));
    interrupted.kill();
    let restored = server.on_data("restore before --force --json").json();
    assert_eq!(restored["carried_over"], json!({"bans": 2, "revocations": 1, "erasures": 3}));
    assert_eq!(restored["must_repeat"], Value::Null);

    server.start_again();
    assert_eq!(status(&server, "late")["erasing"], false);
    assert_eq!(
        lines(&group.messages(&mut server.login("alice"))),
        ["seq=1 from=alice body=stays", "seq=2 rev=1 deleted=true", "seq=3 rev=1 deleted=true"]
    );
    let replayed = json!(server.login_with("alice", json!({"cursor": away})).events).to_string();
    assert!(replayed.contains("stays") && !replayed.contains("secret"), "{replayed}");
    assert_eq!(statuses(&server), expected);
    let refusals = ["banned", "robbed", "eve"].map(|user| refusal(&server, user));
    assert_eq!(refusals, [4501, 4500, 4500]);
    server.login("pardoned");
    assert_eq!(server.api("user.export", json!({"user": "eve"}))["conversations"], json!([]));
    assert_eq!(group.say(&mut server.login("alice"), "next")["seq"], 4);
    // A backup would be refused if the restore had left its notes behind.
    server.cli("backup again --json").json();

    server.stop();
    let restored = server.on_data("restore after --force --json").json();
    assert_eq!(restored["carried_over"], json!({"bans": 0, "revocations": 0, "erasures": 1}));
    server.start_again();
    assert_eq!(keys(&login_anew(&server, "eve").history("bob")), ["of the later holder"]);
}

#[test]
fn a_restore_says_what_to_repeat_if_the_data_is_absent_older_or_another_services() {
    let (source, mut other) = (Deployment::start(), Deployment::start());
    let [early, later] = ["early", "later"].map(|name| source.file(name).display().to_string());
    source.cli(&format!("backup {early} --json")).json();
    other.api("user.ban", json!({"user": "alice"}));
    other.stop();
    let assert_asks = |finished: Finished, why: &str| {
        finished.assert_failed(0, "repeat any bans, revocations and erasures since 20");
        let said = finished.json()["must_repeat"].take();
        assert!(said.as_str().unwrap().contains(why), "{said}");
    };
    assert_asks(other.on_data(&format!("restore {early} --force --json")), "same service");
    other.start_again();
    assert_eq!(status(&other, "alice")["banned"], false);
    other.stop();

    source.login("alice").say("bob", "later");
    source.cli(&format!("backup {later} --json")).json();
    assert_asks(other.on_data(&format!("restore {later} --force --json")), "older");

    let mut into_nothing = source.setup.command();
    into_nothing.args(["restore", "--json", &later, "--data"]).arg(other.file("new"));
    assert_asks(run(&mut into_nothing), "no data");
}

mod embedded {
    use super::*;

    #[test]
    fn a_damaged_folder_gives_the_bans_that_can_be_read_and_the_restore_names_the_rest() {
        let mut server = Deployment::start();
        server.cli("backup b --json").json();
        server.api("user.ban", json!({"user": "mallory"}));
        server.stop();
        // The table of checkpoints.
        std::fs::remove_file(server.data().join("tables/keyspaces/2/current")).unwrap();
        let restored = server.on_data("restore b --force");
        for words in ["repeat any bans", "could not be read", "keyspaces/2"] {
            restored.assert_failed(0, words);
        }
        assert!(restored.stdout.contains("Carried over: bans 1,"), "{restored:?}");
        server.start_again();
        assert_eq!(refusal(&server, "mallory"), 4501);
    }
}
