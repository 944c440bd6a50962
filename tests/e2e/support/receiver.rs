//! An app's endpoint for webhooks and the before-send hook. It checks every signature with the
//! verifier of the Standard Webhooks project.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;
use standardwebhooks::Webhook;
use tokio::{net::TcpListener, runtime::Runtime};

use super::{Setup, eventually};

pub const WEBHOOK_SECRET: &str = "whsec_dGhlIHdlYmhvb2sgc2VjcmV0IG9mIHRoZSB0ZXN0cw==";

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
    /// The status that it was answered with, or `None` while it is unanswered.
    pub status: Option<u16>,
}

/// A status and a body, or `None` to delay the answer and be called again in a moment.
type Answer = Option<(u16, String)>;
type Answering = Box<dyn Fn(&Value) -> Answer + Send>;

struct State {
    calls: Vec<Call>,
    answering: Answering,
}

pub struct Receiver {
    pub url: String,
    /// Skips the timestamp check, for a server whose clock is offset: its calls would look like
    /// replays.
    pub takes_any_time: bool,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

impl Receiver {
    /// Starts a receiver that accepts every call, until [`Self::answer`] changes that.
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/hook?secret=in-the-url", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            calls: Vec::new(),
            answering: Box::new(|_| Some((204, String::new()))),
        }));
        let shared = state.clone();
        let routes = axum::Router::new().route(
            "/hook",
            axum::routing::post(move |headers, text| receive(shared, headers, text)),
        );
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, takes_any_time: false, state, _runtime: runtime }
    }

    /// A setup whose servers send their webhooks here.
    pub fn for_webhooks(&self, flags: &str) -> Setup {
        signing().env("TIDINGS_WEBHOOK_URL", &self.url).flags(flags)
    }

    /// A setup whose servers call the before-send hook here.
    pub fn for_hook(&self, flags: &str) -> Setup {
        signing().env("TIDINGS_BEFORE_SEND_URL", &self.url).flags(flags)
    }

    pub fn answer(&self, answering: impl Fn(&Value) -> Answer + Send + 'static) {
        self.state.lock().unwrap().answering = Box::new(answering);
    }

    pub fn answer_all(&self, status: u16) {
        self.answer(move |_| Some((status, String::new())));
    }

    /// Every attempt so far.
    #[track_caller]
    pub fn calls(&self) -> Vec<Call> {
        let calls = self.state.lock().unwrap().calls.clone();
        let verifier = Webhook::new(WEBHOOK_SECRET).unwrap();
        for Call { id, headers, text, .. } in &calls {
            if self.takes_any_time {
                let at = headers["webhook-timestamp"].to_str().unwrap().parse().unwrap();
                let signature = verifier.sign(id, at, text.as_bytes()).unwrap();
                assert_eq!(headers["webhook-signature"], signature);
            } else {
                verifier.verify(text.as_bytes(), headers).unwrap();
            }
        }
        calls
    }

    /// The `data` of the webhooks of this type that were taken: each once, in the order of their ids.
    #[track_caller]
    pub fn taken(&self, r#type: &str) -> Vec<Value> {
        let mut calls = self.calls();
        calls.retain(|call| {
            call.json["type"] == r#type && call.status.is_some_and(|status| status < 300)
        });
        calls.sort_by_key(|call| call.id.clone());
        calls.dedup_by_key(|call| call.id.clone());
        calls.into_iter().map(|mut call| call.json["data"].take()).collect()
    }

    /// Waits for at least `count`.
    #[track_caller]
    pub fn wait(&self, r#type: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} {type} webhooks are taken"), || {
            self.taken(r#type).len() >= count
        });
        self.taken(r#type)
    }
}

fn signing() -> Setup {
    Setup::default().unlimited().env("TIDINGS_WEBHOOK_SECRET", WEBHOOK_SECRET)
}

async fn receive(
    state: Arc<Mutex<State>>,
    headers: HeaderMap,
    text: String,
) -> (StatusCode, String) {
    let (id, json) =
        (headers["webhook-id"].to_str().unwrap().to_owned(), serde_json::from_str(&text).unwrap());
    let at = {
        let calls = &mut state.lock().unwrap().calls;
        calls.push(Call { id, headers, text, json, status: None });
        calls.len() - 1
    };
    loop {
        {
            let State { calls, answering } = &mut *state.lock().unwrap();
            if let Some((status, body)) = answering(&calls[at].json) {
                calls[at].status = Some(status);
                return (StatusCode::from_u16(status).unwrap(), body);
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}
