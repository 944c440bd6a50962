//! The fields of one record. Each is checked as it is taken, so one run names all that is wrong.

use std::{collections::BTreeSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IntoDeserializer, MapAccess, Visitor, value},
};
use serde_json::value::RawValue;
use tidings_protocol::{Json, Name, UserId, limits::NAME_BYTES};

use crate::{
    collector::Collector,
    problems::{Place, json_cause, quoted},
    time,
};

/// Beyond so many different unknown fields in a file, no more are named.
const MOST_IGNORED: usize = 100;

/// An object's fields in their order, with any repeats.
pub struct Object<'j>(pub Vec<(String, &'j RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

/// A string, or a number as it is written, since many services number their ids.
pub fn scalar(value: &RawValue) -> Result<String, String> {
    match value.get().as_bytes().first() {
        Some(b'"') => serde_json::from_str(value.get())
            .map_err(|_| "the text has half of a surrogate pair, which is no character".into()),
        Some(b'-' | b'0'..=b'9') => Ok(value.get().into()),
        _ => Err("expected a string".into()),
    }
}

pub fn parsed<'j, T: Deserialize<'j>>(value: &'j RawValue, expected: &str) -> Result<T, String> {
    serde_json::from_str(value.get()).map_err(|_| format!("expected {expected}"))
}

/// `edited_at`, `editedAt` and `Edited At` are one field.
fn are_same(given: &str, known: &str) -> bool {
    let letters = |name| str::bytes(name).filter(|byte| !b"_- ".contains(byte));
    given == known || letters(given).map(|byte| byte.to_ascii_lowercase()).eq(letters(known))
}

pub struct Fields<'r, 'a, 'p> {
    pub collector: &'r mut Collector<'a, 'p>,
    pub place: Place,
    /// Those that are not taken yet.
    left: Vec<(String, &'r RawValue)>,
    asked: Vec<&'static str>,
    /// The unknown fields that this file has been warned of.
    ignored: &'r mut BTreeSet<String>,
    is_valid: bool,
}

impl<'r, 'a, 'p> Fields<'r, 'a, 'p> {
    /// `null` and an empty string stand for no value, except in a message's content.
    pub fn new(
        collector: &'r mut Collector<'a, 'p>,
        place: Place,
        Object(mut left): Object<'r>,
        ignored: &'r mut BTreeSet<String>,
    ) -> Self {
        let is_content = |name: &str| are_same(name, "text") || are_same(name, "body");
        left.retain(|(name, value)| {
            value.get() != "null" && (value.get() != "\"\"" || is_content(name))
        });
        Self { collector, place, left, asked: Vec::with_capacity(16), ignored, is_valid: true }
    }

    pub fn fail(&mut self, field: &str, why: impl fmt::Display) {
        self.is_valid = false;
        self.collector.problems.error(self.place, field, why);
    }

    pub fn has(&self, field: &str) -> bool {
        self.left.iter().any(|(name, _)| are_same(name, field))
    }

    pub fn require(&mut self, fields: &[&str]) {
        for field in fields {
            if !self.has(field) {
                self.fail(field, "it is missing");
            }
        }
    }

    /// `None` if the field is absent, or wrong and reported.
    pub fn take<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Collector, &'r RawValue) -> Result<T, String>,
    ) -> Option<T> {
        self.asked.push(field);
        let mut found = self.left.extract_if(.., |(name, _)| are_same(name, field));
        let ((_, value), repeats) = (found.next()?, found.count());
        let value =
            if repeats > 0 { Err("it is given twice".into()) } else { read(self.collector, value) };
        value.map_err(|why| self.fail(field, why)).ok()
    }

    pub fn text(&mut self, field: &'static str) -> Option<String> {
        self.take(field, |_, value| scalar(value))
    }

    pub fn id(&mut self, field: &'static str) -> Option<Name> {
        self.take(field, |_, value| {
            let id = scalar(value)?;
            let name = id.trim().parse().ok().filter(|name: &Name| name.len() <= NAME_BYTES);
            name.ok_or_else(|| format!("an id has 1 to {NAME_BYTES} bytes, unlike {}", quoted(&id)))
        })
    }

    /// The number of the conversation that the field names.
    pub fn chat(&mut self, field: &'static str) -> Option<usize> {
        self.id(field).map(|id| self.collector.chat(self.place, &id))
    }

    pub fn user(&mut self, field: &'static str) -> Option<UserId> {
        self.take(field, user).inspect(|user| self.warn_of_lookalike(field, user))
    }

    pub fn users(&mut self, field: &'static str) -> Vec<UserId> {
        let all = self.take(field, users).unwrap_or_default();
        all.iter().for_each(|user| self.warn_of_lookalike(field, user));
        all
    }

    /// Some services number their users with letters of both cases, so this is no error.
    fn warn_of_lookalike(&mut self, field: &str, user: &UserId) {
        if let Some(other) = self.collector.user_map.lookalike(user) {
            let why = format!(
                "{} and {} become two users; if they are one, say so with --user-map",
                quoted(user),
                quoted(other)
            );
            self.collector.problems.warn(self.place, field, why);
        }
    }

    /// In Unix microseconds.
    pub fn time(&mut self, field: &'static str) -> Option<u64> {
        self.take(field, |Collector { settings, .. }, value| {
            time::parse(&scalar(value)?, settings.time_zone.as_ref(), settings.now_ms)
        })
    }

    pub fn json(&mut self, field: &'static str) -> Option<Json> {
        self.take(field, |_, value| Json::parse(value.get()).map_err(|cause| json_cause(&cause)))
    }

    pub fn flag(&mut self, field: &'static str) -> bool {
        let read =
            |value: &RawValue| match value.get().trim_matches('"').trim().to_lowercase().as_str() {
                "true" | "1" => Ok(true),
                "false" | "0" => Ok(false),
                _ => Err("expected true or false".into()),
            };
        self.take(field, |_, value| read(value)).unwrap_or_default()
    }

    /// One of an enum's words, in any letter case.
    pub fn word<T: DeserializeOwned>(&mut self, field: &'static str) -> Option<T> {
        self.take(field, |_, value| {
            let word = format!("{:.40}", scalar(value)?.trim().to_lowercase());
            T::deserialize(word.into_deserializer())
                .map_err(|cause: value::Error| cause.to_string().replace("variant", "value"))
        })
    }

    /// Reports the fields that were not taken, and returns whether the record is valid. One that
    /// looks misspelt is an error, because its value would be lost for good.
    pub fn finish(&mut self) -> bool {
        for (name, _) in std::mem::take(&mut self.left) {
            let short = format!("{name:.40}").to_lowercase();
            let is_like =
                |known: &&&str| known.len() > 3 && strsim::damerau_levenshtein(&short, known) == 1;
            if let Some(known) = self.asked.iter().find(is_like) {
                self.fail(&name, format!("there is no such field; did you mean `{known}`?"));
            } else if self.ignored.len() < MOST_IGNORED && self.ignored.insert(short) {
                let why = "there is no such field, so it is left out here and on later lines";
                self.collector.problems.warn(self.place, &name, why);
            }
        }
        self.is_valid
    }
}

pub fn user(collector: &mut Collector, value: &RawValue) -> Result<UserId, String> {
    let name = scalar(value)?;
    let user = collector.user_map.find(&name).map_or_else(|| collector.user_map.id(&name), Ok)?;
    collector.user_map.note_account(&user, name.trim(), name.trim());
    Ok(user)
}

pub fn users(collector: &mut Collector, value: &RawValue) -> Result<Vec<UserId>, String> {
    let list: Vec<&RawValue> = parsed(value, "a list of users' ids")?;
    list.into_iter().map(|one| user(collector, one)).collect()
}
