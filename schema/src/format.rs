//! How values become bytes, and how the bytes of earlier releases are read.
//!
//! A stored record, a journal entry and a message between nodes are each one byte of version, and
//! then their fields by position. Each value has the lowest version that can hold it. So a new
//! field changes only the values that use it, and an older node can still read all the others.
//!
//! To add a field, anywhere in a type, mark it with the version that brings it. Older values read
//! as its default:
//!
//! ```
//! # use tidings_schema::format::{Since, decode, encode};
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Group {
//!     title: String,
//!     #[serde(with = "Since::<2>")]
//!     topic: Option<String>,
//! }
//!
//! let released = b"\x01\x03Tea";
//! let group: Group = decode(released).unwrap();
//! assert_eq!((group.title.as_str(), group.topic.as_deref()), ("Tea", None));
//! assert_eq!(encode(&group), &released[..]);
//! ```
//!
//! A released field is never removed, moved or given another type, and an enum grows at its end.

use std::cell::Cell;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

pub const FIRST: u8 = 1;
/// The highest version that this build reads. The first change after a release raises it.
pub const NEWEST: u8 = 2;
/// Every node that can share a cluster with this build reads at least this version. Messages
/// between nodes are never written in a lower one.
pub const BASELINE: u8 = 2;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("a record has version {0}, which a newer Tidings wrote: upgrade this one")]
    Newer(u8),
    #[error("a record is damaged")]
    Damaged,
}

const SIZED: &str = "values have no sequence of unknown length";

/// For a value that is stored.
pub fn encode(record: &impl Serialize) -> Bytes {
    let (version, size) = measure(FIRST, record);
    // With the exact size, the conversion to `Bytes` needs no second allocation.
    let mut bytes = vec![version; 1 + size];
    in_version(version, || postcard::to_slice(record, &mut bytes[1..]).map(drop)).0.expect(SIZED);
    bytes.into()
}

/// The length of what [`encode`] returns.
pub fn encoded_size(record: &impl Serialize) -> usize {
    1 + measure(FIRST, record).1
}

/// For a value that is sent to another node. It is serialized in one pass, since it may be large.
pub fn encode_message(message: &impl Serialize) -> Bytes {
    let write = |version| postcard::to_extend(message, vec![version]).expect(SIZED);
    in_lowest_version(BASELINE, write).1.into()
}

/// The version that a node must know in order to read this message.
pub fn version_of_message(message: &impl Serialize) -> u8 {
    measure(BASELINE, message).0
}

/// The lowest version from `least` on that holds the value, and the size of its fields.
fn measure(least: u8, value: &impl Serialize) -> (u8, usize) {
    in_lowest_version(least, |_| postcard::experimental::serialized_size(value).expect(SIZED))
}

fn in_lowest_version<T>(mut version: u8, write: impl Fn(u8) -> T) -> (u8, T) {
    loop {
        // A field that a higher version lets in can hold fields of a higher one still.
        match in_version(version, || write(version)) {
            (written, needed) if needed == version => return (version, written),
            (_, needed) => version = needed,
        }
    }
}

pub fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T, Unreadable> {
    let (&version, fields) = value.split_first().ok_or(Unreadable::Damaged)?;
    decode_fields(version, fields)
}

/// For a value whose version is kept apart from its fields.
pub fn decode_fields<T: DeserializeOwned>(version: u8, fields: &[u8]) -> Result<T, Unreadable> {
    match version {
        ..FIRST => Err(Unreadable::Damaged),
        FIRST..=NEWEST => {
            in_version(version, || postcard::from_bytes(fields)).0.map_err(|_| Unreadable::Damaged)
        }
        _ => Err(Unreadable::Newer(version)),
    }
}

/// Marks a field that values have from this version on: `#[serde(with = "Since::<2>")]`.
///
/// Outside this module's functions, as in JSON, the field is always there.
pub struct Since<const VERSION: u8>;

impl<const VERSION: u8> Since<VERSION> {
    pub fn serialize<T, S>(field: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Serialize + Default + PartialEq,
        S: Serializer,
    {
        let Some(scope) = Self::scope_without_the_field() else {
            return field.serialize(serializer);
        };
        if *field != T::default() {
            SCOPE.set(Some(Scope { needed: scope.needed.max(VERSION), ..scope }));
        }
        serializer.serialize_unit()
    }

    pub fn deserialize<'de, T, D>(deserializer: D) -> Result<T, D::Error>
    where
        T: Deserialize<'de> + Default,
        D: Deserializer<'de>,
    {
        match Self::scope_without_the_field() {
            Some(_) => <()>::deserialize(deserializer).map(|()| T::default()),
            None => T::deserialize(deserializer),
        }
    }

    fn scope_without_the_field() -> Option<Scope> {
        const { assert!(FIRST < VERSION && VERSION <= NEWEST, "raise `NEWEST` to this version") };
        SCOPE.get().filter(|scope| scope.version < VERSION)
    }
}

/// The highest version above [`BASELINE`] that anything in the data has, or zero.
///
/// It takes no bytes: it raises the version of the record that holds it. An older build then cannot
/// read that record, and so refuses the data as a whole, instead of failing on single rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InUse(pub u8);

impl Serialize for InUse {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SCOPE.set(SCOPE.get().map(|scope| Scope { needed: scope.needed.max(self.0), ..scope }));
        serializer.serialize_unit()
    }
}

impl<'de> Deserialize<'de> for InUse {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let version = SCOPE.get().map(|scope| scope.version).filter(|version| *version > BASELINE);
        <()>::deserialize(deserializer).map(|()| Self(version.unwrap_or(0)))
    }
}

#[derive(Clone, Copy)]
struct Scope {
    version: u8,
    /// The lowest version that holds every field met so far.
    needed: u8,
}

thread_local! {
    /// The value being read or written. serde has no other way to hand context to a nested field.
    static SCOPE: Cell<Option<Scope>> = const { Cell::new(None) };
}

/// Also returns the version that the fields written by `work` need.
fn in_version<T>(version: u8, work: impl FnOnce() -> T) -> (T, u8) {
    let outer = SCOPE.replace(Some(Scope { version, needed: version }));
    let outcome = work();
    (outcome, SCOPE.replace(outer).map_or(version, |scope| scope.needed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Released {
        first: u8,
        last: u8,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Grown {
        first: u8,
        #[serde(with = "Since::<2>")]
        added: Option<u8>,
        last: u8,
    }

    const fn grown(added: Option<u8>) -> Grown {
        Grown { first: 7, added, last: 9 }
    }

    #[test]
    fn a_value_that_uses_no_new_field_keeps_its_released_bytes() {
        let released = encode(&vec![Released { first: 7, last: 9 }]);
        assert_eq!(released, [1, 1, 7, 9][..]);
        assert_eq!(decode::<Vec<Grown>>(&released).unwrap(), [grown(None)]);
        assert_eq!(encode(&vec![grown(None)]), released);
    }

    #[test]
    fn a_new_field_at_any_depth_raises_the_version_of_that_value_alone() {
        let nested = (vec![grown(None), grown(Some(8))], 5_u8);
        let bytes = encode(&nested);
        assert_eq!(bytes, [2, 2, 7, 0, 9, 7, 1, 8, 9, 5][..]);
        assert_eq!(decode::<(Vec<Grown>, u8)>(&bytes).unwrap(), nested);
        assert_eq!(encode(&5_u8), [1, 5][..]);
    }

    #[test]
    fn outside_a_record_every_field_is_there() {
        encode(&grown(None));
        let bytes = postcard::to_stdvec(&grown(None)).unwrap();
        assert_eq!(bytes, [7, 0, 9]);
        assert_eq!(postcard::from_bytes::<Grown>(&bytes).unwrap(), grown(None));
    }

    #[test]
    fn a_message_has_the_baseline_version_even_if_it_uses_no_new_field() {
        assert_eq!(encode_message(&grown(None)), [BASELINE, 7, 0, 9][..]);
        assert_eq!(version_of_message(&5_u8), BASELINE);
    }

    #[test]
    fn a_version_in_use_makes_its_record_unreadable_to_older_builds() {
        assert_eq!(encode(&(5_u8, InUse::default())), [1, 5][..]);
        let marked = (5_u8, InUse(NEWEST + 1));
        assert_eq!(version_of_message(&marked), NEWEST + 1);
        assert!(matches!(decode::<(u8, InUse)>(&encode(&marked)), Err(Unreadable::Newer(_))));
    }

    #[test]
    fn a_newer_value_is_told_from_a_damaged_one() {
        assert!(matches!(decode::<u8>(&[NEWEST + 1, 5]), Err(Unreadable::Newer(_))));
        for damaged in [&[][..], &[0, 5], &[1]] {
            assert!(matches!(decode::<u8>(damaged), Err(Unreadable::Damaged)));
        }
    }
}
