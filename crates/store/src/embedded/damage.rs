//! Describes damage to a file of the data folder.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use rustix::io::Errno;
use tidings_protocol::admin::{Problem, Severity};

/// The advice for any damage that has lost data.
pub const REMEDY: &str =
    "restore a backup, or save what is left with `tidings check --save FILE` and restore that";

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Damage {
    pub file: PathBuf,
    /// The rest of a sentence that begins with the file's name.
    pub what: String,
}

impl Damage {
    pub fn new(file: &Path, what: impl Into<String>) -> Self {
        Self { file: file.into(), what: what.into() }
    }

    pub fn unreadable(file: &Path, cause: &io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::new(file, "is missing"),
            _ => Self::new(file, format!("cannot be read: {cause}")),
        }
    }

    /// The part before the colon is shown to the public, so it names no file.
    pub fn problem(&self, severity: Severity, remedy: impl Into<String>) -> Problem {
        let what = format!("the data folder has damage: {self}");
        Problem { severity, nodes: Vec::new(), what, remedy: remedy.into() }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.file.display(), self.what)
    }
}

/// Whether a read failed because of a file's content, so that a retry will not help.
pub fn is_damage(cause: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    matches!(cause.kind(), InvalidData | NotFound | UnexpectedEof)
        || Errno::from_io_error(cause) == Some(Errno::IO)
}

/// Makes a fjall error readable. fjall prints a failed checksum, and even a full disk, as a nested
/// enum.
pub fn to_io_error(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)) => cause,
        fjall::Error::Storage(_) => io::Error::new(io::ErrorKind::InvalidData, "a file is damaged"),
        other => io::Error::other(other),
    }
}
