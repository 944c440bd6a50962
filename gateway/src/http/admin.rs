//! Metrics, and the routes behind the API key.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::header,
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use subtle::ConstantTimeEq;
use tidings_bus::messages::lane::{Command, Personal};
use tidings_protocol::{
    Action, Error, ErrorCode, Quota, UserId,
    admin::{QuotaList, QuotaName, QuotaSet, UserQuota, Webhooks},
    limits::QUOTA_OVERRIDES,
};

use super::{
    api,
    json::{Failed, Fields, wrong_method},
};
use crate::{Gateway, dispatch, unavailable};

/// For this node to hear of its own change. It is stored whether or not that takes longer.
const ECHO: Duration = Duration::from_secs(2);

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
        let _: std::fmt::Result = encode(&mut text, &registry);
        (
            [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
            text,
        )
    };
    api::routes()
        .route("/v1/admin/webhooks", get(webhooks))
        .route("/v1/admin/health", get(async |State(gateway): Shared| Json(gateway.health())))
        .route("/v1/admin/quota.get", post(get_quota))
        .route("/v1/admin/quota.set", post(set_quota))
        .route("/v1/admin/quota.unset", post(unset_quota))
        .route("/v1/admin/quota.list", post(list_quotas))
        .route_layer(middleware::from_fn_with_state(Arc::<[String]>::from(api_keys), authorize))
        .route("/metrics", get(metrics))
        .route("/v1/openapi.json", get(api::openapi))
        .method_not_allowed_fallback(wrong_method)
}

async fn authorize(
    State(api_keys): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Result<Response, Failed> {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, key))
            if scheme.eq_ignore_ascii_case("bearer")
                && api_keys
                    .iter()
                    .any(|own| key.trim().as_bytes().ct_eq(own.as_bytes()).into()) =>
        {
            Ok(next.run(request).await)
        }
        _ => Err(ErrorCode::Unauthorized
            .because(
                "this route needs `Authorization: Bearer <api key>` with one of the server's keys",
            )
            .into()),
    }
}

async fn webhooks(State(gateway): Shared) -> Result<Json<Webhooks>, Failed> {
    Ok(Json(gateway.store.webhooks(&gateway.dataset).await.map_err(unavailable)?))
}

fn applying(
    gateway: &Gateway,
    user: UserId,
    action: Action,
    own: Option<Quota>,
) -> Json<UserQuota> {
    let quota = own.unwrap_or_else(|| gateway.limiter.default_quota(action));
    Json(UserQuota { user, action, quota, overridden: own.is_some() })
}

async fn get_quota(
    State(gateway): Shared,
    Fields(QuotaName { user, action }): Fields<QuotaName>,
) -> Json<UserQuota> {
    let own = gateway.limiter.overridden(&user, action);
    applying(&gateway, user, action, own)
}

async fn set_quota(
    State(gateway): Shared,
    Fields(set): Fields<QuotaSet>,
) -> Result<Json<UserQuota>, Failed> {
    if set.rate.is_none() && set.burst.is_none() {
        return Err(Error::bad_field("rate", "give `rate`, `burst` or both").into());
    }
    let is_new =
        Action::ALL.iter().all(|action| gateway.limiter.overridden(&set.user, *action).is_none());
    if is_new && gateway.limiter.users_with_overrides() >= QUOTA_OVERRIDES {
        return Err(ErrorCode::LimitReached
            .because(format!("at most {QUOTA_OVERRIDES} users may have overrides"))
            .into());
    }
    let old = gateway.limiter.quota(&set.user, set.action);
    let quota = Quota { rate: set.rate.unwrap_or(old.rate), burst: set.burst.unwrap_or(old.burst) };
    store_quota(&gateway, set.user, set.action, Some(quota)).await
}

async fn unset_quota(
    State(gateway): Shared,
    Fields(name): Fields<QuotaName>,
) -> Result<Json<UserQuota>, Failed> {
    store_quota(&gateway, name.user, name.action, None).await
}

async fn store_quota(
    gateway: &Gateway,
    user: UserId,
    action: Action,
    quota: Option<Quota>,
) -> Result<Json<UserQuota>, Failed> {
    dispatch::order(gateway, Command::About(user.clone(), Personal::Quota(action, quota))).await?;
    drop(tokio::time::timeout(ECHO, gateway.limiter.applies(&user, action, quota)).await);
    let rate =
        quota.map_or("default".into(), |quota| format!("{}, burst {}", quota.rate, quota.burst));
    tracing::info!(?user, action = action.as_str(), "quota set to {rate}");
    Ok(applying(gateway, user, action, quota))
}

async fn list_quotas(State(gateway): Shared) -> Json<QuotaList> {
    let mut overrides = gateway.limiter.overrides();
    overrides.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    Json(QuotaList {
        defaults: Action::ALL.map(|action| (action, gateway.limiter.default_quota(action))).into(),
        overrides: overrides
            .into_iter()
            .map(|(user, action, quota)| UserQuota { user, action, quota, overridden: true })
            .collect(),
    })
}
