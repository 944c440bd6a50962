//! What an import prints: problems as they are found, its progress, and the totals.

use std::cell::RefCell;

use serde::Serialize;
use tidings_import::{Counts, Problem, Summary};

use crate::{
    exit,
    output::{as_text, table},
    terminal::Progress,
};

/// The errors, and again the warnings, that are shown. A dry run prints all.
const SHOWN: usize = 50;
/// JSON is printed at the end, so its problems are held in memory.
const KEPT: usize = 10_000;

#[derive(Serialize)]
pub struct Report {
    pub dry_run: bool,
    /// If not, only the numbers under `found` mean anything.
    #[serde(rename = "asked_server")]
    pub is_sent: bool,
    #[serde(flatten)]
    pub summary: Summary,
    pub errors: u64,
    pub warnings: u64,
    pub problems: Vec<Problem>,
}

impl Report {
    pub fn readable(&self) -> String {
        let Summary { users, conversations, members, messages, reactions, files, left_out } =
            &self.summary;
        let row = |(name, Counts { found, new, present }): (&str, &Counts)| {
            let known = |count: &u64| if self.is_sent { count.to_string() } else { "-".into() };
            [name.into(), found.to_string(), known(new), known(present)]
        };
        let rows = [
            ("users", users),
            ("conversations", conversations),
            ("members", members),
            ("messages", messages),
            ("reactions", reactions),
            ("files", files),
        ];
        let new = if self.dry_run { "TO IMPORT" } else { "IMPORTED" };
        let mut lines = vec![table(["", "FOUND", new, "ALREADY THERE"], rows.map(row))];
        lines.extend(left_out.iter().map(|(what, count)| format!("Left out, {what}: {count}")));
        lines.push(format!("Errors: {}. Warnings: {}.", self.errors, self.warnings));
        lines.extend(self.dry_run.then(|| "This was a dry run, so nothing was stored.".into()));
        lines.join("\n")
    }
}

pub fn progress(Summary { messages, .. }: &Summary, is_dry_run: bool) -> String {
    let (done, verb) =
        (messages.new + messages.present, if is_dry_run { "Comparing" } else { "Importing" });
    format!(
        "{verb}: {done} of {} messages ({}%)",
        messages.found,
        done * 100 / messages.found.max(1)
    )
}

/// Standard error, which problems and the progress line share.
pub struct Console {
    is_json: bool,
    most: usize,
    state: RefCell<State>,
}

struct State {
    progress: Progress,
    /// The numbers of warnings and of errors so far.
    counts: [usize; 2],
    kept: Vec<Problem>,
}

impl Console {
    pub fn new(is_json: bool, is_dry_run: bool) -> Self {
        let most = match (is_json, is_dry_run) {
            (true, _) => KEPT,
            (false, true) => usize::MAX,
            (false, false) => SHOWN,
        };
        let state = State { progress: Progress::start(), counts: [0; 2], kept: Vec::new() };
        Self { is_json, most, state: state.into() }
    }

    pub fn progress(&self, text: impl FnOnce() -> String) {
        self.state.borrow_mut().progress.show(text);
    }

    pub fn add(&self, problem: Problem) {
        let State { progress, counts, kept } = &mut *self.state.borrow_mut();
        let count = &mut counts[usize::from(problem.is_error)];
        *count += 1;
        if self.is_json {
            kept.extend((*count <= self.most).then_some(problem));
        } else if *count <= self.most {
            progress.clear();
            exit::print_note(as_text(&problem.to_string()));
        } else if *count - 1 == self.most {
            progress.clear();
            let kind = if problem.is_error { "errors" } else { "warnings" };
            exit::print_note(format!("note: there are more {kind}; --dry-run names them all"));
        }
    }

    /// For a failure, after which no JSON is printed.
    pub fn print_kept(&self) {
        self.state.borrow().kept.iter().for_each(|one| exit::print_note(as_text(&one.to_string())));
    }

    /// Returns the problems that belong in the JSON.
    pub fn finish(self) -> Vec<Problem> {
        self.state.into_inner().kept
    }
}
