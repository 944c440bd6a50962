//! The routes that `tidings import` calls.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Request, State},
    routing::{get, post},
};
use tidings_http_server::{HttpError, JsonBody, TextBody};
use tidings_protocol::admin::{
    self,
    import::{Batch, Fates, REQUEST_BYTES},
};

use super::Importer;
use crate::audit::{AuditEntry, Caller};

type Shared = State<Arc<Importer>>;

/// The caller must put them behind the API key.
pub fn routes(importer: Importer) -> Router {
    let limits = async |State(importer): Shared| Json(importer.limits());
    let upload = async |State(importer): Shared, JsonBody(upload)| {
        importer.api.begin_imported_upload(upload).await.map(Json).map_err(HttpError)
    };
    Router::new()
        .route("/v1/admin/import.limits", get(limits))
        .route("/v1/admin/import.upload", post(upload))
        .route("/v1/admin/import.compare", post(compare))
        .route("/v1/admin/import.batch", post(batch))
        .with_state(Arc::new(importer))
}

async fn compare(State(importer): Shared, request: Request) -> Result<Json<Fates>, HttpError> {
    let batch: Batch = admin::parse(&TextBody::within(request, REQUEST_BYTES).await?.0)?;
    Ok(Json(importer.compare(batch).await?))
}

async fn batch(
    State(importer): Shared,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Json<Fates>, HttpError> {
    let batch: Batch = admin::parse(&TextBody::within(request, REQUEST_BYTES).await?.0)?;
    if batch.options.dry_run {
        return Ok(Json(importer.take(batch).await?));
    }
    let messages: usize = batch.parts.iter().map(|part| part.messages.len()).sum();
    let (users, parts) = (batch.users.len(), batch.parts.len());
    let detail = format!("{users} users, and {messages} messages in {parts} conversations");
    let tenant = batch.options.tenant.as_deref().map(str::to_owned);
    let entry = AuditEntry::new("import", tenant, Some(detail));
    Ok(Json(caller.run_audited(entry, async move { importer.take(batch).await }).await?))
}
