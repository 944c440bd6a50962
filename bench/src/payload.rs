//! A message's key and body, both worked out from its number so that neither has to be kept.

use rand::{
    SeedableRng,
    distr::{Alphanumeric, SampleString},
    rngs::SmallRng,
};
use tidings_protocol::{Json, event::Message};

pub const USUAL_BODY_BYTES: usize = 100;
pub const BODY_START: &str = r#"{"text":""#;
pub const BODY_END: &str = r#""}"#;
/// Leaves enough text to tell two bodies apart.
pub const MIN_BODY_BYTES: usize = 16;

const TEXTS: usize = 1 << 19;

// Keys in rising order would be easier on the store than the random ones of real clients.
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;
const UNSCRAMBLE: u64 = 0xf1de_83e1_9937_733d;
const _: () = assert!(SCRAMBLE.wrapping_mul(UNSCRAMBLE) == 1);

/// Travels as 16 hexadecimal digits.
pub fn key(number: u64) -> u64 {
    number.wrapping_mul(SCRAMBLE)
}

pub fn number_of(key: &str) -> Option<u64> {
    Some(u64::from_str_radix(key, 16).ok()?.wrapping_mul(UNSCRAMBLE))
}

/// Slices of one random text. Padding would compress, and flatter the store.
pub struct Bodies {
    letters: String,
    text_bytes: usize,
}

impl Bodies {
    pub fn new(body_bytes: usize) -> Self {
        let text_bytes = body_bytes.max(MIN_BODY_BYTES) - BODY_START.len() - BODY_END.len();
        let mut random = SmallRng::seed_from_u64(0);
        Self { letters: Alphanumeric.sample_string(&mut random, TEXTS + text_bytes), text_bytes }
    }

    /// What goes between [`BODY_START`] and [`BODY_END`].
    pub fn text(&self, number: u64) -> &str {
        &self.letters[key(number) as usize % TEXTS..][..self.text_bytes]
    }

    pub fn json(&self, number: u64) -> serde_json::Result<Json> {
        Json::parse([BODY_START, self.text(number), BODY_END].concat())
    }

    pub fn is_in(&self, number: u64, message: &Message) -> bool {
        message.body.as_ref().is_some_and(|body| self.matches(number, body.text()))
    }

    pub fn matches(&self, number: u64, body: &str) -> bool {
        let text = body.strip_prefix(BODY_START).and_then(|rest| rest.strip_suffix(BODY_END));
        text == Some(self.text(number))
    }
}
