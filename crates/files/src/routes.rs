//! The HTTP routes of files. Both listeners serve them.

use std::sync::Arc;

use axum::{
    Router,
    routing::{any, get},
};
use tidings_http_server::wrong_method;
use tidings_schema::attachment::avatar_path;

use crate::{download, service::Files, upload::Uploads, urls::UrlKind};

pub fn routes(files: Arc<Files>) -> Router {
    let uploads = Arc::new(Uploads::new(files.clone()));
    Router::new()
        .route(&UrlKind::File.route(), get(download::file))
        .route(&UrlKind::Thumbnail.route(), get(download::thumbnail))
        .route(&avatar_path("{attachment}"), get(download::avatar))
        .method_not_allowed_fallback(wrong_method)
        .route(&UrlKind::Upload.route(), any(crate::upload::handle).with_state(uploads))
        .with_state(files)
}
