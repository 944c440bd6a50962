use super::*;
use crate::spool::tests::{NOW, job};

struct Rig {
    service: Service,
    now: Now,
}

fn down(retry_after: Option<u64>) -> Outcome {
    Outcome::Down { reason: "down".into(), retry_after: retry_after.map(Duration::from_secs) }
}

impl Rig {
    fn new(collapses: bool) -> Self {
        let service = Service::new(ServiceState::default(), 8, Duration::from_secs(5), collapses);
        Self { service, now: Now { instant: Instant::now(), ms: NOW } }
    }

    fn add(&mut self, seqs: impl IntoIterator<Item = u64>, priority: Priority) {
        for seq in seqs {
            self.service.add(job(seq), priority, Duration::ZERO, self.now.ms);
        }
    }

    fn pass(&mut self, ms: u64) {
        self.now =
            Now { instant: self.now.instant + Duration::from_millis(ms), ms: self.now.ms + ms };
    }

    /// Begins every call that may begin. Returns each attempt with its job's first `seq`.
    fn begin(&mut self) -> Vec<(u64, u64)> {
        let begun = std::iter::from_fn(|| self.service.begin_call(self.now));
        begun.map(|(attempt, _, job)| (attempt, job.burst.first_seq)).collect()
    }

    /// Ends those calls at once. Returns their `seq`s.
    fn call(&mut self, outcome: impl Fn() -> Outcome) -> Vec<u64> {
        let begun = self.begin();
        begun
            .iter()
            .for_each(|(attempt, _)| self.service.end_call(*attempt, outcome(), self.now, 0.0));
        begun.into_iter().map(|(_, seq)| seq).collect()
    }

    fn state(&mut self) -> ServiceState {
        self.service.state("", self.now.ms)
    }
}

#[test]
fn a_personal_job_begins_at_once_however_many_others_wait_or_hang() {
    let mut rig = Rig::new(false);
    rig.add(100..5000, Priority::Bulk);
    rig.add(5000..6000, Priority::SmallGroup);
    assert_eq!(rig.begin().len(), 16);
    assert!(!rig.service.wants_bulk());
    rig.add([1], Priority::Personal);
    assert_eq!(rig.call(|| Outcome::Sent), [1]);
    assert_eq!(rig.state().backlog(), 5900);
}

#[test]
fn calls_in_flight_are_repeated_by_the_next_owner() {
    let mut rig = Rig::new(false);
    rig.add([1, 2], Priority::Personal);
    rig.begin();
    rig.service = Service::new(rig.state(), 8, Duration::ZERO, false);
    assert_eq!(rig.call(|| Outcome::Sent), [1, 2]);
}

#[test]
fn a_retry_waits_as_long_as_the_service_asks_and_otherwise_twice_as_long_each_time() {
    let mut rig = Rig::new(false);
    rig.add([1], Priority::Personal);
    for (asked, pause_ms) in [(None, 1000), (None, 2000), (Some(70), 70_000), (Some(1), 8000)] {
        assert_eq!(rig.call(|| down(asked)), [1]);
        rig.pass(pause_ms - 1);
        assert_eq!(rig.begin(), []);
        rig.pass(1);
    }
    assert_eq!(rig.state().failure.as_deref(), Some("down"));
    assert_eq!(rig.call(|| Outcome::Sent), [1]);
    assert_eq!(rig.state(), ServiceState::default());
}

#[test]
fn an_outage_gets_single_probes_and_its_jobs_collapse_until_a_call_succeeds() {
    let mut rig = Rig::new(true);
    rig.add(1..=8, Priority::Personal);
    rig.call(|| down(Some(20)));
    rig.add(10..1000, Priority::Personal);
    rig.add([9], Priority::Personal);
    assert_eq!(rig.state().backlog(), 10);
    rig.pass(19_999);
    assert_eq!(rig.begin(), []);
    rig.pass(1);
    let (attempt, _, probe) = rig.service.begin_call(rig.now).unwrap();
    assert_eq!((probe.burst.first_seq, probe.burst.last_seq), (9, 9));
    // The probe has read the conversation already, so it does not stand for this one.
    rig.add([1000], Priority::Personal);
    rig.service.end_call(attempt, Outcome::Sent, rig.now, 0.0);
    assert_eq!(rig.call(|| Outcome::Sent), [10, 1000, 1, 2, 3, 4]);
}

#[test]
fn jobs_that_must_wait_become_one_which_covers_them_also_after_a_crash() {
    let mut rig = Rig::new(true);
    rig.add(1..=8, Priority::Personal);
    rig.call(|| Outcome::Later(Duration::from_secs(1)));
    let mut successor = Service::new(rig.state(), 8, Duration::ZERO, true);
    assert_eq!(rig.state().backlog(), 1);
    rig.pass(1000);
    let bursts =
        [&mut rig.service, &mut successor].map(|one| one.begin_call(rig.now).unwrap().2.burst);
    assert_eq!(bursts.map(|burst| (burst.first_seq, burst.last_seq)), [(1, 8), (1, u64::MAX)]);
}

#[test]
fn the_failures_of_one_users_devices_are_no_outage() {
    let mut rig = Rig::new(true);
    for (users, is_down) in [(1, false), (8, true)] {
        for seq in 0..16 {
            let user = (seq % users).to_string().parse().unwrap();
            let job = Job { user, device: Some([seq as u8; 16]), ..job(seq) };
            rig.service.add(job, Priority::Personal, Duration::ZERO, NOW);
            rig.call(|| down(Some(40)));
        }
        assert_eq!(rig.service.is_down(), is_down);
    }
}

#[test]
fn a_failing_device_is_blamed_on_its_service_only_once_no_other_is_reached() {
    let mut rig = Rig::new(true);
    rig.add([1], Priority::Personal);
    rig.call(|| Outcome::Sent);
    rig.service.add(
        Job { device: Some([1; 16]), ..job(2) },
        Priority::Personal,
        Duration::ZERO,
        NOW,
    );
    for failure in [None, Some("down")] {
        assert_eq!(rig.call(|| down(None)), [2]);
        assert_eq!(rig.state().failure.as_deref(), failure);
        rig.pass(SUCCESS_COUNTS_FOR.as_millis() as u64);
    }
}

#[test]
fn only_a_run_of_rejections_is_a_failure_and_it_is_reported_for_a_while() {
    let mut rig = Rig::new(true);
    let rejected = || Outcome::Rejected("BadDeviceToken".into());
    for (seqs, failure) in [(1..8, None), (8..9, Some("BadDeviceToken"))] {
        rig.add(seqs, Priority::Personal);
        rig.call(rejected);
        assert_eq!((rig.state().backlog(), rig.state().failure.as_deref()), (0, failure));
    }
    rig.pass(REJECTIONS_REPORTED_MS);
    assert_eq!(rig.state().failure, None);
}
