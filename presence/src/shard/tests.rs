use PresenceState::{Away, Offline, Online};
use tidings_schema::Privacy;

use super::*;
use crate::storage::StoredUser;

const WATCHER: u64 = 9;

/// A shard whose user `bob` is watched from one gateway, with a clock that the test moves.
struct Fixture {
    shard: Shard,
    start: Instant,
    ms: u64,
    /// Each gateway's session and the number of its next report.
    links: HashMap<u64, (u64, u64)>,
    shown: Vec<(PresenceState, Option<u64>)>,
    saved: Vec<u64>,
}

fn bob() -> UserId {
    "bob".parse().unwrap()
}

fn everyone() -> StoredUser {
    StoredUser { privacy: Privacy::AllBut(Default::default()), last_seen: None }
}

fn watch(user: UserId, on: bool) -> PresenceUpdate {
    PresenceUpdate::Watch { user, on }
}

fn connection(id: u64, state: PresenceState, since: u64) -> PresenceUpdate {
    PresenceUpdate::Connection { user: bob(), id, state, since }
}

impl Fixture {
    fn warming_up(grace: Duration) -> Self {
        let (start, (links, shown, saved)) = (Instant::now(), Default::default());
        let shard = Shard::new(0, grace, Now { instant: start, unix_ms: 0 });
        Self { shard, start, ms: 0, links, shown, saved }
    }

    fn new() -> Self {
        let mut fixture = Self::warming_up(Duration::from_secs(5));
        fixture.report(WATCHER, vec![watch(bob(), true)]);
        fixture.advance(10);
        fixture.shown.clear();
        fixture
    }

    fn now(&self) -> Now {
        Now { instant: self.start + Duration::from_millis(self.ms), unix_ms: self.ms }
    }

    fn report(&mut self, gateway: u64, changes: Vec<PresenceUpdate>) -> ReportReply {
        let link = self.links.entry(gateway).or_default();
        let report = Report { gateway, session: link.0, number: link.1, changes, complete: true };
        link.1 += 1;
        let reply = self.shard.report(report, self.now()).unwrap();
        self.shown
            .extend(reply.presences.iter().map(|presence| (presence.state, presence.last_seen)));
        reply
    }

    fn set(&mut self, gateway: u64, id: u64, state: PresenceState) -> ReportReply {
        let reply = self.report(gateway, vec![connection(id, state, self.ms)]);
        self.advance(1);
        reply
    }

    /// A second in which no gateway reports.
    fn tick(&mut self) {
        self.ms += 1000;
        self.shard.tick(self.now());
        if let Some(batch) = self.shard.next_batch() {
            self.saved.extend(batch.saves.iter().map(|(_, at)| at));
            let loaded = Some(batch.loads.iter().map(|_| everyone()).collect());
            self.shard.finish_batch(BatchResult { batch, loaded });
        }
    }

    fn advance(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.tick();
            for gateway in self.links.keys().copied().collect::<Vec<_>>() {
                self.report(gateway, Vec::new());
            }
        }
    }
}

#[test]
fn online_beats_away_and_offline_waits_out_the_grace() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Away);
    fixture.set(2, 1, Online);
    fixture.set(2, 1, Away);
    fixture.set(1, 1, Offline);
    fixture.set(2, 1, Offline);
    fixture.advance(3);
    assert_eq!(fixture.shown, [(Away, None), (Online, None), (Away, None)]);
    fixture.advance(1);
    assert_eq!(fixture.shown[3..], [(Offline, Some(14_000))]);
}

#[test]
fn a_quick_reconnect_and_a_late_timeout_show_nothing() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Online);
    fixture.set(1, 2, Away);
    fixture.set(1, 1, Offline);
    fixture.set(2, 1, Online);
    fixture.set(1, 2, Offline);
    fixture.advance(20);
    assert_eq!(fixture.shown, [(Online, None)]);
}

#[test]
fn a_silent_gateways_users_were_last_seen_when_it_was() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Online);
    fixture.links.remove(&1);
    fixture.ms += 1;
    fixture.advance(10);
    assert_eq!(fixture.shown, [(Online, None)]);
    fixture.advance(1);
    assert_eq!(fixture.shown, [(Online, None), (Offline, Some(11_000))]);
}

#[test]
fn a_new_session_keeps_what_it_repeats_and_drops_the_rest() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Online);
    fixture.set(1, 2, Away);
    let gap = Report { gateway: 1, session: 0, number: 99, changes: Vec::new(), complete: true };
    assert_eq!(fixture.shard.report(gap, fixture.now()), None);
    fixture.links.insert(1, (1, 0));
    fixture.set(1, 2, Away);
    fixture.advance(20);
    assert_eq!(fixture.shown, [(Online, None), (Away, None)]);
}

#[test]
fn one_connection_too_many_evicts_the_oldest_wherever_it_is() {
    let mut fixture = Fixture::new();
    fixture.set(1, 7, Online);
    (0..31).for_each(|id| assert_eq!(fixture.set(2, id, Online).evictions, []));
    fixture.report(2, vec![connection(31, Online, fixture.ms)]);
    assert_eq!(fixture.shard.take_report_requests(), [1]);
    assert_eq!(fixture.report(1, Vec::new()).evictions, [(bob(), 7)]);
}

#[test]
fn nothing_is_shown_under_a_privacy_that_changed_while_it_was_read() {
    let mut fixture = Fixture::new();
    fixture.shard.reload_privacy(Some(&bob()));
    let batch = fixture.shard.next_batch().unwrap();
    fixture.shard.reload_privacy(Some(&bob()));
    fixture.report(1, vec![connection(1, Online, 0)]);
    fixture.shard.finish_batch(BatchResult { batch, loaded: Some(vec![everyone()]) });
    assert_eq!(fixture.report(WATCHER, Vec::new()).presences, []);
    fixture.advance(1);
    assert_eq!(fixture.shown, [(Online, None)]);
}

#[test]
fn a_late_first_report_of_an_old_session_is_refused() {
    let mut fixture = Fixture::new();
    fixture.links.insert(1, (5, 0));
    fixture.set(1, 1, Online);
    for (session, number) in [(4, 0), (5, 0), (6, 1)] {
        let late = Report { gateway: 1, session, number, changes: Vec::new(), complete: true };
        assert_eq!(fixture.shard.report(late, fixture.now()), None);
    }
    fixture.advance(20);
    assert_eq!(fixture.shown, [(Online, None)]);
}

#[test]
fn a_new_session_drops_no_connection_until_it_is_complete_and_only_its_own() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Online);
    fixture.set(2, 1, Away);
    fixture.links.remove(&1);
    for number in 0..10 {
        let part = Report { gateway: 1, session: 1, number, changes: Vec::new(), complete: false };
        fixture.shard.report(part, fixture.now()).unwrap();
        fixture.advance(1);
    }
    assert_eq!(fixture.shown, [(Online, None)]);
    fixture.links.insert(1, (1, 10));
    fixture.report(1, Vec::new());
    fixture.advance(5);
    assert_eq!(fixture.shown, [(Online, None), (Away, None)]);
}

#[test]
fn a_watch_ends_with_its_session_or_when_it_is_taken_back_and_others_go_on() {
    let mut fixture = Fixture::new();
    for gateway in [2, 3] {
        assert_eq!(fixture.report(gateway, vec![watch(bob(), true)]).presences.len(), 1);
    }
    assert_eq!(fixture.report(2, vec![watch(bob(), false)]).presences, []);
    fixture.links.insert(3, (1, 0));
    fixture.report(3, Vec::new());
    assert!(fixture.shard.next_batch().is_none());
    fixture.report(1, vec![connection(1, Online, 0)]);
    assert_eq!(fixture.shard.take_report_requests(), [WATCHER]);
}

#[test]
fn a_user_who_is_neither_connected_nor_watched_takes_no_memory() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Online);
    fixture.report(WATCHER, vec![watch(bob(), false)]);
    assert_eq!(fixture.shard.users.len(), 1);
    fixture.set(1, 1, Offline);
    fixture.advance(5);
    assert_eq!(fixture.shard.users.len(), 0);
}

#[test]
fn a_new_owner_is_not_sure_of_offline_until_every_gateway_could_report() {
    let mut fixture = Fixture::warming_up(Duration::ZERO);
    let carol: UserId = "carol".parse().unwrap();
    let connection =
        PresenceUpdate::Connection { user: carol.clone(), id: 1, state: Online, since: 0 };
    fixture.report(WATCHER, vec![watch(bob(), true), watch(carol.clone(), true), connection]);
    let mut unsure_after_a_second = || {
        fixture.tick();
        let mut presences = fixture.report(WATCHER, Vec::new()).presences;
        assert_eq!(presences.len(), 2);
        presences.retain(|presence| presence.provisional);
        (
            fixture.shard.is_warmed_up(),
            presences.into_iter().map(|presence| presence.user).collect(),
        )
    };
    assert_eq!(unsure_after_a_second(), (false, vec![bob()]));
    assert_eq!(unsure_after_a_second(), (true, vec![]));
}

#[test]
fn last_seen_is_saved_every_minute_and_at_the_end_unless_the_user_is_erased() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Online);
    fixture.advance(120);
    assert_eq!(fixture.saved, [10_000, 60_000, 120_000]);
    fixture.report(1, vec![connection(1, Offline, 0)]);
    assert_eq!(fixture.shard.final_batch().saves, [(bob(), 131_000)]);

    fixture.report(1, vec![connection(2, Online, 0), connection(2, Offline, 0)]);
    fixture.shard.forget_last_seen(&bob());
    fixture.advance(60);
    assert_eq!((fixture.saved.len(), &fixture.shown[1..]), (3, &[(Offline, None)][..]));
}

#[test]
fn a_privacy_is_read_only_for_the_watched_and_again_if_that_fails() {
    let mut fixture = Fixture::new();
    let carol = "carol".parse().unwrap();
    fixture.report(
        1,
        vec![PresenceUpdate::Connection { user: carol, id: 1, state: Online, since: 0 }],
    );
    fixture.shard.reload_privacy(None);
    let batch = fixture.shard.next_batch().unwrap();
    assert_eq!(batch.loads, [bob()]);
    fixture.shard.finish_batch(BatchResult { batch, loaded: None });
    fixture.tick();
    fixture.report(1, vec![connection(1, Online, 0)]);
    assert!(fixture.report(WATCHER, Vec::new()).presences[0].privacy.is_some());
    fixture.report(1, vec![connection(1, Away, 0)]);
    assert!(fixture.report(WATCHER, Vec::new()).presences[0].privacy.is_none());
}

#[test]
fn many_updates_take_one_report_request_and_several_replies() {
    let mut fixture = Fixture::new();
    let users: Vec<UserId> = (0..100).map(|n| format!("{n:048}").parse().unwrap()).collect();
    fixture.report(WATCHER, users.iter().map(|user| watch(user.clone(), true)).collect());
    let batch = fixture.shard.next_batch().unwrap();
    let stored =
        |_| StoredUser { privacy: Privacy::Only(users.iter().cloned().collect()), last_seen: None };
    fixture.shard.finish_batch(BatchResult { batch, loaded: Some((0..100).map(stored).collect()) });
    assert_eq!([(); 2].map(|()| fixture.shard.take_report_requests()), [vec![WATCHER], vec![]]);
    let replies = [(); 2].map(|()| fixture.report(WATCHER, Vec::new()));
    // Each takes 5,064 bytes.
    assert_eq!(replies.map(|one| (one.presences.len(), one.more)), [(52, true), (48, false)]);
}

#[test]
fn each_change_is_announced_once_and_only_if_that_is_wanted() {
    let mut fixture = Fixture::new();
    fixture.set(1, 1, Away);
    assert_eq!(fixture.shard.take_announcements(9), []);
    fixture.shard = fixture.shard.with_announcements(true);
    fixture.set(1, 1, Online);
    assert_eq!(fixture.shard.take_announcements(9), [(bob(), Online)]);
    fixture.set(1, 2, Online);
    assert_eq!(fixture.shard.take_announcements(9), []);
    fixture.shard.queue_announcements([bob()]);
    assert_eq!(fixture.shard.take_announcements(9), [(bob(), Online)]);
}

#[test]
fn a_departure_that_is_reported_late_sets_last_seen_unless_it_is_old_or_overtaken() {
    let mut fixture = Fixture::new();
    fixture.advance(90);
    for ago in [60_001, 60_000, 1000, 9000] {
        fixture.report(1, vec![PresenceUpdate::Left { user: bob(), at: fixture.ms - ago }]);
        fixture.advance(1);
    }
    assert_eq!(fixture.saved, [41_000, 101_000, 101_000]);
    fixture.shown.dedup();
    assert_eq!(fixture.shown, [(Offline, Some(41_000)), (Offline, Some(101_000))]);
}
