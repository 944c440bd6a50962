//! Calls to a server on loopback.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use futures_util::{future::join_all, stream};
use reqwest::{StatusCode, Url, header::HeaderMap};
use tidings_schema::{
    notification_queue::Priority::{self, Bulk, Personal},
    push::Address,
};
use tokio::sync::{mpsc, oneshot};

use crate::{
    FcmProject, Outcome, Push, Services, Settings,
    examples::{self, NOW_MS, kind, web_address},
};

const MINUTE: u64 = 60_000;

struct Call {
    path: String,
    headers: HeaderMap,
    reply: oneshot::Sender<Response>,
}

impl Call {
    fn answer(self, response: impl IntoResponse) {
        self.reply.send(response.into_response()).unwrap();
    }
}

/// It is FCM, Google's token server and a listed endpoint. The test answers each call.
struct Peer {
    url: Url,
    services: Arc<Services>,
    calls: mpsc::UnboundedReceiver<Call>,
}

impl Peer {
    async fn start() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url: Url = format!("http://{}", socket.local_addr().unwrap()).parse().unwrap();
        let (sender, calls) = mpsc::unbounded_channel();
        let router = axum::Router::new().fallback(async move |request: Request| {
            let ((head, body), (reply, response)) = (request.into_parts(), oneshot::channel());
            axum::body::to_bytes(body, 1 << 16).await.unwrap();
            let _ =
                sender.send(Call { path: head.uri.path().into(), headers: head.headers, reply });
            response.await.unwrap_or_default()
        });
        tokio::spawn(axum::serve(socket.listen(1024).unwrap(), router).into_future());
        let (account, token_url) = (examples::service_account(), url.join("token").unwrap());
        let services = Arc::new(Services::new(Settings {
            fcm_projects: vec![FcmProject { account, token_url, url: url.clone() }],
            endpoints: vec![url.clone()],
            ..Settings::default()
        }));
        Self { url, services, calls }
    }

    fn send(
        &self,
        address: Address,
        priority: Priority,
        now_ms: u64,
    ) -> impl Future<Output = Outcome> + use<> {
        let services = self.services.clone();
        let task = tokio::spawn(async move {
            let message = examples::group_message();
            services
                .send(Push { address: &address, priority, now_ms, ..examples::push(&message) })
                .await
        });
        async { task.await.unwrap() }
    }

    fn web(&self, path: &str, priority: Priority) -> impl Future<Output = Outcome> + use<> {
        self.send(web_address(self.url.join(path).unwrap().as_str()), priority, NOW_MS)
    }

    fn fcm(&self, minute: u64) -> impl Future<Output = Outcome> + use<> {
        let address = Address::Fcm { token: "a".into(), project: "chat".into() };
        self.send(address, Personal, NOW_MS + minute * MINUTE)
    }

    async fn next(&mut self, path: &str) -> Call {
        let call = tokio::time::timeout(Duration::from_secs(30), self.calls.recv()).await;
        let call = call.unwrap().unwrap();
        assert_eq!(call.path, path);
        call
    }

    async fn grant(&mut self, token: &str) {
        let grant = format!(r#"{{"access_token":"{token}","expires_in":3600}}"#);
        self.next("/token").await.answer(grant);
    }

    async fn message_with(&mut self, token: &str) -> Call {
        let call = self.next("/v1/projects/chat/messages:send").await;
        assert_eq!(call.headers["authorization"], format!("Bearer {token}"));
        call
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_an_unlisted_origin_is_not_called() {
    let (mut peer, mut other) = (Peer::start().await, Peer::start().await);
    let outcome = peer.web("a", Personal);
    let location = [("location", other.url.to_string())];
    peer.next("/a").await.answer((StatusCode::TEMPORARY_REDIRECT, location));
    assert_eq!(outcome.await, Outcome::refused("status 307, a redirect"));

    assert_eq!(
        kind(&peer.send(web_address(other.url.as_str()), Personal, NOW_MS).await),
        "refused"
    );
    assert!(other.calls.try_recv().is_err());
}

#[tokio::test]
async fn retry_after_is_seconds_or_a_date() {
    let mut peer = Peer::start().await;
    let date = |ms| httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(ms));
    for (header, seconds) in [
        ("7".into(), Some(7)),
        (date(NOW_MS + MINUTE), Some(60)),
        (date(NOW_MS - MINUTE), Some(0)),
        (u64::MAX.to_string(), Some(3600)),
        ("soon".into(), None),
    ] {
        let outcome = peer.web("a", Personal);
        peer.next("/a").await.answer((StatusCode::SERVICE_UNAVAILABLE, [("retry-after", header)]));
        let retry_after = seconds.map(Duration::from_secs);
        assert_eq!(outcome.await, Outcome::Down { reason: "status 503".into(), retry_after });
    }
}

#[tokio::test]
async fn an_endless_answer_is_not_read_to_its_end() {
    let mut peer = Peer::start().await;
    let outcome = peer.web("a", Personal);
    let chunks = stream::repeat_with(|| std::io::Result::Ok(vec![b' '; 1000]));
    peer.next("/a").await.answer(Body::from_stream(chunks));
    assert_eq!(outcome.await, Outcome::Sent);
}

#[tokio::test]
async fn full_bulk_capacity_delays_only_bulk() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let mut peer = Peer::start().await;
    let _bulk: Vec<_> = (0..801).map(|_| peer.web("bulk", Bulk)).collect();
    let mut held = Vec::new();
    while held.len() < 800 {
        held.push(peer.next("/bulk").await);
    }
    let urgent = peer.web("urgent", Personal);
    peer.next("/urgent").await.answer(());
    assert_eq!(urgent.await, Outcome::Sent);
    assert!(peer.calls.try_recv().is_err());

    held.pop().unwrap().answer(());
    peer.next("/bulk").await;
}

#[tokio::test]
async fn an_access_token_is_shared_and_renewed_without_holding_up_others() {
    let mut peer = Peer::start().await;
    let outcomes = join_all((0..20).map(|_| peer.fcm(0)));
    peer.grant("first").await;
    for _ in 0..20 {
        peer.message_with("first").await.answer(());
    }
    assert_eq!(outcomes.await, vec![Outcome::Sent; 20]);

    let _renewing = peer.fcm(56);
    let fetch = peer.next("/token").await;
    let meanwhile = peer.fcm(56);
    let late = peer.message_with("first").await;
    fetch.answer(r#"{"access_token":"second"}"#);
    peer.message_with("second").await.answer(());
    late.answer(StatusCode::UNAUTHORIZED);
    assert_eq!(kind(&meanwhile.await), "down");

    let refused = peer.fcm(57);
    peer.message_with("second").await.answer(StatusCode::UNAUTHORIZED);
    assert_eq!(kind(&refused.await), "down");
    let _next = peer.fcm(57);
    peer.grant("third").await;
    peer.message_with("third").await;
}

#[tokio::test]
async fn a_failed_fetch_is_not_repeated_by_those_who_waited() {
    let mut peer = Peer::start().await;
    let outcomes = join_all((0..20).map(|_| peer.fcm(0)));
    let refusal = r#"{"error":"invalid_grant","error_description":"free text"}"#;
    peer.next("/token").await.answer((StatusCode::BAD_REQUEST, refusal));
    assert_eq!(
        outcomes.await,
        vec![Outcome::down("no access token: status 400 invalid_grant"); 20]
    );
}
