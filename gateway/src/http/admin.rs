//! Metrics, and the routes behind the API key.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Request, State},
    http::header,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use serde::de::{DeserializeOwned, IgnoredAny};
use subtle::ConstantTimeEq;
use tidings_protocol::{
    Error, ErrorCode,
    admin::{Drain, Draining, OPERATOR_HEADER, QuotaGet, UserShow},
};

use super::{
    api,
    json::{Failed, Fields, wrong_method},
    listen::Place,
};
use crate::{
    Gateway,
    admin::{
        audit::{Caller, Deed},
        backup, drain, health,
        quota::{self, Change},
        top, trace, user,
    },
    unavailable,
};

pub struct Admin {
    /// Several, so that one can be replaced without a gap.
    pub api_keys: Vec<String>,
    pub registry: Registry,
}

type Shared = State<Arc<Gateway>>;

pub fn routes(Admin { api_keys, registry }: Admin) -> Router<Arc<Gateway>> {
    let registry = Arc::new(registry);
    let metrics = move || async move {
        let mut text = String::new();
        // It counts the open sockets, one by one.
        let _: std::fmt::Result = tokio::task::block_in_place(|| encode(&mut text, &registry));
        (
            [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
            text,
        )
    };
    let webhooks = async |State(gateway): Shared| {
        json(gateway.store.webhooks(&gateway.dataset).await.map_err(unavailable))
    };
    let top = async |State(gateway): Shared, Fields(get)| json(top::show(&gateway, get).await);
    let user = async |State(gateway): Shared, Fields(UserShow { user })| {
        json(user::show(&gateway, user).await)
    };
    let trace = async |State(gateway): Shared, Fields(get)| json(trace::show(&gateway, get).await);
    let quotas = async |State(gateway): Shared, Fields(QuotaGet { user, action })| {
        Json(quota::get(&gateway, user, action).await)
    };
    api::routes()
        .route("/v1/admin/webhooks", get(webhooks))
        .route(
            "/v1/admin/health",
            get(async |State(gateway): Shared| Json(health::show(&gateway).await)),
        )
        .route("/v1/admin/top", post(top))
        .route("/v1/admin/user", post(user))
        .route("/v1/admin/trace", post(trace))
        .route("/v1/admin/drain", post(begin_drain))
        .route("/v1/admin/backup", get(begin_backup))
        .route("/v1/admin/quota.get", post(quotas))
        .route("/v1/admin/quota.set", change_quota(Change::set))
        .route("/v1/admin/quota.unset", change_quota(Change::unset))
        .route("/v1/admin/quota.assign", change_quota(Change::assign))
        .route(
            "/v1/admin/quota.list",
            post(async |State(gateway): Shared, _: Fields<IgnoredAny>| Json(quota::list(&gateway))),
        )
        .route_layer(middleware::from_fn_with_state(Arc::<[String]>::from(api_keys), authorize))
        .route("/metrics", get(metrics))
        .route("/v1/openapi.json", get(api::openapi))
        .method_not_allowed_fallback(wrong_method)
}

fn json<T>(answer: Result<T, Error>) -> Result<Json<T>, Failed> {
    Ok(Json(answer?))
}

async fn authorize(
    State(api_keys): State<Arc<[String]>>,
    Extension(place): Extension<Arc<Place>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failed> {
    let headers = request.headers();
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let credentials = text(header::AUTHORIZATION.as_str()).and_then(|text| text.split_once(' '));
    let key = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).and_then(
        |(_, key)| {
            api_keys.iter().position(|own| key.trim().as_bytes().ct_eq(own.as_bytes()).into())
        },
    );
    let key = key.ok_or_else(|| {
        ErrorCode::Unauthorized.because(
            "this route needs `Authorization: Bearer <api key>` with one of the server's keys",
        )
    })?;
    let operator = text(OPERATOR_HEADER).map(|name| format!("{name:.64}"));
    request.extensions_mut().insert(Caller { address: place.arrival.peer, key: key + 1, operator });
    Ok(next.run(request).await)
}

fn change_quota<T: DeserializeOwned + Send + 'static>(
    check: fn(&Gateway, T) -> Result<Change, Error>,
) -> MethodRouter<Arc<Gateway>> {
    post(
        move |State(gateway): Shared, Extension(caller): Extension<Caller>, Fields(request)| async move {
            let change = check(&gateway, request)?;
            json(caller.perform(change.deed(), async move { change.store(&gateway).await }).await)
        },
    )
}

async fn begin_drain(
    State(gateway): Shared,
    Extension(caller): Extension<Caller>,
    Fields(request): Fields<Drain>,
) -> Result<Json<Draining>, Failed> {
    let (node, time) = drain::plan(&gateway, request)?;
    let deed = Deed::new("drain", Some(node.name.clone()), Some(format!("over {time:?}")));
    json(caller.perform(deed, async move { drain::begin(&gateway, node, time).await }).await)
}

async fn begin_backup(
    State(gateway): Shared,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Failed> {
    let bytes = backup::begin(gateway, caller)?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], Body::from_stream(bytes)))
}
