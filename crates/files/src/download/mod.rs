//! Serves files, thumbnails and avatars.

mod body;
mod headers;

use std::sync::Arc;

use axum::{
    Extension,
    body::Body,
    extract::{Path, State},
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use tidings_http_server::{HttpError, SocketInfo};
use tidings_protocol::ErrorCode;
use tidings_schema::{attachment, file::length};

use self::{body::Source, headers::Wanted};
use crate::{
    service::{Files, StoredFile},
    urls::{UrlKind, no_such_file},
};

type Served = Result<Response, HttpError>;
type Socket = Extension<Arc<SocketInfo>>;

pub async fn file(
    State(files): State<Arc<Files>>,
    Path((id, token)): Path<(String, String)>,
    socket: Socket,
    request: Parts,
) -> Served {
    let (stored, _) = files.find_by_url(UrlKind::File, &id, &token).await?;
    serve(files, stored, false, socket, request).await
}

pub async fn thumbnail(
    State(files): State<Arc<Files>>,
    Path((id, token)): Path<(String, String)>,
    socket: Socket,
    request: Parts,
) -> Served {
    let (stored, _) = files.find_by_url(UrlKind::Thumbnail, &id, &token).await?;
    serve(files, stored, true, socket, request).await
}

pub async fn avatar(
    State(files): State<Arc<Files>>,
    Path(id): Path<String>,
    socket: Socket,
    request: Parts,
) -> Served {
    let mut stored = files.find(id.parse().map_err(|_| no_such_file())?).await?;
    if stored.attachment.state != attachment::State::Avatar {
        return Err(no_such_file().into());
    }
    // Others are shown the picture, but not what its owner called it.
    stored.attachment.name = "avatar".into();
    serve(files, stored, true, socket, request).await
}

async fn serve(
    files: Arc<Files>,
    stored: StoredFile,
    is_thumbnail: bool,
    Extension(socket): Socket,
    request: Parts,
) -> Served {
    let StoredFile { id, attachment, file } = stored;
    let (pieces, content_type) = match (file.is_complete(), is_thumbnail, file.contents.thumbnail) {
        (true, false, _) => (file.contents.pieces, file.contents.content_type),
        (true, true, Some(thumbnail)) => (vec![thumbnail.piece], thumbnail.content_type),
        _ => return Err(no_such_file().into()),
    };
    let (size, tag) =
        (length(&pieces), format!("\"{id}{}\"", if is_thumbnail { "-small" } else { "" }));
    let saves = request
        .uri
        .query()
        .is_some_and(|query| query.split(['&', '=']).any(|part| part == "download"));
    let headers = headers::of_file(&attachment.name, &content_type, &tag, saves);
    let (status, range) = match Wanted::by(&request.headers, &tag, size) {
        Wanted::Nothing => return Ok((StatusCode::NOT_MODIFIED, headers).into_response()),
        Wanted::All => (StatusCode::OK, 0..size),
        Wanted::Part(range) => (StatusCode::PARTIAL_CONTENT, range),
        Wanted::Beyond => {
            let error = ErrorCode::BadRequest.because(format!("the file has only {size} bytes"));
            let size = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, size, HttpError(error)).into_response());
        }
    };
    let length = [(header::CONTENT_LENGTH, range.end - range.start)];
    let part = (status == StatusCode::PARTIAL_CONTENT).then(|| {
        [(header::CONTENT_RANGE, format!("bytes {}-{}/{size}", range.start, range.end - 1))]
    });
    let body = match request.method {
        Method::HEAD => Body::empty(),
        _ => {
            Source { files, attachment: id, file: attachment.file, pieces, range }
                .into_body(socket)
                .await?
        }
    };
    Ok((status, headers, length, part, body).into_response())
}
