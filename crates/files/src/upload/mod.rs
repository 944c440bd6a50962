//! The requests to an `upload_url`: one `PUT`, or tus 1.0 with creation, expiration and termination.

mod examine;
mod intake;
mod locks;
mod receive;
mod writer;

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use axum::{
    Json,
    body::BodyDataStream,
    extract::{Path, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use tidings_http_server::{HttpError, wrong_method};
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::file::length;
use tokio::{sync::oneshot, time::timeout};

pub use self::intake::Intake;
use self::{
    locks::Locks,
    receive::{Mode, receive},
};
use crate::{
    service::{Files, charge_for},
    urls::UrlKind,
};

const TUS_VERSION: &str = "1.0.0";
const TUS_RESUMABLE: &str = "tus-resumable";
const OFFSET: &str = "upload-offset";
const LENGTH: &str = "upload-length";
const TUS_BODY: &str = "application/offset+octet-stream";
/// How long an unread body is taken in after its answer.
const LINGER: Duration = Duration::from_secs(10);

pub struct Uploads {
    files: Arc<Files>,
    locks: Locks,
}

/// The work runs in a task, so that a cut connection cannot stop it between a write and its commit.
pub async fn handle(
    State(uploads): State<Arc<Uploads>>,
    Path((id, token)): Path<(String, String)>,
    request: Request,
) -> Response {
    let ((request, body), (reply, answer)) = (request.into_parts(), oneshot::channel());
    tokio::spawn(async move {
        let mut body = body.into_data_stream();
        drop(
            reply.send(
                uploads.answer(&id, &token, &request, &mut body).await.unwrap_or_else(refusal),
            ),
        );
        // A browser that is still sending shows a network error instead of the answer, if the socket closes.
        if !request.headers.contains_key(header::EXPECT) {
            drop(timeout(LINGER, async { while let Some(Ok(_)) = body.next().await {} }).await);
        }
    });
    let stopping = |_| refusal(ErrorCode::Unavailable.because("the server is stopping"));
    (
        [(TUS_RESUMABLE, TUS_VERSION), ("cache-control", "no-store")],
        answer.await.unwrap_or_else(stopping),
    )
        .into_response()
}

/// A tus client would take the usual 409 for a wrong offset, and try again.
fn refusal(error: Error) -> Response {
    match error.code {
        ErrorCode::LimitReached => {
            (StatusCode::INSUFFICIENT_STORAGE, HttpError(error)).into_response()
        }
        _ => HttpError(error).into_response(),
    }
}

fn bad_request(status: StatusCode, why: String) -> Response {
    (status, HttpError(ErrorCode::BadRequest.because(why))).into_response()
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

impl Uploads {
    pub fn new(files: Arc<Files>) -> Self {
        Self { files, locks: Locks::default() }
    }

    async fn answer(
        &self,
        id: &str,
        token: &str,
        request: &Parts,
        body: &mut BodyDataStream,
    ) -> Result<Response, Error> {
        let (files, headers) = (&*self.files, &request.headers);
        // Some runtimes cannot send PATCH, so tus lets a POST stand for it.
        let named = headers.get("x-http-method-override").map(HeaderValue::as_bytes);
        let method =
            named.and_then(|name| Method::from_bytes(name).ok()).unwrap_or(request.method.clone());
        let versions =
            [("tus-version", TUS_VERSION), ("tus-extension", "creation,expiration,termination")];
        if method == Method::OPTIONS {
            return Ok((
                StatusCode::NO_CONTENT,
                versions,
                [("tus-max-size", files.max_file_bytes())],
            )
                .into_response());
        }
        if headers.get(TUS_RESUMABLE).is_some_and(|version| version != TUS_VERSION) {
            let why = format!("this server speaks tus {TUS_VERSION}");
            return Ok(
                (versions, bad_request(StatusCode::PRECONDITION_FAILED, why)).into_response()
            );
        }
        let (found, expires_at) = files.find_by_url(UrlKind::Upload, id, token).await?;
        let lock = self.locks.take_over(found.id).await;
        // The request that this one has ended may have stored more.
        let upload = files.find(found.id).await?;
        let (size, offset) = (upload.file.size, length(&upload.file.contents.pieces));
        let expires = [(
            "upload-expires",
            httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(expires_at)),
        )];
        let declared = number(headers, header::CONTENT_LENGTH.as_str());
        Ok(match method {
            Method::HEAD => (expires, [(OFFSET, offset), (LENGTH, size)]).into_response(),
            Method::PUT => {
                let done = receive(files, upload, (Mode::Whole, declared, body), &lock, expires_at)
                    .await?;
                Json(done.attachment.describe(done.id, &done.file).to_wire()).into_response()
            }
            Method::PATCH
                if headers.get(header::CONTENT_TYPE).is_none_or(|given| given != TUS_BODY) =>
            {
                bad_request(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    format!("a PATCH needs `Content-Type: {TUS_BODY}`"),
                )
            }
            Method::PATCH => {
                let given = number(headers, OFFSET).ok_or_else(|| {
                    ErrorCode::BadRequest
                        .because("a PATCH needs `Upload-Offset`, a number of bytes")
                })?;
                if given != offset {
                    return Err(ErrorCode::Conflict
                        .because(format!("the upload is at offset {offset}, not {given}")));
                }
                let done =
                    receive(files, upload, (Mode::Resumable, declared, body), &lock, expires_at)
                        .await?;
                (StatusCode::NO_CONTENT, expires, [(OFFSET, length(&done.file.contents.pieces))])
                    .into_response()
            }
            // The upload exists already, so tus's creation only points back at it.
            Method::POST if number(headers, LENGTH) == Some(size) => {
                (StatusCode::CREATED, expires, [(header::LOCATION, token)], [(OFFSET, offset)])
                    .into_response()
            }
            Method::POST => {
                let why =
                    format!("send the file with PUT, or begin tus with `Upload-Length: {size}`");
                bad_request(StatusCode::BAD_REQUEST, why)
            }
            Method::DELETE => {
                files.discard(&upload).await?;
                if let Some(owner) = &upload.attachment.owner {
                    files.refund(owner, charge_for(size)).await;
                }
                StatusCode::NO_CONTENT.into_response()
            }
            other => (
                [(header::ALLOW, "PUT, HEAD, PATCH, POST, DELETE, OPTIONS")],
                wrong_method(other).await,
            )
                .into_response(),
        })
    }
}
