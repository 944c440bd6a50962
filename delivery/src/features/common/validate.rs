//! Limits on the fields of requests.

use tidings_protocol::{
    Error, ErrorCode, JoinRule, Json, Kind, Name, UserId,
    limits::{BODY_BYTES, CATEGORY_BYTES, DATA_BYTES, TITLE_BYTES, USERS_PER_REQUEST},
};
use tidings_schema::{record::Info, room::Room};

pub fn body(body: &Json) -> Result<(), Error> {
    size("body", body.text(), BODY_BYTES)
}

pub fn details(title: Option<&str>, data: Option<&Json>) -> Result<(), Error> {
    size("title", title.unwrap_or_default(), TITLE_BYTES)?;
    size("data", data.map_or("", Json::text), DATA_BYTES)
}

/// Trims the category. A blank one is none.
pub fn category(category: &str) -> Result<Option<Name>, Error> {
    size("category", category.trim(), CATEGORY_BYTES)?;
    Ok(category.trim().parse().ok())
}

/// Checks that the details of a group or a channel agree with one another.
pub fn room(kind: Kind, info: &Info) -> Result<(), Error> {
    let Room { join, is_listed, .. } = info.room;
    if kind == Kind::Channel && info.title.is_none() {
        return Err(Error::bad_field("title", "a channel needs a title"));
    }
    if is_listed && info.title.as_ref().is_none_or(|title| title.trim().is_empty()) {
        return Err(Error::bad_field("title", "a listed group needs a title"));
    }
    if info.managed && join != JoinRule::Invite {
        return Err(Error::bad_field(
            "join",
            "only the app's backend lets users into a managed group",
        ));
    }
    Ok(())
}

pub fn private_data(data: Option<&Json>) -> Result<(), Error> {
    size("private_data", data.map_or("", Json::text), DATA_BYTES)
}

/// Sorts the users and drops repeats. The limit is checked here, because a lane reads something for
/// each user before it decides.
pub fn distinct_users(field: &str, mut users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    users.sort_unstable();
    users.dedup();
    if users.len() > USERS_PER_REQUEST {
        return Err(ErrorCode::LimitReached
            .because(format!("a request may name at most {USERS_PER_REQUEST} members"))
            .at(field));
    }
    Ok(users)
}

pub fn size(field: &str, text: &str, limit: usize) -> Result<(), Error> {
    match text.len() {
        bytes if bytes > limit => Err(ErrorCode::TooLarge
            .because(format!("`{field}` is {bytes} bytes; the limit is {limit}"))
            .at(field)),
        _ => Ok(()),
    }
}
