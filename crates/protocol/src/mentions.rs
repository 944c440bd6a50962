//! Whom a message mentions.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::UserId;

const ALL: &str = "all";

/// A list of users, or `"all"`.
#[derive(Clone, Debug, PartialEq)]
pub enum Mentions {
    Users(Vec<UserId>),
    All,
}

impl Mentions {
    /// The users who are named one by one.
    pub fn users(&self) -> &[UserId] {
        if let Self::Users(users) = self { users } else { &[] }
    }

    pub fn include(&self, user: &UserId) -> bool {
        *self == Self::All || self.users().contains(user)
    }
}

/// Records hold `None` for everybody, because they cannot tell a list from a text.
impl Serialize for Mentions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self, serializer.is_human_readable()) {
            (Self::Users(users), true) => users.serialize(serializer),
            (Self::All, true) => ALL.serialize(serializer),
            (Self::Users(users), false) => serializer.serialize_some(users),
            (Self::All, false) => serializer.serialize_none(),
        }
    }
}

impl<'de> Deserialize<'de> for Mentions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a list of user ids, or \"all\"")]
        enum Written {
            Users(Vec<UserId>),
            Word(String),
        }

        if !deserializer.is_human_readable() {
            return Ok(Option::deserialize(deserializer)?.map_or(Self::All, Self::Users));
        }
        match Written::deserialize(deserializer)? {
            Written::Users(users) => Ok(Self::Users(users)),
            Written::Word(word) if word == ALL => Ok(Self::All),
            Written::Word(_) => Err(de::Error::custom("expected a list of user ids, or \"all\"")),
        }
    }
}

impl JsonSchema for Mentions {
    fn schema_name() -> Cow<'static, str> {
        "Mentions".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A list of users, or `\"all\"`.",
            "anyOf": [generator.subschema_for::<Vec<UserId>>(), {"type": "string", "enum": [ALL]}],
        })
    }
}
