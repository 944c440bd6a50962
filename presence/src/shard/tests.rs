use PresenceState::{Away, Offline, Online};
use tidings_schema::Privacy;

use super::*;
use crate::storage::Profile;

const WATCHER: u64 = 9;

/// A shard whose user `bob` is watched from one gateway, in a time that the test moves.
struct Scene {
    shard: Shard,
    start: Instant,
    ms: u64,
    /// By gateway: its session and its next report.
    links: HashMap<u64, (u64, u64)>,
    shown: Vec<(PresenceState, Option<u64>)>,
    saved: Vec<u64>,
}

fn bob() -> UserId {
    "bob".parse().unwrap()
}

fn everyone() -> Profile {
    Profile { privacy: Privacy::AllBut(Default::default()), last_seen: None }
}

fn watch(user: UserId, on: bool) -> PresenceUpdate {
    PresenceUpdate::Watch { user, on }
}

fn connection(id: u64, state: PresenceState, since: u64) -> PresenceUpdate {
    PresenceUpdate::Connection { user: bob(), id, state, since }
}

impl Scene {
    fn beginning(grace: Duration) -> Self {
        let (start, (links, shown, saved)) = (Instant::now(), Default::default());
        let shard = Shard::new(0, grace, Now { instant: start, unix_ms: 0 });
        Self { shard, start, ms: 0, links, shown, saved }
    }

    fn new() -> Self {
        let mut scene = Self::beginning(Duration::from_secs(5));
        scene.report(WATCHER, vec![watch(bob(), true)]);
        scene.pass(10);
        scene.shown.clear();
        scene
    }

    fn now(&self) -> Now {
        Now { instant: self.start + Duration::from_millis(self.ms), unix_ms: self.ms }
    }

    fn report(&mut self, gateway: u64, changes: Vec<PresenceUpdate>) -> ReportReply {
        let link = self.links.entry(gateway).or_default();
        let report = Report { gateway, session: link.0, number: link.1, changes, complete: true };
        link.1 += 1;
        let reply = self.shard.report(report, self.now()).unwrap();
        self.shown.extend(reply.presences.iter().map(|notice| (notice.state, notice.last_seen)));
        reply
    }

    fn set(&mut self, gateway: u64, id: u64, state: PresenceState) -> ReportReply {
        let reply = self.report(gateway, vec![connection(id, state, self.ms)]);
        self.pass(1);
        reply
    }

    /// A second in which no gateway reports.
    fn tick(&mut self) {
        self.ms += 1000;
        self.shard.tick(self.now());
        if let Some(work) = self.shard.next_work() {
            self.saved.extend(work.saves.iter().map(|(_, at)| at));
            let profiles = Some(work.loads.iter().map(|_| everyone()).collect());
            self.shard.finish(Done { work, profiles });
        }
    }

    fn pass(&mut self, seconds: u64) {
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
    let mut scene = Scene::new();
    scene.set(1, 1, Away);
    scene.set(2, 1, Online);
    scene.set(2, 1, Away);
    scene.set(1, 1, Offline);
    scene.set(2, 1, Offline);
    scene.pass(3);
    assert_eq!(scene.shown, [(Away, None), (Online, None), (Away, None)]);
    scene.pass(1);
    assert_eq!(scene.shown[3..], [(Offline, Some(14_000))]);
}

#[test]
fn a_quick_reconnect_and_a_late_timeout_show_nothing() {
    let mut scene = Scene::new();
    scene.set(1, 1, Online);
    scene.set(1, 2, Away);
    scene.set(1, 1, Offline);
    scene.set(2, 1, Online);
    scene.set(1, 2, Offline);
    scene.pass(20);
    assert_eq!(scene.shown, [(Online, None)]);
}

#[test]
fn a_silent_gateways_users_were_last_seen_when_it_was() {
    let mut scene = Scene::new();
    scene.set(1, 1, Online);
    scene.links.remove(&1);
    scene.ms += 1;
    scene.pass(10);
    assert_eq!(scene.shown, [(Online, None)]);
    scene.pass(1);
    assert_eq!(scene.shown, [(Online, None), (Offline, Some(11_000))]);
}

#[test]
fn a_new_session_keeps_what_it_repeats_and_drops_the_rest() {
    let mut scene = Scene::new();
    scene.set(1, 1, Online);
    scene.set(1, 2, Away);
    let gap = Report { gateway: 1, session: 0, number: 99, changes: Vec::new(), complete: true };
    assert_eq!(scene.shard.report(gap, scene.now()), None);
    scene.links.insert(1, (1, 0));
    scene.set(1, 2, Away);
    scene.pass(20);
    assert_eq!(scene.shown, [(Online, None), (Away, None)]);
}

#[test]
fn one_connection_too_many_evicts_the_oldest_wherever_it_is() {
    let mut scene = Scene::new();
    scene.set(1, 7, Online);
    (0..31).for_each(|id| assert_eq!(scene.set(2, id, Online).evictions, []));
    scene.report(2, vec![connection(31, Online, scene.ms)]);
    assert_eq!(scene.shard.take_pokes(), [1]);
    assert_eq!(scene.report(1, Vec::new()).evictions, [(bob(), 7)]);
}

#[test]
fn nothing_is_shown_under_a_privacy_that_changed_while_it_was_read() {
    let mut scene = Scene::new();
    scene.shard.forget_privacy(Some(&bob()));
    let work = scene.shard.next_work().unwrap();
    scene.shard.forget_privacy(Some(&bob()));
    scene.report(1, vec![connection(1, Online, 0)]);
    scene.shard.finish(Done { work, profiles: Some(vec![everyone()]) });
    assert_eq!(scene.report(WATCHER, Vec::new()).presences, []);
    scene.pass(1);
    assert_eq!(scene.shown, [(Online, None)]);
}

#[test]
fn a_late_first_report_of_an_old_session_is_refused() {
    let mut scene = Scene::new();
    scene.links.insert(1, (5, 0));
    scene.set(1, 1, Online);
    for (session, number) in [(4, 0), (5, 0), (6, 1)] {
        let late = Report { gateway: 1, session, number, changes: Vec::new(), complete: true };
        assert_eq!(scene.shard.report(late, scene.now()), None);
    }
    scene.pass(20);
    assert_eq!(scene.shown, [(Online, None)]);
}

#[test]
fn a_new_session_drops_no_connection_until_it_is_complete_and_only_its_own() {
    let mut scene = Scene::new();
    scene.set(1, 1, Online);
    scene.set(2, 1, Away);
    scene.links.remove(&1);
    for number in 0..10 {
        let part = Report { gateway: 1, session: 1, number, changes: Vec::new(), complete: false };
        scene.shard.report(part, scene.now()).unwrap();
        scene.pass(1);
    }
    assert_eq!(scene.shown, [(Online, None)]);
    scene.links.insert(1, (1, 10));
    scene.report(1, Vec::new());
    scene.pass(5);
    assert_eq!(scene.shown, [(Online, None), (Away, None)]);
}

#[test]
fn a_watch_ends_with_its_session_or_when_it_is_taken_back_and_others_go_on() {
    let mut scene = Scene::new();
    for gateway in [2, 3] {
        assert_eq!(scene.report(gateway, vec![watch(bob(), true)]).presences.len(), 1);
    }
    assert_eq!(scene.report(2, vec![watch(bob(), false)]).presences, []);
    scene.links.insert(3, (1, 0));
    scene.report(3, Vec::new());
    assert!(scene.shard.next_work().is_none());
    scene.report(1, vec![connection(1, Online, 0)]);
    assert_eq!(scene.shard.take_pokes(), [WATCHER]);
}

#[test]
fn a_user_who_is_neither_there_nor_watched_takes_no_room() {
    let mut scene = Scene::new();
    scene.set(1, 1, Online);
    scene.report(WATCHER, vec![watch(bob(), false)]);
    assert_eq!(scene.shard.users.len(), 1);
    scene.set(1, 1, Offline);
    scene.pass(5);
    assert_eq!(scene.shard.users.len(), 0);
}

#[test]
fn a_new_owner_is_not_sure_of_offline_until_every_gateway_could_report() {
    let mut scene = Scene::beginning(Duration::ZERO);
    let carol: UserId = "carol".parse().unwrap();
    let connection =
        PresenceUpdate::Connection { user: carol.clone(), id: 1, state: Online, since: 0 };
    scene.report(WATCHER, vec![watch(bob(), true), watch(carol.clone(), true), connection]);
    let mut unsure_after_a_second = || {
        scene.tick();
        let mut presences = scene.report(WATCHER, Vec::new()).presences;
        assert_eq!(presences.len(), 2);
        presences.retain(|notice| notice.provisional);
        (scene.shard.is_settled(), presences.into_iter().map(|notice| notice.user).collect())
    };
    assert_eq!(unsure_after_a_second(), (false, vec![bob()]));
    assert_eq!(unsure_after_a_second(), (true, vec![]));
}

#[test]
fn last_seen_is_saved_every_minute_and_at_the_end_unless_the_user_is_erased() {
    let mut scene = Scene::new();
    scene.set(1, 1, Online);
    scene.pass(120);
    assert_eq!(scene.saved, [10_000, 60_000, 120_000]);
    scene.report(1, vec![connection(1, Offline, 0)]);
    assert_eq!(scene.shard.last_work().saves, [(bob(), 131_000)]);

    scene.report(1, vec![connection(2, Online, 0), connection(2, Offline, 0)]);
    scene.shard.forget(&bob());
    scene.pass(60);
    assert_eq!((scene.saved.len(), &scene.shown[1..]), (3, &[(Offline, None)][..]));
}

#[test]
fn a_privacy_is_read_only_for_the_watched_and_again_if_that_fails() {
    let mut scene = Scene::new();
    let carol = "carol".parse().unwrap();
    scene.report(
        1,
        vec![PresenceUpdate::Connection { user: carol, id: 1, state: Online, since: 0 }],
    );
    scene.shard.forget_privacy(None);
    let work = scene.shard.next_work().unwrap();
    assert_eq!(work.loads, [bob()]);
    scene.shard.finish(Done { work, profiles: None });
    scene.tick();
    scene.report(1, vec![connection(1, Online, 0)]);
    assert!(scene.report(WATCHER, Vec::new()).presences[0].privacy.is_some());
    scene.report(1, vec![connection(1, Away, 0)]);
    assert!(scene.report(WATCHER, Vec::new()).presences[0].privacy.is_none());
}

#[test]
fn much_news_takes_one_poke_and_several_briefings() {
    let mut scene = Scene::new();
    let users: Vec<UserId> = (0..100).map(|n| format!("{n:048}").parse().unwrap()).collect();
    scene.report(WATCHER, users.iter().map(|user| watch(user.clone(), true)).collect());
    let work = scene.shard.next_work().unwrap();
    let profile =
        |_| Profile { privacy: Privacy::Only(users.iter().cloned().collect()), last_seen: None };
    scene.shard.finish(Done { work, profiles: Some((0..100).map(profile).collect()) });
    assert_eq!([(); 2].map(|()| scene.shard.take_pokes()), [vec![WATCHER], vec![]]);
    let briefings = [(); 2].map(|()| scene.report(WATCHER, Vec::new()));
    // Each takes 5,064 bytes.
    assert_eq!(briefings.map(|one| (one.presences.len(), one.more)), [(52, true), (48, false)]);
}

#[test]
fn each_change_is_announced_once_and_only_if_that_is_wanted() {
    let mut scene = Scene::new();
    scene.set(1, 1, Away);
    assert_eq!(scene.shard.take_announcements(9), []);
    scene.shard = scene.shard.announcing(true);
    scene.set(1, 1, Online);
    assert_eq!(scene.shard.take_announcements(9), [(bob(), Online)]);
    scene.set(1, 2, Online);
    assert_eq!(scene.shard.take_announcements(9), []);
    scene.shard.announce([bob()]);
    assert_eq!(scene.shard.take_announcements(9), [(bob(), Online)]);
}

#[test]
fn a_departure_that_is_told_late_sets_last_seen_unless_it_is_old_or_overtaken() {
    let mut scene = Scene::new();
    scene.pass(90);
    for ago in [60_001, 60_000, 1000, 9000] {
        scene.report(1, vec![PresenceUpdate::Left { user: bob(), at: scene.ms - ago }]);
        scene.pass(1);
    }
    assert_eq!(scene.saved, [41_000, 101_000, 101_000]);
    scene.shown.dedup();
    assert_eq!(scene.shown, [(Offline, Some(41_000)), (Offline, Some(101_000))]);
}
