//! Finds the names in a request, so that no request can name a user without being checked.

use std::{any::Any, slice};

use crate::{Error, Mentions, Name, limits::NAME_BYTES};

/// Any other field that holds a [`Name`] names a user. So a new field is checked unless it is here.
const NOT_USERS: &[&str] = &["key", "after_key", "device", "reaction", "external_id"];

/// The names in the value of a field. It is generic, so that the casts are decided when it compiles.
#[inline]
pub fn names_in<T: Any>(value: &T) -> &[Name] {
    let value: &dyn Any = value;
    (value.downcast_ref().map(slice::from_ref))
        .or_else(|| value.downcast_ref::<Option<Name>>().map(Option::as_slice))
        .or_else(|| value.downcast_ref::<Vec<Name>>().map(Vec::as_slice))
        .or_else(|| value.downcast_ref::<Option<Vec<Name>>>()?.as_deref())
        .or_else(|| value.downcast_ref::<Option<Mentions>>()?.as_ref().map(Mentions::users))
        .unwrap_or_default()
}

#[inline]
pub fn names_users(field: &str) -> bool {
    !NOT_USERS.contains(&field)
}

/// A [`Name`] may be longer only as the id of a user who has a tenant.
pub fn check_length(field: &str, name: &Name) -> Result<(), Error> {
    match name.len() {
        ..=NAME_BYTES => Ok(()),
        bytes => Err(Error::bad_field(
            field,
            format!("`{field}` must be 1 to {NAME_BYTES} bytes long, not {bytes}"),
        )),
    }
}
