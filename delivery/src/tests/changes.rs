//! What the lane writes to its change log.

use tidings_protocol::PresenceState;
use tidings_schema::{
    Event,
    changes::{Change, ChangeKinds, Detail, Entry, Interest, Position},
    push::user_digest,
};

use super::*;
use crate::{
    command::LaneClient,
    features::{
        erasure::BeginErasure, mute::Mute, presence::AnnouncePresence, reactions::React,
        receipts::Mark,
    },
};

const CONSUMER: &str = "everything";

/// Every lane of these tests has this consumer.
pub fn interests() -> Vec<Interest> {
    let (consumer, kinds) = (user(CONSUMER), ChangeKinds::ALL);
    vec![Interest { consumer, kinds, delay: Duration::ZERO, keep: HOUR / 2, needs_details: true }]
}

impl Lane {
    async fn entries(&self) -> Vec<Entry> {
        let end = self.store.get(tables::checkpoint(0)).await.unwrap().unwrap().log_end();
        let unread = self.store.unread_changes(0, CONSUMER, (Position::default(), &end), 512);
        let mut entries = unread.await.unwrap().entries;
        self.store.add_details(0, &mut entries).await.unwrap();
        assert!(entries.iter().map(|entry| entry.number).eq(1..=end.count(CONSUMER)));
        assert!(entries.is_sorted_by(|a, b| a.id < b.id));
        entries
    }

    async fn changes(&self) -> Vec<Change> {
        self.entries().await.iter().map(|entry| entry.change).collect()
    }

    async fn commit(&self, command: impl Into<Command>) {
        let client = LaneClient::new(&self.running.0, Lanes::ONE);
        client.commit(&Actor::SYSTEM, vec![command.into()]).await.remove(0).unwrap();
    }
}

#[tokio::test]
async fn the_log_has_every_event_in_order_and_names_are_only_in_its_details() {
    let mut lane = Lane::with(Kind::Group).await;
    let conversation = lane.target.conversation;
    let react = here(React { seq: 1, reaction: user("+1"), on: true });
    let edit = here(EditMessage { mentions: None, seq: 1, body: Json::of(&"secret").unwrap() });
    lane.ok(Some("alice"), [send(1), add(&["robert"]), send(2), edit, react, delete(1)]).await;
    let mark = here(Mark { thread: None, delivered_seq: 2, read_seq: 2 });
    lane.ok(Some("robert"), [mark, here(Mute { muted: true })]).await;
    lane.ok(None, [here(Freeze { frozen: true })]).await;
    lane.commit(AnnouncePresence { user: user("robert"), state: PresenceState::Online, at: 7 })
        .await;
    // A restart commits a tick, which must add no row.
    let rows = lane.rows_in(Table::Changes).await;
    lane.restart().await;
    lane.commit(ChangeAccess { user: user("robert"), change: AccessChange::Kick }).await;
    assert_eq!(lane.rows_in(Table::Changes).await, rows);

    let reader = user_digest(&user("robert"));
    let read = Change::Read { conversation, reader };
    assert_eq!(
        lane.changes().await,
        [
            Change::Membership { conversation },
            Change::Message { conversation, seq: 1, inboxes: 1, has_recipients: false },
            Change::Membership { conversation },
            Change::Message { conversation, seq: 2, inboxes: 2, has_recipients: true },
            Change::Edited { conversation, seq: 1, rev: 1 },
            Change::Reaction { conversation, seq: 1 },
            Change::Deleted { conversation, seq: 1 },
            Change::Receipt { conversation },
            read,
            Change::Preference,
            // A mute lowers the badge as reading does.
            read,
            Change::ConversationUpdated { conversation },
            Change::Presence,
        ]
    );
    let entries = lane.entries().await;
    assert!(entries.iter().all(|entry| entry.detail.is_some() == entry.change.has_detail()));
    let event = Event::Muted { conversation, muted: true };
    assert_eq!(
        entries[9].detail.as_deref(),
        Some(&Detail::Preference { user: user("robert"), event })
    );
    for text in ["alice", "robert", "secret"] {
        assert!(!format!("{rows:?}").contains(text), "{rows:?}");
    }
    let details = lane.rows_in(Table::ChangeDetails).await;
    assert!(
        details.iter().all(|row| row.expires_at.is_some() && row.expires_at < rows[0].expires_at)
    );
}

#[tokio::test]
async fn the_log_has_removals_by_retention_by_a_purge_and_by_deletion() {
    let mut lane = Lane::with(Kind::Channel).await;
    let conversation = lane.target.conversation;
    lane.ok(None, [send(1), send(2), send(3)]).await;
    lane.ok(None, [here(Trim { floor: 2 })]).await;
    lane.purge().await;
    lane.ok(None, [here(DeleteConversation)]).await;
    lane.finish_jobs().await;
    let mut changes = lane.changes().await;
    changes.retain(|change| !matches!(change, Change::Membership { .. }));
    assert_eq!(changes[..3], [1, 2, 3].map(|seq| Change::Post { conversation, seq }));
    assert_eq!(
        changes[3..],
        [
            Change::MessagesRemoved { conversation, through_seq: 2 },
            Change::MessagesPurged { conversation, through_seq: 2 },
            Change::ConversationDeleted { conversation },
            // Her badge has counted the last post.
            Change::Read { conversation, reader: user_digest(&user("alice")) },
            Change::MessagesRemoved { conversation, through_seq: 3 },
            Change::MessagesPurged { conversation, through_seq: 3 },
        ]
    );
}

#[tokio::test]
async fn the_log_has_an_erasure_and_each_message_that_it_deletes() {
    let mut lane = Lane::with(Kind::Group).await;
    let conversation = lane.target.conversation;
    lane.ok(Some("alice"), [send(1)]).await;
    lane.commit(BeginErasure { user: user("alice"), revoke_before: 1 }).await;
    lane.finish_jobs().await;
    let changes = lane.changes().await;
    assert!(changes.contains(&Change::Deleted { conversation, seq: 1 }), "{changes:?}");
    assert_eq!(changes.last(), Some(&Change::erasure_of(&user("alice"))));
}
