use super::{Problem::*, *};
use crate::payload::{BODY_END, BODY_START};

const ANN: User = User(0);
const BOB: User = User(1);
const EVE: User = User(2);
const DUE: Duration = Duration::from_secs(1);

/// Ann has sent Bob the messages 0, 1 and 2.
fn three_sent() -> Checker {
    let mut checker = Checker::new(3, Bodies::new(100));
    assert_eq!([(); 3].map(|()| checker.send(ANN, BOB, DUE)), [0, 1, 2]);
    checker
}

fn place(seq: u64) -> Place {
    Place { id: EventId(100 + seq), seq }
}

fn body(checker: &Checker, number: u64) -> String {
    [BODY_START, checker.bodies.text(number), BODY_END].concat()
}

fn from_ann(number: u64, seq: u64, body: &str) -> Delivery<'_> {
    Delivery { number, from: ANN, to: BOB, place: place(seq), body }
}

fn deliver(checker: &mut Checker, reader: User, number: u64, seq: u64) -> Result<(), Fault> {
    let body = body(checker, number);
    checker.deliver(reader, from_ann(number, seq, &body)).map(drop)
}

fn take(checker: &mut Checker, step: Step, number: u64) -> Result<(), Fault> {
    match step {
        Step::Delivered => deliver(checker, BOB, number, number + 1),
        Step::Echoed => deliver(checker, ANN, number, number + 1),
        Step::Accepted => checker.accept(ANN, number, place(number + 1)),
    }
}

const STEPS: [Step; 3] = [Step::Delivered, Step::Echoed, Step::Accepted];

#[test]
fn a_faultless_run_settles_whichever_step_comes_first() {
    let (mut checker, mut steps) = (three_sent(), STEPS);
    for number in 0..3 {
        assert!(!checker.is_settled());
        steps.rotate_left(1);
        steps.iter().for_each(|&step| take(&mut checker, step, number).unwrap());
    }
    assert!(checker.is_settled());
    assert_eq!((checker.sent(), checker.expect_finished(Duration::MAX)), (3, Ok(())));
}

#[test]
fn both_directions_share_one_seq_and_only_the_recipient_gives_a_latency() {
    let mut checker = three_sent();
    let number = checker.send(BOB, ANN, DUE * 2);
    let body = body(&checker, number);
    let reply = Delivery { from: BOB, to: ANN, ..from_ann(number, 1, &body) };
    assert_eq!(checker.deliver(ANN, reply), Ok(Some(DUE * 2)));
    assert_eq!(checker.deliver(BOB, reply), Ok(None));
    assert_eq!(deliver(&mut checker, BOB, 0, 2), Ok(()));
}

#[test]
fn a_loss_in_the_middle_is_a_gap() {
    let mut checker = three_sent();
    deliver(&mut checker, BOB, 0, 1).unwrap();
    let gap = OutOfSequence { expected: 2, received: 3 };
    assert_eq!(deliver(&mut checker, BOB, 2, 3), Err(Fault(2, gap)));
}

#[test]
fn a_loss_at_the_end_is_found_once_it_is_overdue() {
    for lost in STEPS {
        let mut checker = three_sent();
        for number in 0..3 {
            for step in STEPS.into_iter().filter(|&step| (number, step) != (2, lost)) {
                take(&mut checker, step, number).unwrap();
            }
        }
        assert!(!checker.is_settled());
        assert_eq!(checker.expect_finished(DUE), Ok(()));
        assert_eq!(checker.expect_finished(DUE * 2), Err(Fault(2, Missing(lost))));
    }
}

#[test]
fn a_repeat_is_noticed_before_and_after_the_message_is_forgotten() {
    for repeated in STEPS {
        for earlier in [&[repeated][..], &STEPS] {
            let mut checker = three_sent();
            earlier.iter().for_each(|&step| take(&mut checker, step, 0).unwrap());
            assert_eq!(take(&mut checker, repeated, 0), Err(Fault(0, Repeated)));
        }
    }
}

#[test]
fn a_message_stored_twice_is_a_repeat_despite_its_new_seq() {
    let mut checker = three_sent();
    deliver(&mut checker, BOB, 0, 1).unwrap();
    assert_eq!(deliver(&mut checker, BOB, 0, 2), Err(Fault(0, Repeated)));
}

#[test]
fn a_reorder_is_noticed_in_delivery_and_in_commit() {
    let early = OutOfSequence { expected: 1, received: 2 };
    assert_eq!(deliver(&mut three_sent(), BOB, 1, 2), Err(Fault(1, early)));

    let mut checker = three_sent();
    deliver(&mut checker, BOB, 1, 1).unwrap();
    assert_eq!(deliver(&mut checker, BOB, 0, 2), Err(Fault(0, Overtaken { by: 1 })));
}

#[test]
fn everyone_must_see_a_message_in_the_same_place() {
    for other in [Place { seq: 2, ..place(1) }, Place { id: EventId(7), ..place(1) }] {
        let mut checker = three_sent();
        checker.accept(ANN, 0, other).unwrap();
        assert_eq!(deliver(&mut checker, BOB, 0, 1), Err(Fault(0, Moved)));
    }
}

#[test]
fn a_wrong_body_is_noticed() {
    let (right, swapped) = (body(&three_sent(), 0), body(&three_sent(), 1));
    let changed = [&right[..50], "!", &right[51..]].concat();
    let shortened = [&right[..50], BODY_END].concat();
    for wrong in [&swapped, &changed, &shortened, "null"] {
        assert_eq!(three_sent().deliver(BOB, from_ann(0, 1, wrong)), Err(Fault(0, WrongBody)));
    }
}

#[test]
fn a_wrong_user_or_an_invented_message_is_noticed() {
    assert_eq!(deliver(&mut three_sent(), EVE, 0, 1), Err(Fault(0, WrongUser)));
    assert_eq!(three_sent().accept(BOB, 0, place(1)), Err(Fault(0, WrongUser)));
    let body = body(&three_sent(), 0);
    let forged = Delivery { from: EVE, ..from_ann(0, 1, &body) };
    assert_eq!(three_sent().deliver(BOB, forged), Err(Fault(0, WrongUser)));
    assert_eq!(deliver(&mut three_sent(), BOB, 3, 1), Err(Fault(3, NeverSent)));
}
