//! The rows of reactions to a channel's posts, which no request lists.

use std::collections::BTreeSet;

use tidings_schema::reactions::Reactors;

use super::*;
use crate::features::{erasure::EraseFromMessage, follows::Follow, reactions::React};

fn react(seq: u64, reaction: &str, on: bool) -> Unaddressed {
    here(React { seq, reaction: user(reaction), on })
}

#[tokio::test]
async fn reactions_go_with_their_post_however_it_goes() {
    let mut lane = Lane::with(Kind::Channel).await;
    lane.ok(Some("alice"), (1..=200).map(send)).await;
    // Two full pages of the index, and some more on page 0.
    for fan in 0..70 {
        let reactions = [1, 2, 3, 200].map(|seq| react(seq, "+1", true));
        lane.ok(Some(&format!("fan {fan}")), [here(Follow)].into_iter().chain(reactions)).await;
    }
    const ROWS_PER_POST: usize = 70 + 3;
    lane.ok(Some("alice"), [react(4, "+1", true), delete(4)]).await;
    lane.ok(Some("alice"), [react(5, "+1", true), react(5, "+1", false)]).await;
    assert_eq!(lane.rows_in(Table::Reactions).await.len(), 4 * ROWS_PER_POST);

    let erase = here(EraseFromMessage { user: user("alice"), seq: 3 });
    for (command, posts) in
        [(here(Trim { floor: 1 }), 3), (delete(2), 2), (erase, 1), (here(DeleteConversation), 0)]
    {
        lane.restart().await;
        lane.ok(None, [command]).await;
        lane.ok(None, [here(Purge), here(Purge)]).await;
        lane.finish_jobs().await;
        assert_eq!(lane.rows_in(Table::Reactions).await.len(), posts * ROWS_PER_POST);
    }
}

#[tokio::test]
async fn spellings_that_were_stored_apart_are_removed_together() {
    let (plain, selected) = ("👍", "👍\u{FE0F}");
    let mut lane = Lane::with(Kind::Channel).await;
    let channel = lane.target.conversation;
    lane.ok(Some("alice"), [send(1)]).await;
    lane.ok(Some("bob"), [here(Follow)]).await;
    let mut post = lane.store.get(tables::message(channel, 1)).await.unwrap().unwrap();
    for (reaction, count) in [(plain, 1), (selected, 2)] {
        post.reactions.insert(user(reaction), Reactors { count, ..Reactors::default() });
    }
    let rows = [
        tables::message(channel, 1).put(&post),
        tables::reactions(channel, 1, &user("alice")).put(&[plain, selected].map(user).into()),
        tables::reactions(channel, 1, &user("bob")).put(&BTreeSet::from([user(selected)])),
    ];
    lane.store.write(&rows, Clock::default().now_ms()).await.unwrap();

    for (who, on, counts) in [("bob", true, &[3][..]), ("alice", false, &[1]), ("bob", false, &[])]
    {
        lane.ok(Some(who), [react(1, plain, on)]).await;
        let post = lane.store.get(tables::message(channel, 1)).await.unwrap().unwrap();
        assert_eq!(Vec::from_iter(post.reactions.values().map(|all| all.count)), counts);
    }
    assert_eq!(lane.rows_in(Table::Reactions).await.len(), 0);
}
