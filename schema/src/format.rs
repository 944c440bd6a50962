//! How records become bytes, and how the bytes of earlier releases are read.
//!
//! A stored value is one byte of version, then its fields by position. Each value has the lowest
//! version that can hold it, so a change to one type leaves the bytes of every other as they are.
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

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("a record has version {0}, which a newer Tidings wrote: upgrade this one")]
    Newer(u8),
    #[error("a record is damaged")]
    Damaged,
}

pub fn encode(record: &impl Serialize) -> Bytes {
    const SIZED: &str = "records have no sequence of unknown length";
    let mut version = FIRST;
    let size = loop {
        // A field that a higher version lets in can hold fields of a higher one still.
        let (size, needed) =
            in_version(version, || postcard::experimental::serialized_size(record));
        if needed == version {
            break size.expect(SIZED);
        }
        version = needed;
    };
    // Of the exact size, or making it `Bytes` would take a second allocation.
    let mut bytes = vec![version; 1 + size];
    in_version(version, || postcard::to_slice(record, &mut bytes[1..]).map(drop)).0.expect(SIZED);
    bytes.into()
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
/// Outside [`encode`] and [`decode`], as in a message between nodes, the field is always there.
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
    fn a_newer_value_is_told_from_a_damaged_one() {
        assert!(matches!(decode::<u8>(&[NEWEST + 1, 5]), Err(Unreadable::Newer(_))));
        for damaged in [&[][..], &[0, 5], &[1]] {
            assert!(matches!(decode::<u8>(damaged), Err(Unreadable::Damaged)));
        }
    }
}
