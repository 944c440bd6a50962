//! A later input that does not agree with an earlier one.

use std::fs;

use serde_json::json;

use super::{
    slack::{Files, import_zip, said, small, zipped},
    *,
};

/// Ann has written one message on that day, whose text is the day.
fn export(list: &str, id: &str, members: &[&str], day: u32) -> Files {
    let message = said(day.into(), "ANN", &day.to_string(), json!({}));
    small(list, json!({"id": id, "members": members}), day, &[message])
}

#[test]
fn a_later_export_shows_nothing_to_those_who_have_lost_access() {
    let server = Deployment::unlimited("");
    let run = |files: &Files, flags: &str| import_zip(&server, "", files, flags);
    let public = export("channels", "C1", &["ANN", "BEN"], 1);
    run(&public, "--json").json();
    let chat = titled(&server, "ann", "C1");
    let private = export("groups", "C1", &["ANN"], 2);
    run(&public, "--private").assert_failed(1, "more open here");
    run(&private, "").assert_failed(1, "more open here");
    assert_eq!(texts(&server, "a stranger", &chat), json!(["1"]));

    server
        .api("conversation.update", with(chat.clone(), json!({"join": "invite", "listed": false})));
    server.api("member.add", with(chat.clone(), json!({"users": ["added here"]})));
    for flags in ["--dry-run", ""] {
        run(&private, flags).assert_failed(1, "an earlier import added \"ben\", whom");
    }
    assert_eq!(texts(&server, "ben", &chat), json!(["1"]));
    // With no new message there is nothing to hide.
    run(&export("groups", "C1", &["ANN"], 1), "--json").json();
    server.api("member.remove", with(chat.clone(), json!({"users": ["ben"]})));
    run(&private, "--json").json();
    assert_eq!(texts(&server, "ann", &chat), json!(["1", "2"]));

    // Of two exports in one run, the later has the members.
    let earlier = zipped("", &export("groups", "G2", &["ANN", "BEN"], 1));
    fs::write(server.file("earlier.zip"), earlier).unwrap();
    run(&export("groups", "G2", &["ANN"], 2), "earlier.zip").assert_failed(0, "\"ben\" is not one");
    assert_eq!(texts(&server, "ann", &titled(&server, "ann", "G2")), json!(["1", "2"]));
    assert_eq!(conversations(&server, "ben").len(), 0);

    // A further piece of a history need not name the members again.
    let crowd = Vec::from_iter((0..70).map(|number| format!("user{number}")));
    import(&server, &[group("split", &crowd), message("split", 1, "user0", "one")], "");
    let piece = |members| [group("split", members), message("split", 2, "user0", "two")];
    attempt(&server, &piece(&crowd[1..]), "").assert_failed(1, "added \"user0\", whom");
    assert_eq!(attempt(&server, &piece(&crowd[..0]), "").code, Some(0));
    assert_eq!(texts(&server, "user1", &titled(&server, "user1", "split")), json!(["one", "two"]));
}

#[test]
fn users_keep_their_ids_and_a_pair_keeps_the_messages_of_every_source() {
    let server = Deployment::unlimited("");
    let mut first = export("channels", "C1", &["ANN", "BEN"], 1);
    first.extend(export("dms", "D1", &["ANN", "BEN"], 1).split_off(1));
    import_zip(&server, "", &first, "--json").json();
    fs::write(server.file("map.csv"), "ann,17").unwrap();
    for (files, flags) in [
        (&first, "--slack-users email --skip-invalid"),
        (&first, "--slack-users name --user-map map.csv"),
        (&export("channels", "C1", &["ANN", "BEN"], 2), "--slack-users email"),
    ] {
        import_zip(&server, "", files, flags).assert_failed(1, "gave these users other ids");
    }
    assert_eq!(["ann@example.com", "17"].map(|user| conversations(&server, user).len()), [0, 0]);

    let numbered = |chat, id: u64, at, from, thread: Option<u64>| {
        with(message(chat, at, from, &format!("{chat}{id}")), json!({"id": id, "thread": thread}))
    };
    let both = [
        direct("a", ["v", "w"]),
        direct("b", ["w", "v"]),
        numbered("a", 1, 1, "v", None),
        numbered("b", 1, 2, "v", None),
        numbered("a", 2, 3, "v", None),
        numbered("b", 2, 4, "v", Some(1)),
        json!({"type": "read", "conversation": "a", "user": "w", "message": 1}),
    ];
    assert_eq!(import(&server, &both, "")["conversations"]["found"], 1);
    assert_eq!(conversations(&server, "w")[0]["unread"], 2);
    assert_eq!(import(&server, &both, "")["messages"]["present"], 4);
    import(&server, &[direct("c", ["v", "w"]), numbered("c", 1, 5, "w", None)], "");
    let all = history(&server, "v", &json!({"to": "w"}));
    assert_eq!(each(&all, "/body/text"), json!(["a1", "b1", "a2", "b2", "c1"]));
    assert_eq!(all[3]["thread_seq"], 2);
}
