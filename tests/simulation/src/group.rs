//! A group that crosses the thresholds of size, by gaining and losing names that never connect.

use std::{collections::BTreeMap, ops::Range};

use rand::{random_range, random_ratio};
use serde_json::{Value, json};

use crate::{
    device::USERS,
    spans::{CROWDED, LARGE},
};

/// Is in each group only now and then.
pub const GUEST: &str = USERS[3];
const STEADY_MEMBERS: usize = USERS.len() - 1;

pub struct Group {
    pub key: &'static str,
    pub creation: Value,
    /// The owner's requests, by the tick of the fault period at which they are made.
    pub resizings: BTreeMap<u64, Value>,
    /// The names that it gains during the faults and loses after them, if it gets crowded.
    pub crowd: Option<Vec<String>>,
}

fn fillers(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("f{number}")).collect()
}

impl Group {
    pub fn new(key: &'static str, history: &str, ticks: u64) -> Self {
        let (users, first_fillers) = match random_range(0..10) {
            // The guest's first join takes it over the threshold.
            0 | 1 => (STEADY_MEMBERS, LARGE - STEADY_MEMBERS),
            // It is large from the start.
            2 => (USERS.len(), LARGE),
            _ => (USERS.len(), 0),
        };
        let mut members = fillers(0..first_fillers);
        members.extend(USERS[1..users].iter().copied().map(String::from));
        let creation =
            json!({"type": "group.create", "key": key, "history": history, "members": members});

        // A crowd is thousands of rows, which take most of its seed's time.
        let crowd = random_ratio(1, 12).then(|| fillers(LARGE..LARGE + CROWDED));
        let some = fillers(0..LARGE);
        let mut changes = vec![("member.add", &some)];
        changes.extend(crowd.iter().map(|crowd| ("member.add", crowd)));
        changes.extend(random_ratio(1, 2).then_some(("member.remove", &some)));
        let share = ticks / changes.len() as u64;
        let schedule = |(turn, (r#type, users))| {
            (turn * share + random_range(0..share), json!({"type": r#type, "users": users}))
        };
        let resizings = (0..).zip(changes).map(schedule).collect();
        Self { key, creation, resizings, crowd }
    }
}
