//! A summary of how some words begin, which rules out most texts without reading them.

/// The low half has a bit for each word's first letter. The high half has one for its first two,
/// and one for its first three. Different starts may share a bit, so it can only say no.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sketch(u64);

/// An odd number near 2^32 divided by the golden ratio, which spreads neighbours apart.
const SPREAD: u32 = 0x9e37_79b1;

impl Sketch {
    pub fn of(words: &[String]) -> Self {
        let mut bits = 0;
        for word in words {
            let mut hash = 0;
            for (at, letter) in word.chars().map(u32::from).take(3).enumerate() {
                hash = (hash ^ letter).wrapping_mul(SPREAD);
                // The letters of one alphabet are neighbours, so few of them share a first bit.
                bits |= 1 << if at == 0 { letter % 32 } else { 32 + (hash >> 27) };
            }
        }
        Self(bits)
    }

    /// False if one of the words of `starts` begins none of these.
    pub fn may_have(self, starts: Self) -> bool {
        self.0 & starts.0 == starts.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_admits_every_start_and_rules_out_another_initial() {
        let sketch = |text: &str| Sketch::of(&Vec::from_iter(text.split(' ').map(str::to_owned)));
        let name = sketch("maria иванова");
        for starts in ["m", "ma", "mar", "maria", "и", "ива m"] {
            assert!(name.may_have(sketch(starts)), "{starts}");
        }
        assert!(!name.may_have(sketch("m q")));
    }
}
