//! What other crates need in order to get a change committed. The commands are in
//! [`features`](crate::features).

pub use crate::{
    actor::{Actor, DIRECT_START, Target, denied, target},
    client::LaneClient,
    cost::{Allowance, Cost, assumed_bytes, most_reach},
    features::{Command, Plan, check_size, plan},
    outcome::{Outcome, Refusal, answer},
    question::{Audience, Body, Content, Question, Retry},
    rule::{In, Requester},
    submission::Submit,
};
