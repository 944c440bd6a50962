//! What is erased, deleted with its conversation or past the retention period leaves the disk.

use serde_json::json;

use crate::{
    conversations::{Chat, login},
    support::{Deployment, Marker, eventually},
};

#[test]
fn an_erased_users_name_and_words_and_deleted_and_old_messages_leave_the_data_folder() {
    let mut server = Deployment::unlimited("");
    let [name, direct, draft, in_group, deleted, old, kept] = [(); 7].map(|()| Marker::random());
    let [mut alice, mut user] = login(&server, ["alice", &name.0]);
    Chat::direct(&mut user, "alice", &direct.0);
    user.ok("contact.add", json!({"user": "alice"}));
    user.ok("settings.set", json!({"presence": "nobody"}));
    user.ack();
    // Another user, since a group's members keep events that name him.
    let [mut bob] = login(&server, ["bob"]);
    let group = Chat::group(&mut alice, &["bob", "carol"]);
    group.say(&mut bob, &draft.0);
    group.remove(&mut alice, &["carol"]);
    group.edit(&mut bob, 1, &in_group.0);
    group.say(&mut alice, &old.0);
    let channel = Chat::channel(&mut alice, &deleted.0, [&mut bob]);
    channel.say(&mut alice, &deleted.0);
    group.ok(&mut alice, "conversation.update", json!({"title": kept.0}));
    let data = server.data();
    assert!(
        [&name, &direct, &draft, &in_group, &deleted, &old]
            .iter()
            .all(|marker| marker.is_in(&data))
    );

    server.api("conversation.delete", channel.with(json!({})));
    let users = [&*name.0, "bob"].map(|user| json!({"user": user}));
    users.iter().for_each(|user| _ = server.api("user.erase", user.clone()));
    eventually("both are erased", || {
        users.iter().all(|user| server.api("user.get", user.clone())["erasing"] == false)
    });
    server.stop();
    server.setup = server.setup.clone().flags("--compact-every 200ms");
    server.start_again();
    for (what, marker) in [
        ("name", name),
        ("direct", direct),
        ("draft", draft),
        ("edit", in_group),
        ("channel", deleted),
    ] {
        eventually(&format!("the {what} is gone"), || !marker.is_in(&data));
    }
    assert!(old.is_in(&data));

    server.stop();
    server.setup = server.setup.clone().flags("--history-retention 1s");
    server.start_again();
    eventually("the old message is gone", || !old.is_in(&data));
    assert!(kept.is_in(&data));
}
