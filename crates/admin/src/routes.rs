//! The routes under `/v1/admin`. Each group gets only the state that it uses.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::State,
    http::{Uri, header},
    routing::{MethodRouter, get, post},
};
use serde::de::{DeserializeOwned, IgnoredAny};
use tidings_api::audit::{AuditEntry, Caller};
use tidings_bus::Bus;
use tidings_http_server::{HttpError, JsonBody};
use tidings_protocol::{
    Error,
    admin::{QuotaGet, UserShow},
};
use tidings_push::Push;
use tidings_queries::unavailable;

use crate::{
    backup::Backups,
    drain,
    health::{NodeHealth, report},
    quota::{QuotaAdmin, QuotaUpdate},
    top::TopReports,
    trace::Tracer,
    user::UserReports,
};

type Shared<T> = State<Arc<T>>;

fn json<T>(answer: Result<T, Error>) -> Result<Json<T>, HttpError> {
    Ok(Json(answer?))
}

pub fn health(health: Arc<NodeHealth>) -> Router {
    let show = async |State(health): Shared<NodeHealth>| Json(report(&health).await);
    let webhooks = async |State(health): Shared<NodeHealth>| {
        json(health.store.webhooks(&health.dataset).await.map_err(unavailable))
    };
    Router::new()
        .route("/v1/admin/health", get(show))
        .route("/v1/admin/webhooks", get(webhooks))
        .with_state(health)
}

pub fn top(top: TopReports) -> Router {
    let show =
        async |State(top): Shared<TopReports>, JsonBody(request)| json(top.show(request).await);
    Router::new().route("/v1/admin/top", post(show)).with_state(Arc::new(top))
}

pub fn user(users: UserReports) -> Router {
    let show = async |State(users): Shared<UserReports>, JsonBody(UserShow { user })| {
        json(users.show(user).await)
    };
    Router::new().route("/v1/admin/user", post(show)).with_state(Arc::new(users))
}

pub fn push(push: Arc<Push>) -> Router {
    let test = async |State(push): Shared<Push>,
                      Extension(caller): Extension<Caller>,
                      JsonBody(UserShow { user })| {
        let entry = AuditEntry::new("push.test", Some(user.to_string()), None);
        json(caller.run_audited(entry, async move { push.test(&user).await }).await)
    };
    Router::new().route("/v1/admin/push.test", post(test)).with_state(push)
}

pub fn trace(tracer: Tracer) -> Router {
    let show =
        async |State(tracer): Shared<Tracer>, JsonBody(request)| json(tracer.show(request).await);
    Router::new().route("/v1/admin/trace", post(show)).with_state(Arc::new(tracer))
}

pub fn drain(bus: Bus) -> Router {
    let begin = async |State(bus): State<Bus>,
                       Extension(caller): Extension<Caller>,
                       JsonBody(request)| {
        let (node, time) = drain::plan(&bus, request)?;
        let entry =
            AuditEntry::new("drain", Some(node.name.clone()), Some(format!("over {time:?}")));
        json(caller.run_audited(entry, async move { drain::begin(&bus, node, time).await }).await)
    };
    Router::new().route("/v1/admin/drain", post(begin)).with_state(bus)
}

pub fn backup(backups: Backups) -> Router {
    let begin =
        async |State(backups): Shared<Backups>, Extension(caller): Extension<Caller>, uri: Uri| {
            let with_files = match uri.query() {
                None | Some("files=true") => true,
                Some("files=false") => false,
                Some(_) => {
                    return Err(Error::bad_field(
                        "files",
                        "the only query is `files=true` or `files=false`",
                    )
                    .into());
                }
            };
            let body = Body::from_stream(backups.begin(caller, with_files)?);
            Ok::<_, HttpError>(([(header::CONTENT_TYPE, "application/octet-stream")], body))
        };
    Router::new().route("/v1/admin/backup", get(begin)).with_state(Arc::new(backups))
}

pub fn quota(quotas: Arc<QuotaAdmin>) -> Router {
    let show = async |State(quotas): Shared<QuotaAdmin>, JsonBody(QuotaGet { user, action })| {
        Json(quotas.get(user, action).await)
    };
    let list =
        async |State(quotas): Shared<QuotaAdmin>, _: JsonBody<IgnoredAny>| Json(quotas.list());
    Router::new()
        .route("/v1/admin/quota.get", post(show))
        .route("/v1/admin/quota.list", post(list))
        .route("/v1/admin/quota.set", change_quota(QuotaUpdate::set))
        .route("/v1/admin/quota.unset", change_quota(QuotaUpdate::unset))
        .route("/v1/admin/quota.assign", change_quota(QuotaUpdate::assign))
        .with_state(quotas)
}

fn change_quota<T: DeserializeOwned + Send + 'static>(
    validate: fn(&QuotaAdmin, T) -> Result<QuotaUpdate, Error>,
) -> MethodRouter<Arc<QuotaAdmin>> {
    post(
        move |State(quotas): Shared<QuotaAdmin>,
              Extension(caller): Extension<Caller>,
              JsonBody(request)| async move {
            let update = validate(&quotas, request)?;
            let entry = update.audit_entry();
            json(caller.run_audited(entry, async move { update.commit(&quotas).await }).await)
        },
    )
}
