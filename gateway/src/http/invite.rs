//! `GET /i/CODE`, which sends the follower of an invite link on to the app.

use axum::{
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use tidings_http_server::HttpError;
use tidings_schema::invite::InviteUrl;

/// It checks only the code's form. Whether a code works is told only to a user, who can be throttled.
pub async fn redirect(
    State(url): State<InviteUrl>,
    Path(code): Path<String>,
) -> Result<Response, HttpError> {
    // A link that is copied from a sentence often brings its full stop or bracket along.
    let code = code.trim_end_matches(|last: char| last.is_ascii_punctuation());
    let location = url.to(code.parse().map_err(HttpError)?);
    let headers = [
        (header::LOCATION, location.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((StatusCode::FOUND, headers).into_response())
}
