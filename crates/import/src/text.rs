//! Turns a file's bytes into text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use icu_normalizer::ComposingNormalizerBorrowed;

pub const NOT_UNICODE: &str = "this is not UTF-8; save the file as UTF-8";

/// UTF-16 is known by its byte order mark. Other bytes pass unchanged, for the caller to check.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The same for texts that differ only in letter case, or in how their accents are stored.
pub fn folded(text: &str) -> String {
    ComposingNormalizerBorrowed::new_nfc().normalize(text).to_lowercase()
}

pub fn read_whole(bytes: impl Read, limit: u64) -> Result<String, String> {
    let mut text = Vec::new();
    decoded(bytes).take(limit + 1).read_to_end(&mut text).map_err(|cause| cause.to_string())?;
    if text.len() as u64 > limit {
        return Err(format!("the file is larger than the limit of {} MiB", limit >> 20));
    }
    String::from_utf8(text).map_err(|_| NOT_UNICODE.into())
}
