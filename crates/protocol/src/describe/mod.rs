//! The contract in forms that tools read, generated from the wire types.

mod openapi;

use std::borrow::Cow;

pub use openapi::openapi;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, json};

use crate::{
    ConversationId, EventId, Json, Name, Rate, Tenant,
    frame::Frame,
    limits::{TENANT_BYTES, USER_BYTES},
    push::Notification,
    request::Request,
};

/// A JSON Schema of what the server sends on a WebSocket. Its `requests` has, by type, the schemas
/// of each request's fields and of its answer's. Its `$defs` also have what a device is pushed.
pub fn protocol() -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let requests: Map<_, _> = (Request::SIGNATURES.iter())
        .map(|one| {
            let (request, answer) = ((one.request)(&mut generator), (one.answer)(&mut generator));
            (one.r#type.to_owned(), json!({"request": request, "answer": answer}))
        })
        .collect();
    generator.subschema_for::<Notification>();
    let mut schema = generator.into_root_schema_for::<Frame>();
    schema.insert("requests".into(), requests.into());
    schema.to_value()
}

/// For the types that read and write themselves by hand.
macro_rules! described {
    ($($type:ident $schema:tt)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

described! {
    Name {
        "type": "string", "minLength": 1, "maxLength": USER_BYTES,
        "description": "Any text of 1 to 128 bytes in UTF-8. With tenants, a user's id is TENANT/ and such a text."
    }
    Tenant {
        "type": "string", "minLength": 1, "maxLength": TENANT_BYTES, "pattern": "^[^/]+$",
        "description": "Any text of 1 to 64 bytes in UTF-8, without a slash."
    }
    ConversationId { "type": "string", "format": "uuid" }
    EventId { "type": "string", "pattern": "^[0-9]+$", "description": "A 64-bit number, as text." }
    Json { "description": "Any JSON value, passed on unchanged." }
    Rate { "type": "string", "description": "Such as 20/s, 30/m, 100/h or 5000/d.", "examples": ["20/s"] }
}
