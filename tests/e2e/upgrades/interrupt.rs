//! Kills a data migration partway, and checks that the next run resumes it.

use std::process::Command;

use crate::support::{Process, eventually};

const STEP: &str = "(contact_mirrors): ";

/// The number in the step's first line of progress that has this form.
fn reported(output: &str, before: &str, after: &str) -> Option<usize> {
    output.lines().find_map(|line| {
        line.split_once(STEP)?.1.strip_prefix(before)?.strip_suffix(after)?.parse().ok()
    })
}

/// Runs a command that migrates, and sends it `kill -9` once it has stored a batch. Returns the
/// number of rows that it had reported by then.
pub fn kill_partway(command: &mut Command) -> usize {
    let mut process = Process::spawn(command);
    let progress = |process: &Process| reported(&process.stderr(), "", " rows so far");
    eventually("the migration reports progress", || {
        assert!(process.is_running(), "it ended before it could be killed");
        progress(&process).is_some()
    });
    process.kill();
    assert_eq!(reported(&process.stderr(), "done, ", " rows"), None, "it was killed too late");
    progress(&process).unwrap()
}

/// Runs `tidings migrate` to its end, for as long as it reports progress. Returns those reports.
pub fn migrate_to_the_end(command: &mut Command) -> String {
    let mut process = Process::spawn(command);
    while process.is_running() {
        let before = process.stderr();
        eventually("the migration goes on", || !process.is_running() || process.stderr() != before);
    }
    let finished = process.wait();
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stderr
}

/// Checks the output of the run after [`kill_partway`], and returns how many rows the step read
/// over both runs. A step that started over would count some rows twice.
#[track_caller]
pub fn assert_resumed(output: &str, killed_after: usize) -> usize {
    let resumed_after = reported(output, "resuming after ", " rows").expect(output);
    let total = reported(output, "done, ", " rows").expect(output);
    assert!(0 < killed_after && killed_after <= resumed_after && resumed_after < total, "{output}");
    println!("The migration was killed after {resumed_after} of {total} rows.");
    total
}
