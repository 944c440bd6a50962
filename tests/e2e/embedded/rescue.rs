//! Whichever table has lost a block, the data that `tidings check` saves is safe to go on with.

use serde_json::{Value, json};
use tidings_protocol::limits::INBOX_MEMBERS;
use tidings_schema::tables::Table;

use super::{contents, flip, restart_and_flush};
use crate::{
    conversations::{Chat, column, login},
    support::{Deployment, eventually, keys},
};

struct Rescued {
    server: Deployment,
    /// A group, a channel and a direct conversation of Alice and Bob, each with two messages.
    chats: [Value; 3],
    /// Bob's, from before the messages.
    cursor: String,
    said: String,
}

/// Each table is so small that its one block holds all of its rows.
fn rescued_after_losing(table: Table) -> Rescued {
    let mut server = Deployment::unlimited("");
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    let cursor = bob.cursor();
    let group = json!({"members": ["bob", "gone"], "title": "ours", "history": "all"});
    let group = alice.ok("group.create", group)["conversation"].clone();
    alice.ok("member.remove", json!({"conversation": group, "users": ["gone"]}));
    let channel = alice.ok("channel.create", json!({"title": "news"}))["conversation"].clone();
    bob.ok("channel.follow", json!({"conversation": channel}));
    bob.ok("settings.set", json!({"presence": "nobody"}));
    bob.ok("block.add", json!({"user": "mallory"}));
    server.api("user.ban", json!({"user": "mallory"}));
    let direct = alice.say("bob", "1")["conversation"].clone();
    for (chat, key) in
        [(&group, "1"), (&channel, "1"), (&group, "2"), (&channel, "2"), (&direct, "2")]
    {
        alice.ok("message.send", json!({"conversation": chat, "key": key, "body": key}));
    }
    let said = lose_and_rescue(&mut server, table);
    Rescued { server, chats: [group, channel, direct], cursor, said }
}

/// Damages the table's first block, and restores what is left. Returns what the check said.
fn lose_and_rescue(server: &mut Deployment, table: Table) -> String {
    restart_and_flush(server);
    server.stop();
    let folder = server.data().join(format!("tables/keyspaces/{}/tables", table as usize + 1));
    let files = contents(&folder);
    assert!(!files.is_empty(), "{table:?}");
    files.keys().for_each(|file| flip(file, 40 * 8));

    let check = server.on_data("check --save rescued");
    let named = format!("has lost rows of the table `{}`", table.shape().name);
    assert!(check.code == Some(1) && check.stdout.contains(&named), "{check:?}");
    let restored = server.on_data("restore rescued --force");
    assert_eq!(restored.code, Some(0), "{restored:?}");
    server.start_again();
    check.stdout
}

#[test]
fn conversations_go_on_with_their_members_and_history_whatever_is_lost() {
    use Table::*;
    for table in [Conversations, Memberships, Rosters, Followers, ChannelHeads, Inbox, Log] {
        let Rescued { mut server, chats, cursor, said } = rescued_after_losing(table);
        let mut bob = server.login_with("bob", json!({"cursor": cursor}));
        assert_eq!(bob.notice("reset")["reason"], "rewound", "{table:?}");
        let mut alice = server.login("alice");
        for chat in &chats {
            let sent =
                alice.ok("message.send", json!({"conversation": chat, "key": "3", "body": 3}));
            assert_eq!((&sent["seq"], &bob.take_events(1)[0]["seq"]), (&json!(3), &json!(3)));
            let history = bob.ok("message.list", json!({"conversation": chat}));
            assert_eq!(keys(history["messages"].as_array().unwrap()), ["1", "2", "3"], "{table:?}");
        }
        server.login("carol").ok("channel.follow", json!({"conversation": chats[1]}));
        for (chat, expected) in chats.iter().zip(["alice bob", "alice bob carol", "alice bob"]) {
            let listed = server.api("member.list", json!({"conversation": chat}));
            let members = listed["members"].as_array().unwrap().iter();
            let mut names: Vec<_> = members.map(|one| one["user"].as_str().unwrap()).collect();
            names.sort_unstable();
            assert_eq!(names.join(" "), expected, "{table:?}");
        }
        let names_group = said.contains(&format!("conversation {}", chats[0].as_str().unwrap()));
        assert_eq!(names_group, [Conversations, Memberships].contains(&table), "{said}");
        server.stop_and_check();
    }
}

#[test]
fn a_large_group_goes_on_whatever_is_lost() {
    use Table::*;
    for table in [Conversations, Memberships, Rosters, Followers, ChannelHeads] {
        let mut server = Deployment::unlimited("");
        let mut members = Vec::from_iter((0..INBOX_MEMBERS).map(|at| format!("other{at:02}")));
        members.extend(["bob", "gone"].map(String::from));
        let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
        let group =
            Chat::create(&mut alice, "group", json!({"members": members, "history": "all"}));
        group.say_all(&mut alice, &["1", "2"]);
        group.remove(&mut alice, &["gone"]);
        group.ok(&mut bob, "conversation.preferences", json!({"private_data": "mine"}));
        lose_and_rescue(&mut server, table);

        let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
        assert_eq!(group.say(&mut alice, "3")["seq"], 3, "{table:?}");
        assert_eq!(column(&group.events(&mut bob, 1), "body"), ["3"], "{table:?}");
        assert_eq!(column(&group.messages(&mut bob), "body"), ["1", "2", "3"], "{table:?}");
        assert!(table == Memberships || group.get(&mut bob)["private_data"] == "mine", "{table:?}");
        // A newcomer must not get the number of a member.
        group.add(&mut alice, &["carol"]);
        members.retain(|user| user != "gone");
        members.extend(["alice", "carol"].map(String::from));
        members.sort();
        assert_eq!(column(&group.members(&mut alice), "user"), members, "{table:?}");
        assert_eq!(group.ok(&mut alice, "member.list", json!({}))["total"], members.len());
        server.stop_and_check();
    }
}

#[test]
fn an_erasure_finds_a_name_in_a_history_whose_index_was_lost() {
    let Rescued { server, chats, .. } = rescued_after_losing(Table::NamedIn);
    let list = json!({"actor": "alice", "conversation": chats[0], "changes": true});
    let is_named = || server.api("message.list", list.clone()).to_string().contains("gone");
    assert!(is_named());
    server.api("user.erase", json!({"user": "gone"}));
    eventually("the name is gone", || !is_named());
}

#[test]
fn a_user_whose_settings_are_lost_is_hidden() {
    let Rescued { server, said, .. } = rescued_after_losing(Table::Settings);
    assert_eq!(server.login("bob").ok("settings.get", json!({}))["settings"]["presence"], "nobody");
    assert!(said.contains("hidden from everybody") && said.contains("bob"), "{said}");
}

#[test]
fn lost_bans_and_blocks_are_called_that() {
    assert!(rescued_after_losing(Table::Access).said.contains("Bans and revocations of any age"));
    assert!(rescued_after_losing(Table::Blocks).said.contains("Blocks are lost"));
}

#[test]
fn tenants_stay_apart_whatever_is_lost() {
    for table in [Table::Dataset, Table::Conversations, Table::Listings] {
        let mut server = Deployment::unlimited("--tenant-claim org");
        let news = server.api("channel.create", json!({"actor": "acme/ann", "title": "News"}));
        lose_and_rescue(&mut server, table);
        let as_user = |actor| json!({"actor": actor, "conversation": news["conversation"]});
        assert_eq!(server.call("message.list", as_user("zeta/eve")).status, 404, "{table:?}");
        server.api("channel.follow", as_user("acme/bob"));
        let listed =
            |actor| server.api("directory.list", json!({"actor": actor}))["conversations"].take();
        assert_eq!(
            (listed("zeta/eve"), &listed("acme/cy")[0]["members"]),
            (json!([]), &json!(2)),
            "{table:?}"
        );
    }
}
