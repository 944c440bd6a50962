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
}

fn bob() -> UserId {
    "bob".parse().unwrap()
}

fn everyone() -> Profile {
    Profile { privacy: Privacy::AllBut(Default::default()), last_seen: None }
}

impl Scene {
    fn new() -> Self {
        let start = Instant::now();
        let shard = Shard::new(0, Duration::from_secs(5), Now { instant: start, unix_ms: 0 });
        let mut scene = Self { shard, start, ms: 0, links: HashMap::new(), shown: Vec::new() };
        scene.report(WATCHER, vec![Change::Watch { user: bob(), on: true }]);
        scene.pass(10);
        scene.shown.clear();
        scene
    }

    fn now(&self) -> Now {
        Now { instant: self.start + Duration::from_millis(self.ms), unix_ms: self.ms }
    }

    fn report(&mut self, gateway: u64, changes: Vec<Change>) -> Briefing {
        let link = self.links.entry(gateway).or_default();
        let report = Report { gateway, session: link.0, number: link.1, changes, complete: true };
        link.1 += 1;
        let briefing = self.shard.report(report, self.now()).unwrap();
        self.shown.extend(briefing.notices.iter().map(|notice| (notice.state, notice.last_seen)));
        briefing
    }

    fn set(&mut self, gateway: u64, id: u64, state: PresenceState) -> Briefing {
        let briefing = self
            .report(gateway, vec![Change::Connection { user: bob(), id, state, since: self.ms }]);
        self.pass(1);
        briefing
    }

    fn pass(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.ms += 1000;
            self.shard.tick(self.now());
            if let Some(work) = self.shard.next_work() {
                self.shard.finish(Done {
                    profiles: Some(work.loads.iter().map(|_| everyone()).collect()),
                    work,
                });
            }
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
    scene.pass(12);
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
    scene.report(
        2,
        vec![Change::Connection { user: bob(), id: 31, state: Online, since: scene.ms }],
    );
    assert_eq!(scene.shard.take_pokes(), [1]);
    assert_eq!(scene.report(1, Vec::new()).evictions, [(bob(), 7)]);
}

#[test]
fn nothing_is_shown_under_a_privacy_that_changed_while_it_was_read() {
    let mut scene = Scene::new();
    scene.shard.forget_privacy(Some(&bob()));
    let work = scene.shard.next_work().unwrap();
    scene.shard.forget_privacy(Some(&bob()));
    scene.report(1, vec![Change::Connection { user: bob(), id: 1, state: Online, since: 0 }]);
    scene.shard.finish(Done { work, profiles: Some(vec![everyone()]) });
    assert_eq!(scene.report(WATCHER, Vec::new()).notices, []);
    scene.pass(1);
    assert_eq!(scene.shown, [(Online, None)]);
}
