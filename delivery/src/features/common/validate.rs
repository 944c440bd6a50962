//! Limits on the fields of requests.

use tidings_protocol::{
    Error, ErrorCode, Json, UserId,
    limits::{BODY_BYTES, DATA_BYTES, TITLE_BYTES, USERS_PER_REQUEST},
};

pub fn body(body: &Json) -> Result<(), Error> {
    size("body", body.text(), BODY_BYTES)
}

pub fn details(title: Option<&str>, data: Option<&Json>) -> Result<(), Error> {
    size("title", title.unwrap_or_default(), TITLE_BYTES)?;
    size("data", data.map_or("", Json::text), DATA_BYTES)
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

fn size(field: &str, text: &str, limit: usize) -> Result<(), Error> {
    match text.len() {
        bytes if bytes > limit => Err(ErrorCode::TooLarge
            .because(format!("`{field}` is {bytes} bytes; the limit is {limit}"))
            .at(field)),
        _ => Ok(()),
    }
}
