//! A gateway that got no answer submits the same commands again. They must not act twice.

use crate::command::{Command, ConversationCommand, Create, Outcome, Refusal, Submit};
use tidings_schema::{row::Slot, tables};

use super::{Needs, decide};
use crate::draft::Draft;

/// Far longer than a gateway retries.
const REMEMBERED_MS: u64 = 600_000;

pub type Outcomes = Vec<Result<Outcome, Refusal>>;

/// Where its outcomes are kept, unless repeating its commands is harmless anyway.
fn slot(submit: &Submit) -> Option<Slot<Outcomes>> {
    let is_repeatable = |command: &Command| {
        matches!(
            command,
            Command::In(
                _,
                ConversationCommand::Send(_)
                    | ConversationCommand::Create(Create { external_id: None, .. })
                    | ConversationCommand::Mark { .. }
            )
        )
    };
    (!submit.commands.iter().all(is_repeatable)).then(|| tables::outcomes(submit.id))
}

pub fn needs_of_job(needs: &mut Needs, submit: &Submit) {
    slot(submit).into_iter().for_each(|slot| needs.records.want(slot.key));
}

/// Adds outcomes until every command has one, or the draft has `rows`.
pub fn decide_job(draft: &mut Draft, submit: &Submit, outcomes: &mut Outcomes, rows: usize) {
    if draft.rows() >= rows {
        return;
    }
    if let Some(Ok(Some(earlier))) = slot(submit).map(|slot| draft.get(slot)) {
        outcomes.extend(earlier.into_iter().take(submit.commands.len()).skip(outcomes.len()));
    }
    while draft.rows() < rows
        && let Some(command) = submit.commands.get(outcomes.len())
    {
        outcomes.push(decide(draft, &submit.actor, command).map_err(Into::into));
    }
    if let Some(slot) = slot(submit) {
        draft.write(slot.put(outcomes).expiring(Some(draft.now_ms + REMEMBERED_MS)));
    }
}
