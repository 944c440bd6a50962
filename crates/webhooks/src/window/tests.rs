use std::{collections::HashSet, ops::Range};

use tidings_protocol::EventId;
use tidings_schema::{Event, webhook_job::Subject};

use super::*;

const FRESH: u64 = 9999;

fn window(ids: Range<u64>) -> Window {
    let mut window = Window::new(16, Instant::now());
    ids.for_each(|id| window.add(job(id)));
    window
}

fn job(id: u64) -> WebhookJob {
    WebhookJob { id: EventId(id), subject: Subject::Event(Event::Settings(Default::default())) }
}

fn refused(_: u64) -> Outcome {
    Outcome::Refused(String::new())
}

fn down(_: u64) -> Outcome {
    Outcome::Down(String::new())
}

/// The second and the id of each call. Calls take no time.
fn run(
    window: &mut Window,
    start: Instant,
    seconds: Range<u64>,
    outcome: fn(u64) -> Outcome,
) -> Vec<(u64, u64)> {
    let mut calls = Vec::new();
    for second in seconds {
        let now = start + Duration::from_secs(second);
        while let Some((attempt, WebhookJob { id, .. })) = window.begin_call(now) {
            calls.push((second, id.0));
            window.end_call(attempt, &outcome(id.0), now, 0.0);
        }
    }
    calls
}

#[test]
fn a_job_is_tried_ever_more_seldom_up_to_every_five_minutes() {
    let calls = run(&mut window(0..1), Instant::now(), 0..1500, refused);
    let seconds: Vec<_> = calls.into_iter().map(|(second, _)| second).collect();
    assert_eq!(seconds, [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111, 1411]);
}

#[test]
fn an_endpoint_that_is_down_gets_four_calls_a_minute_and_everything_once_it_is_back() {
    let (mut window, start) = (window(0..1000), Instant::now());
    assert_eq!(run(&mut window, start, 0..60, down).len(), 2 * (8 + 5));
    assert_eq!(run(&mut window, start, 60..660, down).len(), 40);
    assert_eq!(run(&mut window, start, 660..690, |_| Outcome::Sent).len(), 1000);
    assert_eq!(window.len(), 0);
}

#[test]
fn a_fresh_job_goes_at_once_however_long_others_have_been_refused() {
    for second in [1, 2, 10, 45, 3000] {
        let (mut window, start) = (window(0..1000), Instant::now());
        let retries = run(&mut window, start, 0..second, refused).len() - 1000;
        assert!(retries as u64 <= 8 + 5 + second / 30, "{retries} retries in {second} s");
        window.add(job(FRESH));
        assert_eq!(run(&mut window, start, second..second + 1, refused)[0], (second, FRESH));
    }
}

#[test]
fn retries_that_hang_take_no_call_from_a_fresh_job() {
    let (mut window, now) = (window(0..0), Instant::now());
    (0..100).for_each(|id| window.add_failed(job(id), now));
    assert_eq!(std::iter::from_fn(|| window.begin_call(now)).count(), 8);
    (0..100).for_each(|_| window.add(job(FRESH)));
    assert_eq!(std::iter::from_fn(|| window.begin_call(now)).count(), 16);
}

#[test]
fn one_that_failed_once_is_retried_before_those_that_always_fail() {
    let (mut window, start) = (window(0..20), Instant::now());
    run(&mut window, start, 0..3000, refused);
    window.add(job(FRESH));
    run(&mut window, start, 3000..3001, refused);
    assert_eq!(run(&mut window, start, 3001..3031, refused)[0].1, FRESH);
}

#[test]
fn a_probe_takes_the_newest() {
    let (mut window, start) = (window(0..100), Instant::now());
    run(&mut window, start, 0..1, down);
    window.add(job(FRESH));
    assert_eq!(run(&mut window, start, 1..2, down)[0].1, FRESH);
}

#[test]
fn failed_jobs_take_no_room_and_are_the_first_to_overflow_or_be_given_up() {
    let (mut window, start) = (window(0..1024), Instant::now());
    assert_eq!(window.room(), 0);
    run(&mut window, start, 0..1, refused);
    assert_eq!((window.room(), window.surplus()), (1024, None));

    window.add(job(FRESH));
    window.add_failed(job(2000), start);
    let overflow = window.surplus().unwrap();
    window.forget_surplus();
    assert!(!window.jobs()[1].iter().any(|kept| overflow.contains(kept)));
    assert_eq!((overflow.len(), &overflow[0]), (JOBS_PER_OVERFLOW_ROW, &job(2000)));
    let mut excess = 1..window.len();
    window.give_up(|_| excess.next().is_some());
    assert_eq!(window.jobs(), [vec![job(FRESH)], vec![]]);
}

#[test]
fn jobs_that_always_fail_neither_starve_the_overflow_nor_are_retried_without_a_pause() {
    const JOBS_IN_ALL: u64 = 40 * JOBS_PER_OVERFLOW_ROW as u64;
    let outcome = |id| if id % 8 == 0 { refused(id) } else { Outcome::Sent };
    let mut rows: Vec<Vec<_>> = (Vec::from_iter(0..JOBS_IN_ALL).chunks(JOBS_PER_OVERFLOW_ROW))
        .map(|ids| ids.iter().copied().map(job).collect())
        .collect();
    let (mut window, start, mut taken) = (window(0..0), Instant::now(), 0);
    let mut calls = Vec::new();
    for second in 0..3600 {
        let now = start + Duration::from_secs(second);
        // New webhooks go on succeeding, so the breaker does not slow the retries.
        for _ in 0..20 {
            while let Some(surplus) = window.surplus() {
                rows.push(surplus);
                window.forget_surplus();
            }
            while window.wants_overflow_row(Overflow { taken, last: rows.len() as u64 }, now) {
                rows[taken as usize].drain(..).for_each(|job| window.add_failed(job, now));
                taken += 1;
            }
            window.add(job(JOBS_IN_ALL + 1));
            calls.extend(run(&mut window, start, second..second + 1, outcome));
        }
    }
    let soon = calls.iter().filter(|(second, id)| *second < 600 && *id < JOBS_IN_ALL);
    assert_eq!(HashSet::<u64>::from_iter(soon.map(|(_, id)| *id)).len() as u64, JOBS_IN_ALL);
    let late = calls.iter().filter(|(second, id)| *second >= 600 && *id < JOBS_IN_ALL).count();
    let per_job_and_pass = late as u64 / (JOBS_IN_ALL / 8) / 10;
    assert!((1..=8).contains(&per_job_and_pass), "{per_job_and_pass}");
}
