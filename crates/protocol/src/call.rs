//! What every request has, and the macro that makes a table of them.

use schemars::Schema;
use serde::Serialize;

/// A request's fields, tied to its `type` and to the fields of its `ok`.
pub trait Call: Serialize {
    const TYPE: &'static str;
    type Answer: serde::de::DeserializeOwned;

    /// Encodes the request's frame. Without a `reference`, the server answers only if there is an
    /// error.
    fn frame(&self, reference: Option<u64>) -> String {
        #[derive(Serialize)]
        struct Frame<'a, T: ?Sized> {
            r#type: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            r#ref: Option<u64>,
            #[serde(flatten)]
            fields: &'a T,
        }
        crate::encoding::encode(&Frame { r#type: Self::TYPE, r#ref: reference, fields: self })
    }
}

/// Who can make a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only a WebSocket.
    Connection,
    /// A client, or the backend as an `actor`.
    User,
    /// Also the backend as the system.
    Anyone,
    /// Only the backend, as the system.
    System,
}

/// One row of a table of requests.
pub struct Signature {
    pub r#type: &'static str,
    pub scope: Scope,
    pub fields: &'static [&'static str],
    pub request: fn(&mut schemars::SchemaGenerator) -> Schema,
    pub answer: fn(&mut schemars::SchemaGenerator) -> Schema,
}

/// Each row is `Scope "type" Name { required fields; optional fields } -> answer`.
macro_rules! requests {
    ($table:ident: $(
        $(#[$doc:meta])*
        $scope:ident $type:literal $name:ident {
            $($required:ident: $required_type:ty),*; $($(#[$attribute:meta])* $optional:ident: $optional_type:ty),*
        } -> $answer:ty;
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            pub struct $name {
                $(pub $required: $required_type,)*
                $(
                    $(#[$attribute])*
                    #[serde(default, skip_serializing_if = "Option::is_none")]
                    pub $optional: Option<$optional_type>,
                )*
            }

            impl $name {
                /// With no optional field set.
                #[allow(clippy::new_without_default, reason = "only some requests have no required field")]
                pub fn new($($required: $required_type),*) -> Self {
                    Self { $($required,)* $($optional: None,)* }
                }
            }

            impl $crate::call::Call for $name {
                const TYPE: &'static str = $type;
                type Answer = $answer;
            }
        )*

        pub enum $table {
            $($name($name),)*
        }

        impl $table {
            pub const TYPES: &[&str] = &[$($type),*];
            pub const SIGNATURES: &[$crate::call::Signature] = &[$($crate::call::Signature {
                r#type: $type,
                scope: $crate::call::Scope::$scope,
                fields: &[$(stringify!($required),)* $(stringify!($optional),)*],
                request: <$name as schemars::JsonSchema>::json_schema,
                answer: schemars::SchemaGenerator::subschema_for::<$answer>,
            }),*];

            pub fn r#type(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $type,)*
                }
            }

            /// Calls `check` with each name in the request, and its field.
            fn check_names(
                &self,
                mut check: impl FnMut(&'static str, &$crate::Name) -> Result<(), $crate::Error>,
            ) -> Result<(), $crate::Error> {
                match self {
                    $(Self::$name($name { $($required,)* $($optional,)* }) => {
                        $(for name in $crate::named::names_in($required) {
                            check(stringify!($required), name)?;
                        })*
                        $(for name in $crate::named::names_in($optional) {
                            check(stringify!($optional), name)?;
                        })*
                    })*
                }
                Ok(())
            }

            /// Calls `check` with each user whom the request names, and the field.
            pub fn check_users(
                &self,
                mut check: impl FnMut(&'static str, &$crate::UserId) -> Result<(), $crate::Error>,
            ) -> Result<(), $crate::Error> {
                self.check_names(|field, name| {
                    if $crate::named::names_users(field) { check(field, name) } else { Ok(()) }
                })
            }

            /// Reads the fields of a request of the given type from a JSON object.
            pub fn parse(r#type: &str, object: &str) -> Result<Self, $crate::Error> {
                $crate::json::check_nesting(object)?;
                let request = match r#type {
                    $($type => {
                        let fields = [$(stringify!($required),)* $(stringify!($optional),)*];
                        $crate::json::check_portable(object, &fields)?;
                        $crate::json::parse_object(object).map(Self::$name)
                    })*
                    _ => Err($crate::call::unknown_type(r#type)),
                }?;
                request.check_names(|field, name| {
                    if $crate::named::names_users(field) { Ok(()) } else { $crate::named::check_length(field, name) }
                })?;
                Ok(request)
            }
        }
    };
}

pub(crate) use requests;

pub(crate) fn unknown_type(r#type: &str) -> crate::Error {
    let shortened = format!("{type:.64}");
    crate::Error::bad_field("type", format!("unknown request type {shortened:?}"))
}
