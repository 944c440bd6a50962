//! The submissions of one commit, from asking for their reads to deciding their commands.

use tidings_schema::{row::Slot, tables};

use crate::{
    cost::Cost,
    draft::Draft,
    features::{Command, Prepared},
    loader::Loader,
    outcome::Outcomes,
    records::Read,
    submission::{Submission, Submit},
};

/// How long outcomes are stored, which is far longer than a gateway retries.
const OUTCOMES_KEPT_MS: u64 = 600_000;

pub struct Batch<'a> {
    submissions: Vec<Pending<'a>>,
    /// The undecided commands of all submissions, in order.
    commands: Vec<Prepared<'a>>,
}

struct Pending<'a> {
    submit: &'a Submit,
    outcomes: &'a mut Outcomes,
    cost: &'a mut Cost,
    stored_outcomes: Option<Read<Outcomes>>,
}

impl<'a> Batch<'a> {
    pub fn prepare(submissions: &'a mut [Submission], loader: &mut Loader) -> Self {
        let mut commands = Vec::with_capacity(undecided_count(submissions));
        let prepare = |submission: &'a mut Submission| {
            let Submission { submit, outcomes, cost, .. } = submission;
            let submit = &*submit;
            let stored_outcomes = outcomes_slot(submit).map(|slot| loader.read(slot));
            let undecided = &submit.commands[outcomes.len()..];
            commands.extend(undecided.iter().map(|command| command.prepare(loader, &submit.actor)));
            Pending { submit, outcomes, cost, stored_outcomes }
        };
        let submissions = submissions.iter_mut().map(prepare).collect();
        Self { submissions, commands }
    }

    /// Decides commands in order, until all have an outcome or the draft has `max_rows`. The rest of a
    /// submission also waits for the next commit if one of its commands is postponed.
    pub fn decide(self, draft: &mut Draft, max_rows: usize) {
        let (mut commands, mut is_first) = (self.commands.into_iter(), true);
        for Pending { submit, outcomes, cost, stored_outcomes } in self.submissions {
            if draft.rows() >= max_rows {
                return;
            }
            let undecided = outcomes.len()..submit.commands.len();
            if let Some(Ok(Some(earlier))) = stored_outcomes.map(|read| draft.get(read)) {
                outcomes.extend(earlier.into_iter().take(undecided.end).skip(undecided.start));
            }
            for (position, command) in undecided.zip(&mut commands) {
                if position == outcomes.len() && draft.rows() < max_rows {
                    draft.meter.begin(submit.allowance, *cost);
                    let decision = command.decide(draft, &submit.actor);
                    *cost += draft.meter.end(decision.is_ok());
                    // The first command has nothing to wait for, so postponing it would never end.
                    if !draft.take_postponed() || is_first {
                        outcomes.push(decision.map_err(Into::into));
                    }
                    is_first = false;
                }
            }
            if stored_outcomes.is_some() {
                let row = tables::outcomes(submit.id).put(outcomes);
                draft.write(row.expiring(Some(draft.now_ms + OUTCOMES_KEPT_MS)));
            }
        }
    }
}

pub fn undecided_count(submissions: &[Submission]) -> usize {
    submissions.iter().map(|submission| submission.undecided().len()).sum()
}

/// A gateway that gets no answer submits the same commands again. Unless repeating them is
/// harmless, their outcomes are stored here, and the retry gets those.
fn outcomes_slot(submit: &Submit) -> Option<Slot<Outcomes>> {
    (!submit.commands.iter().all(Command::is_idempotent)).then(|| tables::outcomes(submit.id))
}
