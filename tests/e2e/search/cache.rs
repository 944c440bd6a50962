//! The cache of recent queries.

use serde_json::json;

use super::{assert_finds, query, restart, search_until, until_finds, until_ready};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Socket},
};

/// The hits and misses that `work` causes.
fn lookups(server: &Deployment, work: impl FnOnce()) -> [u64; 2] {
    let counts =
        || ["hits", "misses"].map(|it| server.metric(&format!("tidings_search_cache_{it}_total")));
    let before = counts();
    work();
    let after = counts();
    [after[0] - before[0], after[1] - before[1]]
}

#[test]
fn equal_queries_do_the_work_once_and_a_cached_answer_is_checked_again() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let chat = Chat::group(&mut alice, &["bob"]);
    chat.say_all(&mut alice, &["apple one", "apple two", "apple three", "pear"]);
    until_finds(&mut alice, query("pear"), &["pear"]);
    drop(alice);
    // Writing the index ends the cache, and after a restart there is nothing left to write.
    restart(&mut server, "");
    until_ready(server.node(0));
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    search_until(&mut bob, query("warm"), |_| true);

    let apples = ["apple three", "apple two", "apple one"];
    let ask = |socket: &mut Socket| assert_finds(socket, query("apple"), &apples);
    assert_eq!(lookups(&server, || ask(&mut bob)), [0, 1]);
    // In a cluster, one of these is on another gateway.
    let mut others = login(&server, ["bob"; 8]);
    assert_eq!(lookups(&server, || others[..2].iter_mut().for_each(ask)), [2, 0]);

    let together = lookups(&server, || {
        let asked = others.each_mut().map(|bob| bob.request("message.search", query("pear")));
        for (bob, reference) in others.iter_mut().zip(asked) {
            assert_eq!(bob.answer(reference)["messages"][0]["body"], "pear");
        }
    });
    assert_eq!(together, [7, 1]);

    chat.delete(&mut alice, 1);
    chat.edit(&mut alice, 2, "plum");
    bob.barrier();
    assert_finds(&mut bob, query("apple"), &["apple three"]);
    chat.say(&mut alice, "apple four");
    until_finds(&mut bob, query("apple"), &["apple four", "apple three"]);
    chat.ok(&mut bob, "member.remove", json!({"users": ["bob"]}));
    assert_finds(&mut bob, query("apple"), &[]);
}
