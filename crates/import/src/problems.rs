//! What is wrong with the input, and where.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use tidings_protocol::Error;

/// The most characters of the input that a problem quotes.
const QUOTED: usize = 80;

/// A line of a file. Line zero stands for the whole file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    file: usize,
    pub line: u64,
}

impl Place {
    pub const LAST: Self = Self { file: usize::MAX, line: u64::MAX };

    pub fn at(self, line: u64) -> Self {
        Self { line, ..self }
    }
}

/// Its texts come from the input, so they must be escaped for a terminal.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// False for a warning, which does not stop an import.
    pub is_error: bool,
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub message: String,
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let field = self.field.as_ref().map(|field| format!("`{field}`: ")).unwrap_or_default();
        let level = if self.is_error { "error" } else { "warning" };
        write!(f, "{}{line}: {level}: {field}{}", self.file, self.message)
    }
}

/// Passes each problem on as it is found, and keeps only their numbers.
pub struct Problems<'a> {
    files: Vec<String>,
    report: &'a mut dyn FnMut(Problem),
    pub errors: u64,
    pub warnings: u64,
}

impl<'a> Problems<'a> {
    pub fn new(report: &'a mut dyn FnMut(Problem)) -> Self {
        Self { files: Vec::new(), report, errors: 0, warnings: 0 }
    }

    pub(crate) fn file(&mut self, name: impl Display) -> Place {
        self.files.push(name.to_string());
        Place { file: self.files.len() - 1, line: 0 }
    }

    /// How one problem points at another place.
    pub(crate) fn name(&self, Place { file, line }: Place) -> String {
        format!("{}:{line}", self.files[file])
    }

    /// An empty `field` is none.
    pub(crate) fn error(&mut self, place: Place, field: &str, message: impl Display) {
        self.errors += 1;
        self.add(true, place, field, message);
    }

    pub(crate) fn warn(&mut self, place: Place, field: &str, message: impl Display) {
        self.warnings += 1;
        self.add(false, place, field, message);
    }

    pub(crate) fn refuse(&mut self, place: Place, refusal: &Error) {
        self.error(place, refusal.field.as_deref().unwrap_or_default(), &refusal.message);
    }

    fn add(&mut self, is_error: bool, Place { file, line }: Place, field: &str, why: impl Display) {
        (self.report)(Problem {
            is_error,
            file: self.files[file].clone(),
            line: (line > 0).then_some(line),
            field: (!field.is_empty()).then(|| format!("{field:.QUOTED$}")),
            message: why.to_string(),
        });
    }
}

/// A value of the input, cut short if it is long.
pub fn quoted(text: &str) -> String {
    let rest = if text.chars().nth(QUOTED).is_some() { "…" } else { "" };
    format!("\"{text:.QUOTED$}{rest}\"")
}

/// serde_json's words without its position, which counts from the start of a value.
pub fn json_cause(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    format!("{:.200}", text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause))
}
