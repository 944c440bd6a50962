//! What an erasure finds, and leaves, in the tables.

use tidings_protocol::limits::CONTACTS_PER_USER;

use super::*;
use crate::{
    command::LaneClient,
    features::{
        erasure::{BeginErasure, EraseFromDirect},
        reactions::React,
        relations::SetContact,
    },
};

#[tokio::test]
async fn an_erasure_finds_contacts_by_their_mirrors_and_leaves_the_name_in_no_lasting_row() {
    let (alice, bob, carol) = (user("alice"), user("the erased"), user("carol"));
    let mut lane = Lane::new(ids::direct(&alice, &bob), Some(bob.clone())).await;
    lane.ok(Some("alice"), [send(1), here(SetContact { on: true })]).await;
    let old = [(&carol, &bob), (&carol, &alice), (&bob, &carol)]
        .map(|(owner, contact)| {
            [
                tables::contacts(owner).at(contact.clone()).put(&()),
                tables::contact_mirror(owner, contact).put(owner),
            ]
        })
        .concat();
    lane.store.write(&old, Clock::default().now_ms()).await.unwrap();

    let erase = BeginErasure { user: bob.clone(), revoke_before: 1 };
    LaneClient::new(&lane.running.0, Lanes::ONE).commit_one(&Actor::SYSTEM, erase).await.unwrap();
    lane.finish_jobs().await;
    let contacts = lane.store.whole_set(tables::contacts(&carol), CONTACTS_PER_USER).await;
    assert_eq!(contacts.unwrap(), [alice]);
    assert_eq!(lane.stored(1).await.0, Some(1));
    for table in Table::ALL {
        for row in lane.rows_in(*table).await.iter().filter(|row| row.expires_at.is_none()) {
            assert!(!format!("{row:?}").contains(&*bob), "{row:?}");
        }
    }
}

#[tokio::test]
async fn a_direct_conversation_is_paired_again_in_the_batch_that_a_user_leaves_it_in() {
    let (alice, bob) = (user("alice"), user("bob"));
    let id = ids::direct(&alice, &bob);
    let mut lane = Lane::new(id, Some(bob.clone())).await;
    lane.ok(Some("alice"), [send(1)]).await;
    lane.restart().await;
    // A message has come since the janitor looked, so it is not deleted.
    let erase = here(EraseFromDirect { user: bob.clone(), only_theirs_through: Some(0) });
    lane.ok(Some("alice"), [erase, send(2)]).await;
    let member = lane.store.get(tables::membership(&bob, id)).await.unwrap().unwrap();
    assert_eq!((member.hidden_seq, member.head.floor, member.head.seq), (1, 0, 2));
}

#[tokio::test]
async fn an_erasure_takes_reactions_out_of_the_revisions_kept_for_former_members() {
    let mut lane = Lane::with(Kind::Group).await;
    let react = |seq, on| here(React { seq, reaction: "+1".parse().unwrap(), on });
    lane.ok(None, [add(&["bob", "carol", "dave"])]).await;
    lane.ok(Some("alice"), [send(1), send(2), send(3), react(1, true)]).await;
    lane.ok(Some("bob"), [react(1, true), react(2, true), react(3, true)]).await;
    lane.ok(None, [remove(&["carol"])]).await;
    // These two messages then name him only in a revision.
    lane.ok(Some("bob"), [react(2, false), react(3, false)]).await;
    lane.ok(Some("alice"), [delete(3)]).await;

    let erase = BeginErasure { user: user("bob"), revoke_before: 1 };
    LaneClient::new(&lane.running.0, Lanes::ONE).commit_one(&Actor::SYSTEM, erase).await.unwrap();
    lane.finish_jobs().await;
    let mut kept = Vec::new();
    for seq in 1..=3 {
        let revisions = tables::revisions(lane.target.conversation, seq);
        for (_, old) in lane.store.scan(revisions, Range::first(9)).await.unwrap() {
            let reactors = old.reactions.into_values().map(|one| (one.count, one.users));
            kept.push((old.body, Vec::from_iter(reactors)));
        }
    }
    let body = |number: u8| Json::of(&number).ok();
    assert_eq!(kept, [(body(1), vec![(1, [user("alice")].into())]), (body(2), vec![])]);
    assert!(lane.rows_in(Table::Revisions).await.iter().all(|row| row.expires_at.is_some()));
}
