//! Reads key files as editors and clipboards leave them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

/// Many times the size of a system's bundle of authorities.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, PartialEq)]
pub struct Contents {
    /// Or why the file cannot be read.
    pub bytes: Result<Vec<u8>, String>,
    /// A pipe, such as a shell's `<(…)`, gives its bytes only once.
    is_final: bool,
}

impl Contents {
    pub fn of(path: &Path) -> Self {
        let read = || {
            let (file, mut bytes) = (File::open(path)?, Vec::new());
            let is_final = !file.metadata()?.is_file();
            if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
                return Err(io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20)));
            }
            Ok(Self { bytes: Ok(bytes), is_final })
        };
        read().unwrap_or_else(|cause| Self { bytes: Err(cause.to_string()), is_final: false })
    }

    pub fn read_again(&self, path: &Path) -> Self {
        if self.is_final { self.clone() } else { Self::of(path) }
    }
}

/// Without byte order marks, blank lines, and spaces around each line.
pub fn text(file: &[u8]) -> Result<String, String> {
    if file.contains(&0) {
        return Err("it is not UTF-8 text; save it as UTF-8".into());
    }
    // The remarks around PEM blocks may be in any encoding.
    let text = String::from_utf8_lossy(file);
    let lines = text.split(['\r', '\n']).map(|line| line.trim_start_matches('\u{feff}').trim());
    Ok(lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
}
