//! The two orders, and their pages.

use serde_json::{Value, json};

use super::{assert_finds, query, restart, search, search_until, until_finds};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, assert_error, id},
};

fn ids(hits: &[Value]) -> Vec<u64> {
    hits.iter().map(id).collect()
}

#[test]
fn pages_have_no_gap_or_repeat_in_either_order() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let send = |number: usize| {
        let text = "word ".repeat(1 + number % 3) + &"other ".repeat(number % 4);
        json!({"to": format!("peer{}", number % 12), "body": text})
    };
    // Some are then in the files and some in memory, and many share a millisecond or a score.
    let mut sent = alice.all_ok("message.send", (0..70).map(send));
    drop(alice);
    restart(&mut server, "");
    let mut alice = server.login("alice");
    sent.extend(alice.all_ok("message.send", (70..120).map(send)));
    let mut newest_first = ids(&sent);
    newest_first.sort_by(|a, b| b.cmp(a));
    search_until(&mut alice, query("word"), |found| ids(&found.hits) == newest_first);
    assert_eq!(alice.ok("message.search", query("word"))["messages"].as_array().unwrap().len(), 50);

    for sort in ["newest", "relevance"] {
        let request = |limit: usize| json!({"query": "word", "sort": sort, "limit": limit});
        let all = ids(&search(&mut alice, request(200)).hits);
        assert_eq!((all.len(), all == newest_first), (sent.len(), sort == "newest"));
        for limit in [1, 7, 60] {
            assert_eq!(ids(&search(&mut alice, request(limit)).hits), all, "{sort} by {limit}");
        }
        assert_eq!(alice.ok("message.search", request(120)).get("next_page_token"), None);
    }

    // Neither a new message nor the loss of the one that the token names shifts the later pages.
    let first = alice.ok("message.search", json!({"query": "word", "limit": 10}));
    let last = &first["messages"][9];
    alice.ok("message.delete", json!({"conversation": last["conversation"], "seq": last["seq"]}));
    alice.ok("message.send", json!({"to": "peer0", "body": "word late"}));
    until_finds(&mut alice, query("late"), &["word late"]);
    let resorted =
        json!({"query": "word", "sort": "relevance", "page_token": first["next_page_token"]});
    assert_error(&alice.call("message.search", resorted), "bad_request", Some("page_token"));
    let rest = search(&mut alice, json!({"query": "word", "page_token": first["next_page_token"]}));
    assert_eq!(ids(&rest.hits), newest_first[10..]);
}

#[test]
fn relevance_goes_by_the_message_and_the_query_alone() {
    let server = Deployment::unlimited("");
    let [mut alice, mut carol] = login(&server, ["alice", "carol"]);
    let chat = Chat::group(&mut alice, &[]);
    // In each pair the better one is older, so that neither wins by being new.
    let pairs = [
        ("green tea", ["we had some green tea after the long walk", "tea green"]),
        ("plum", ["plum plum pie", "plum cherry pie"]),
        ("car", ["car park", "carpet park"]),
        ("fig", ["one fig", "one fig among a great many other words"]),
    ];
    chat.say_all(&mut alice, pairs.map(|(_, texts)| texts).as_flattened());
    chat.say_all(&mut alice, &["kiwi kiwi lime", "kiwi lime lime", "equal one", "equal two"]);
    let relevant = |text| json!({"query": text, "sort": "relevance"});
    until_finds(&mut alice, relevant("equal"), &["equal two", "equal one"]);
    for (text, texts) in pairs {
        assert_finds(&mut alice, relevant(text), &texts);
    }

    // A ranking that favours rare words would tell Alice which word others use.
    let before = search(&mut alice, relevant("lime kiwi"));
    assert_eq!(before.hits.len(), 2);
    let common = if before.texts()[0] == "kiwi kiwi lime" { "kiwi" } else { "lime" };
    let sends = (0..40).map(|peer| json!({"to": format!("peer{peer}"), "body": common}));
    carol.all_ok("message.send", sends);
    until_finds(&mut carol, query(common), &[common; 40]);
    assert_finds(&mut alice, relevant("lime kiwi"), &before.texts());
}
