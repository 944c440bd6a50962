//! What is asked about a file, and the answers.

use serde::{Deserialize, Serialize};

use crate::{format::Format, patch::Patch};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Task {
    pub format: Format,
    pub size: u64,
    pub blanks_location: bool,
    /// This has no effect on a format that is not decodable.
    pub makes_preview: bool,
}

impl Task {
    pub(crate) fn decodes(&self) -> bool {
        self.makes_preview && self.format.is_decodable()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    /// They are sorted, do not overlap, and lie inside the file. A file with no location has none.
    pub patches: Vec<Patch>,
    pub preview: Option<Preview>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    /// The picture's width as it is displayed, which is after its orientation is applied.
    pub width: u32,
    pub height: u32,
    /// A JPEG, or a PNG if the picture has transparency.
    pub thumbnail: Vec<u8>,
    /// A PNG of at most 8 by 8 pixels.
    pub placeholder: Vec<u8>,
}

/// The texts are for the end user, and never quote the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Broken(String),
    #[error("{0}")]
    TooLarge(String),
    /// The file is not at fault, so another try may succeed.
    #[error("{0}")]
    Unavailable(String),
}
