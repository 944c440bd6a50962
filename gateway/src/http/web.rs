//! Serves the web chat of `--demo` and the JavaScript client. Neither has a build step.

use axum::{
    Router,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use include_dir::{Dir, include_dir};
use tidings_http_server::HttpError;
use tidings_protocol::ErrorCode;

/// Forbids inline code, other origins except for avatars, and any way for a script to turn text into
/// markup. The one trusted type names the service worker's script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' https: data: blob:; media-src 'self' blob:; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types service-worker";

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../clients/web");
static CLIENT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../clients/js/src");

/// The paths are those of `clients/`, so that the page's imports need no import map.
pub fn add_to(routes: Router) -> Router {
    routes
        .route("/", get(async || file(&PAGE, "index.html")))
        // A service worker serves only the pages in or below its own folder.
        .route("/service-worker.js", get(async || file(&PAGE, "service-worker.js")))
        .route("/web/{*path}", get(async |Path(path): Path<String>| file(&PAGE, &path)))
        .route("/js/src/{*path}", get(async |Path(path): Path<String>| file(&CLIENT, &path)))
}

fn file(folder: &'static Dir, path: &str) -> Response {
    let r#type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let Some(file) = folder.get_file(path) else {
        return HttpError(ErrorCode::NotFound.because("no such file")).into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, r#type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, file.contents()).into_response()
}
