//! `feed.list`.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{Chat, FEED, column, login, paged, paged_with};
use crate::support::{Deployment, id, numbered};

fn ids(posts: &[Value]) -> Vec<u64> {
    posts.iter().map(id).collect()
}

#[test]
fn the_feed_pages_without_gap_or_repeat_while_posts_arrive_and_are_deleted() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    assert_eq!(bob.ok("feed.list", json!({})), json!({"messages": []}));
    let channels = ["busy", "large", "quiet", "empty", "left", "other"]
        .map(|title| Chat::channel(&mut alice, title, []));
    let [busy, large, quiet, _, left, other] = &channels;
    let mut posts = vec![quiet.say(&mut alice, "the oldest")];
    for _ in 0..5 {
        posts.extend(busy.say_all(&mut alice, &numbered(0..30)));
        posts.extend(large.say_all(&mut alice, &vec!["x".repeat(30_000); 8]));
        left.say(&mut alice, "no longer followed");
        other.say(&mut alice, "never followed");
    }
    channels[..5].iter().for_each(|channel| channel.follow(&mut bob));
    left.unfollow(&mut bob);
    Chat::group(&mut alice, &["bob"]).say(&mut alice, "no post");

    // More in a row than a page or the cache holds, the newest among them.
    alice.all_ok("message.delete", (110..=150).map(|seq| busy.with(json!({"seq": seq}))));
    posts.retain(|post| post["conversation"] != busy.id || post["seq"].as_u64() < Some(110));
    for limit in [200, 33, 7] {
        posts.sort_by_key(|post| Reverse(id(post)));
        let mut new = Vec::new();
        let listed = paged_with(&mut bob, FEED, json!({"limit": limit}), |bob, so_far| {
            new.extend([busy, quiet].map(|channel| channel.say(&mut alice, "new")));
            if so_far.len() + 2 < posts.len() {
                let next = posts.remove(so_far.len());
                alice.ok(
                    "message.delete",
                    json!({"conversation": next["conversation"], "seq": next["seq"]}),
                );
            }
            bob.barrier();
        });
        assert_eq!(ids(&listed), ids(&posts), "in pages of {limit}");
        assert!(!new.is_empty());
        posts.append(&mut new);
    }
    posts.sort_by_key(|post| Reverse(id(post)));
    assert_eq!(ids(&paged(&mut bob, FEED, json!({}))), ids(&posts));
    assert!(bob.largest_frame < 300 * 1024, "a frame took {} bytes", bob.largest_frame);

    // Pipelined, so that the cache has no time to hear of it otherwise.
    for body in numbered(0..20) {
        let seq = quiet.say(&mut alice, "draft")["seq"].take();
        let top = json!({"limit": 1});
        assert_eq!(alice.ok("feed.list", top.clone())["messages"][0]["body"], "draft");
        let edit = alice.request("message.edit", quiet.with(json!({"seq": seq, "body": body})));
        let read = alice.request("feed.list", top);
        assert_eq!(alice.answer(edit)["rev"], 1);
        assert_eq!(alice.answer(read)["messages"][0]["body"], body);
    }
    assert_eq!(paged(&mut bob, FEED, json!({}))[0], quiet.messages(&mut bob).pop().unwrap());
}

#[test]
fn a_thousand_requests_to_a_cold_cache_read_each_channel_once_on_each_node() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let channels = ["m0", "m1", "m2", "m3", "m4"].map(|title| {
        let channel = Chat::channel(&mut alice, title, []);
        channel.say_all(&mut alice, &[title; 2]);
        channel
    });
    server.kill_and_restart();

    // He follows only now, because `hello` would have filled the cache.
    let mut readers = login(&server, ["bob"; 20]);
    channels.iter().for_each(|channel| channel.follow(&mut readers[0]));
    readers.iter_mut().for_each(|reader| _ = reader.take_events(5));
    assert_eq!(server.metric("tidings_channel_reads_total"), 0);
    for _ in 0..50 {
        readers.iter_mut().for_each(|reader| _ = reader.request("feed.list", json!({})));
    }
    for reader in &mut readers {
        for _ in 0..50 {
            let page = reader.next_answer();
            assert_eq!(
                column(page["messages"].as_array().unwrap(), "body").concat(),
                "m4m4m3m3m2m2m1m1m0m0"
            );
        }
    }
    assert_eq!(server.metric("tidings_channel_reads_total"), 5 * server.node_count() as u64);
}
