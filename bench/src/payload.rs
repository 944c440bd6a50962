//! A message's key and body, both worked out from its number so that neither has to be kept.

use memchr::memmem::Finder;
use rand::{
    SeedableRng,
    distr::{Alphanumeric, SampleString},
    rngs::SmallRng,
};
use tidings_protocol::{Json, event::Message};

pub const USUAL_BODY_BYTES: usize = 100;
const BODY_START: &str = r#"{"text":""#;
const BODY_END: &str = r#""}"#;
const NUMBER_DIGITS: usize = 10;
/// Leaves some text beside the number.
pub const MIN_BODY_BYTES: usize = 32;

const TEXTS: usize = 1 << 19;

const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Looks random, and is the same for the same number.
pub fn key(number: u64) -> u64 {
    number.wrapping_mul(HASH_MULTIPLIER)
}

/// Generates bodies. Each is its number and a slice of one random text, because padding would
/// compress and understate the storage cost.
pub struct Bodies {
    letters: String,
    text_bytes: usize,
    starts: Finder<'static>,
}

impl Bodies {
    pub fn new(body_bytes: usize) -> Self {
        let text_bytes =
            body_bytes.max(MIN_BODY_BYTES) - BODY_START.len() - NUMBER_DIGITS - BODY_END.len();
        let letters =
            Alphanumeric.sample_string(&mut SmallRng::seed_from_u64(0), TEXTS + text_bytes);
        Self { letters, text_bytes, starts: Finder::new(BODY_START) }
    }

    fn text(&self, number: u64) -> &str {
        &self.letters[key(number) as usize % TEXTS..][..self.text_bytes]
    }

    pub fn body(&self, number: u64) -> String {
        [BODY_START, &format!("{number:0NUMBER_DIGITS$}"), self.text(number), BODY_END].concat()
    }

    pub fn json(&self, number: u64) -> serde_json::Result<Json> {
        Json::parse(self.body(number))
    }

    pub fn is_in(&self, number: u64, message: &Message) -> bool {
        message.body.as_ref().is_some_and(|body| body.text() == self.body(number))
    }

    /// The number of each body in a frame of any server, or `None` for one that was changed.
    pub fn numbers_in<'a>(&'a self, frame: &'a [u8]) -> impl Iterator<Item = Option<u64>> {
        self.starts.find_iter(frame).map(|at| {
            let (digits, rest) = frame[at + BODY_START.len()..].split_at_checked(NUMBER_DIGITS)?;
            let add = |number: u64, digit: &u8| {
                Some(number * 10 + u64::from(char::from(*digit).to_digit(10)?))
            };
            let number = digits.iter().try_fold(0, add)?;
            rest.strip_prefix(self.text(number).as_bytes())?
                .starts_with(BODY_END.as_bytes())
                .then_some(number)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_are_found_in_any_wrapping_and_a_changed_one_shows() {
        let bodies = Bodies::new(100);
        let (whole, mut changed) = (bodies.body(7), bodies.body(8));
        changed.replace_range(50..51, "!");
        assert_eq!(whole.len(), 100);
        let frame = format!("\x12{whole}],{changed}{}{}", bodies.body(9), &whole[..99]);
        assert_eq!(
            bodies.numbers_in(frame.as_bytes()).collect::<Vec<_>>(),
            [Some(7), None, Some(9), None]
        );
    }
}
