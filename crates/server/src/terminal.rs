//! Confirmation prompts and progress reports. Both go to standard error.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use anyhow::ensure;

use crate::exit::{self, Exit};

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
/// Without a terminal each report is a new line in a log, so reports are rarer.
const LOG_INTERVAL: Duration = Duration::from_secs(5);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(clap::Args)]
pub struct Force {
    /// Do not ask first. Without a terminal, the command fails unless this is given
    #[arg(long, short, alias = "yes")]
    force: bool,
}

impl Force {
    /// Asks "This will `action`. Go on?". The caller must escape any user's text in `action`.
    pub fn confirm(&self, action: &str) -> anyhow::Result<()> {
        if self.force {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Exit::Usage.because(format!(
                "this would {action}. There is no terminal to ask on, so pass --force"
            )));
        }
        write!(io::stderr(), "This will {action}. Go on? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was done");
        Ok(())
    }
}

/// A progress line. Nothing is shown if the work ends before the first interval does.
pub struct Progress {
    shown_at: Instant,
    is_terminal: bool,
}

impl Progress {
    pub fn start() -> Self {
        Self { shown_at: Instant::now(), is_terminal: io::stderr().is_terminal() }
    }

    pub fn show(&mut self, text: impl FnOnce() -> String) {
        if self.shown_at.elapsed() < if self.is_terminal { REDRAW_INTERVAL } else { LOG_INTERVAL } {
            return;
        }
        self.shown_at = Instant::now();
        if self.is_terminal {
            drop(write!(io::stderr(), "{CLEAR_LINE}{}", text()));
        } else {
            exit::print_note(text());
        }
    }

    /// Makes room for other output.
    pub fn clear(&self) {
        if self.is_terminal {
            drop(write!(io::stderr(), "{CLEAR_LINE}"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
