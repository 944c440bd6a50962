//! How a command ends: its output, and an exit code that scripts can use.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use crate::logging;

use tidings_bus::NatsError;
use tidings_store::DatabaseError;

/// Any other error exits with 1.
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Usage = 2,
    Unreachable = 3,
    Unauthorized = 4,
    NotFound = 5,
}

#[derive(Debug)]
struct ErrorWithExit(Exit, String);

impl Display for ErrorWithExit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.1.fmt(f)
    }
}

impl std::error::Error for ErrorWithExit {}

impl Exit {
    pub fn because(self, message: impl Display) -> anyhow::Error {
        ErrorWithExit(self, message.to_string()).into()
    }
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if logging::is_json() {
        tracing::error!("{error:#}");
    } else {
        print_note(format_args!("error: {error:#}"));
    }
    ExitCode::from(error.downcast_ref::<ErrorWithExit>().map_or(1, |error| error.0 as u8))
}

/// Prints to standard error, so that the text stays out of what a script reads.
pub fn print_note(text: impl Display) {
    drop(writeln!(io::stderr(), "{text}"));
}

/// Unlike `println!`, it does not panic when the reader has gone, as `head` does.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}

pub fn nats_error(error: NatsError) -> anyhow::Error {
    match error {
        NatsError::Options(_) => Exit::Usage.because(error),
        NatsError::Unreachable(_) => Exit::Unreachable.because(error),
        NatsError::Unauthorized(_) => Exit::Unauthorized.because(error),
        NatsError::Refused(_) => error.into(),
    }
}

pub fn database_error(error: DatabaseError) -> anyhow::Error {
    match error {
        DatabaseError::Misconfigured(_) => Exit::Usage.because(error),
        DatabaseError::Unreachable(_) => Exit::Unreachable.because(error),
        DatabaseError::Unauthorized(_) => Exit::Unauthorized.because(error),
        DatabaseError::Incompatible(_) => error.into(),
    }
}
