use std::{collections::BTreeMap, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tidings_protocol::{ConversationId, Json};

use super::*;

const WAIT: Duration = Duration::from_millis(50);

/// A send whose reference, key and waiter are all `number`.
fn queued(number: u64, to: &str) -> Queued<u64> {
    let mut send = MessageSend::new(Json::of(&number).unwrap());
    send.to = Some(to.parse().unwrap());
    send.key = Some(number.to_string().parse().unwrap());
    Queued {
        reference: number,
        send,
        peer: None,
        fresh_key: true,
        awaits_files: false,
        waiter: number,
    }
}

fn outbox(sends: impl IntoIterator<Item = Queued<u64>>) -> Outbox<u64> {
    let mut outbox = Outbox::new();
    sends.into_iter().for_each(|send| outbox.push(send));
    outbox
}

fn to_bob(count: u64) -> Outbox<u64> {
    outbox((1..=count).map(|number| queued(number, "bob")))
}

/// All that may be written now, as (key, after_key).
fn written(outbox: &mut Outbox<u64>, now: Instant) -> Vec<(u64, Option<u64>)> {
    std::iter::from_fn(|| {
        let (number, send) = outbox.next(now)?;
        Some((number, send.after_key.as_ref().map(|key| key.parse().unwrap())))
    })
    .collect()
}

fn refuse(outbox: &mut Outbox<u64>, number: u64, code: ErrorCode, now: Instant) -> Option<u64> {
    outbox.refused(number, &code.because(""), now, 1.0)
}

#[test]
fn each_send_is_chained_to_the_last_one_in_its_conversation() {
    let mut outbox = outbox([queued(1, "bob"), queued(2, "eve"), queued(3, "bob")]);
    assert_eq!(written(&mut outbox, Instant::now()), [(1, None), (2, None), (3, Some(1))]);
}

#[test]
fn a_send_that_awaits_files_holds_back_only_its_conversation() {
    let waiting = |number| Queued { awaits_files: true, ..queued(number, "bob") };
    let sends = [waiting(1), queued(2, "bob"), queued(3, "eve"), waiting(4), queued(5, "bob")];
    let (mut outbox, now) = (outbox(sends), Instant::now());
    assert_eq!(written(&mut outbox, now), [(3, None)]);
    outbox.attach(1, Vec::new());
    assert_eq!(written(&mut outbox, now), [(1, None), (2, Some(1))]);
    assert_eq!(outbox.withdraw(4), Some(4));
    assert_eq!(written(&mut outbox, now), [(5, Some(2))]);
}

#[test]
fn the_window_grows_to_its_bound() {
    let (mut outbox, now) = (to_bob(500), Instant::now());
    let rounds = [(); 4].map(|()| {
        let round = written(&mut outbox, now);
        round.iter().filter_map(|(number, _)| outbox.accepted(*number)).count()
    });
    assert_eq!(rounds, [INITIAL_WINDOW, 32, MAX_WINDOW, MAX_WINDOW]);
}

#[test]
fn a_rate_limit_is_waited_out_and_so_are_the_answers_still_due() {
    let (mut outbox, now) = (to_bob(2), Instant::now());
    written(&mut outbox, now);
    assert_eq!(outbox.refused(1, &protocol::Error::rate_limited(WAIT), now, 0.0), None);
    assert_eq!(written(&mut outbox, now + WAIT), []);
    assert_eq!(refuse(&mut outbox, 2, ErrorCode::Conflict, now), None);
    assert_eq!((written(&mut outbox, now), outbox.wake_at(now)), (vec![], Some(now + WAIT)));
    assert_eq!(written(&mut outbox, now + WAIT), [(1, None)]);
}

#[test]
fn unavailable_backs_off_once_a_round() {
    let (mut outbox, mut now) = (to_bob(5), Instant::now());
    let waits = [(); 3].map(|()| {
        for (number, _) in written(&mut outbox, now) {
            assert_eq!(refuse(&mut outbox, number, ErrorCode::Unavailable, now), None);
        }
        let wait = outbox.wake_at(now).unwrap() - now;
        now += wait;
        wait.as_millis()
    });
    assert_eq!(waits, [200, 400, 800]);
}

#[test]
fn a_conversation_that_stays_unavailable_lets_later_sends_to_others_pass() {
    let (mut outbox, mut now) = (to_bob(2), Instant::now());
    for (number, _) in written(&mut outbox, now) {
        refuse(&mut outbox, number, ErrorCode::Unavailable, now);
    }
    outbox.push(queued(3, "eve"));
    now = outbox.wake_at(now).unwrap();
    assert_eq!(written(&mut outbox, now), [(3, None)]);
    outbox.accepted(3);
    assert_eq!(written(&mut outbox, now), [(1, None)]);
}

#[test]
fn a_long_wait_holds_only_what_may_be_the_same_conversation() {
    let by_id = |number: u64, id: u128, peer: Option<&str>| {
        let mut one =
            Queued { peer: peer.map(|peer| peer.parse().unwrap()), ..queued(number, "x") };
        (one.send.to, one.send.conversation) =
            (None, Some(ConversationId(uuid::Uuid::from_u128(id))));
        one
    };
    let (mut outbox, now) = (outbox([queued(1, "bob"), queued(2, "eve")]), Instant::now());
    let hour = protocol::Error::rate_limited(Duration::from_secs(3600));
    for (number, _) in written(&mut outbox, now) {
        outbox.refused(number, &hour, now, 0.0);
    }
    let later =
        [by_id(3, 4, Some("bob")), by_id(4, 8, None), by_id(5, 12, Some("dan")), by_id(6, 1, None)];
    later.into_iter().for_each(|send| outbox.push(send));
    let mut accept_all = |now| {
        let accept = || {
            let (number, _) = outbox.next(now)?;
            outbox.accepted(number)
        };
        Vec::from_iter(std::iter::from_fn(accept))
    };
    assert_eq!(accept_all(now), [5, 6]);
    assert_eq!(accept_all(now + Duration::from_secs(5)), [1, 2, 3, 4]);
}

#[test]
fn a_conflict_is_final_only_without_after_key() {
    let (mut outbox, now) = (to_bob(2), Instant::now());
    written(&mut outbox, now);
    assert_eq!(refuse(&mut outbox, 1, ErrorCode::TooLarge, now), Some(1));
    assert_eq!(refuse(&mut outbox, 2, ErrorCode::Conflict, now), None);
    assert_eq!(written(&mut outbox, now), [(2, None)]);
    assert_eq!(refuse(&mut outbox, 2, ErrorCode::Conflict, now), Some(2));
}

#[test]
fn a_conversation_id_waits_for_a_user_name_that_may_mean_the_same() {
    let mut by_id = queued(2, "bob");
    (by_id.send.to, by_id.send.conversation) = (None, Some(ConversationId(uuid::Uuid::nil())));
    let (mut outbox, now) = (outbox([queued(1, "bob"), by_id]), Instant::now());
    assert_eq!(written(&mut outbox, now), [(1, None)]);
    outbox.accepted(1);
    assert_eq!(written(&mut outbox, now), [(2, None)]);
}

#[test]
fn a_key_of_the_app_does_not_vouch_for_the_sends_before_it() {
    let reused = Queued { fresh_key: false, ..queued(2, "bob") };
    let mut outbox = outbox([queued(1, "bob"), reused, queued(3, "bob")]);
    let now = Instant::now();
    assert_eq!(written(&mut outbox, now), [(1, None), (2, Some(1))]);
    outbox.accepted(1);
    assert_eq!(written(&mut outbox, now), [(3, Some(2))]);
}

/// The server's rules for keys, with faults thrown in.
#[derive(Default)]
struct ModelServer(BTreeMap<String, Vec<u64>>);

impl ModelServer {
    fn is_forbidden(number: u64) -> bool {
        number.is_multiple_of(17)
    }

    fn answer(
        &mut self,
        number: u64,
        send: &MessageSend,
        fault: u8,
    ) -> Result<(), protocol::Error> {
        let history = self.0.entry(send.to.as_deref().unwrap().to_owned()).or_default();
        let after = send.after_key.as_ref().map(|key| key.parse().unwrap());
        let unavailable = Err(ErrorCode::Unavailable.because(""));
        match fault {
            0 => Err(protocol::Error::rate_limited(WAIT)),
            1 => unavailable,
            3 => Err(protocol::Error::rate_limited(2 * MAX_PAUSE)),
            _ if history.contains(&number) => Ok(()),
            _ if after.is_some_and(|key| !history.contains(&key)) => {
                Err(ErrorCode::Conflict.because(""))
            }
            _ if Self::is_forbidden(number) => Err(ErrorCode::Forbidden.because("")),
            _ => {
                history.push(number);
                if fault == 2 { unavailable } else { Ok(()) }
            }
        }
    }
}

#[test]
fn whatever_goes_wrong_every_send_completes_once_and_in_order() {
    for seed in 0..200 {
        let mut rng = StdRng::seed_from_u64(seed);
        let peer = |number: u64| if number.is_multiple_of(3) { "eve" } else { "bob" };
        let mut outbox = outbox((1..=100).map(|number| queued(number, peer(number))));
        let (mut server, mut now) = (ModelServer::default(), Instant::now());
        let (mut answers, mut completed) = (VecDeque::new(), Vec::new());
        for _ in 0..5000 {
            while let Some((number, send)) = outbox.next(now) {
                answers.push_back((number, server.answer(number, send, rng.random_range(0..30))));
            }
            completed.extend(match answers.pop_front() {
                _ if rng.random_ratio(1, 40) => {
                    answers.clear();
                    outbox.rewind();
                    None
                }
                Some((number, Ok(()))) => outbox.accepted(number).map(|number| (number, true)),
                Some((number, Err(refusal))) => outbox
                    .refused(number, &refusal, now, rng.random())
                    .map(|number| (number, false)),
                None => {
                    now = outbox.wake_at(now).unwrap_or(now);
                    None
                }
            });
        }
        completed.sort_unstable();
        let expected = (1..=100).map(|number| (number, !ModelServer::is_forbidden(number)));
        assert_eq!(completed, expected.clone().collect::<Vec<_>>(), "seed {seed}");
        for (to, history) in server.0 {
            let own = expected.clone().filter(|(number, allowed)| *allowed && peer(*number) == to);
            assert_eq!(history, own.map(|(number, _)| number).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}
