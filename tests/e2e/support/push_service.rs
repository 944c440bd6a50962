//! A push service on loopback, which takes APNs requests over plain HTTP. The tests in
//! `clients/test/push` check each service's requests against code that others wrote.

use std::sync::{Arc, Mutex};

use axum::{
    extract::Path,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, runtime::Runtime};

use super::{Setup, eventually, now_ms};

#[derive(Clone, Debug)]
pub struct Push {
    /// The name that the token was made from.
    pub device: String,
    pub headers: HeaderMap,
    pub json: Value,
    pub at: u64,
    /// The status that it was answered with, or `None` while it is unanswered.
    pub status: Option<u16>,
}

impl Push {
    /// Such as `bob: hi (1)`, or `bob: read (0)` if it shows no text.
    pub fn line(&self) -> String {
        let (aps, data) = (&self.json["aps"], &self.json["tidings"]);
        let what = aps["alert"]["body"].as_str().or(data["type"].as_str()).unwrap();
        format!("{}: {what} ({})", self.device, aps["badge"])
    }
}

/// A status and a body, or `None` to delay the answer and be called again in a moment.
type Answering = Box<dyn Fn(&Push) -> Option<(u16, Value)> + Send>;

struct State {
    pushes: Vec<Push>,
    answering: Answering,
}

pub struct PushService {
    pub url: String,
    folder: TempDir,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

/// The fields of `push.register` for a device whose token is made from its name.
pub fn registration(device: &str) -> Value {
    let token = String::from_iter(format!("{device:32}").bytes().map(|byte| format!("{byte:02x}")));
    json!({"device": device, "provider": "apns", "token": token})
}

impl PushService {
    /// Starts a service that accepts everything, until [`Self::answer`] changes that.
    pub fn start() -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answering = Box::new(|_: &Push| Some((200, json!({}))));
        let state = Arc::new(Mutex::new(State { pushes: Vec::new(), answering }));
        let shared = state.clone();
        let take = move |Path(token), headers, text| receive(shared, token, headers, text);
        let routes = axum::Router::new().route("/3/device/{token}", axum::routing::post(take));
        runtime.spawn(axum::serve(listener, routes).into_future());
        let (folder, key) = (
            TempDir::new().unwrap(),
            rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
        );
        std::fs::write(folder.path().join("key.p8"), key.serialize_pem()).unwrap();
        Self { url, folder, state, _runtime: runtime }
    }

    /// Makes the servers of a setup call this service, also for the sandbox.
    pub fn add_to(&self, setup: Setup) -> Setup {
        let app = format!(
            "com.example.chat:TEAM567890:KEY4567890:{}/key.p8",
            self.folder.path().display()
        );
        let setup = setup.env("TIDINGS_APNS_APPS", &app).env("TIDINGS_APNS_URL", &self.url);
        setup.env("TIDINGS_APNS_SANDBOX_URL", &self.url)
    }

    pub fn setup(&self, flags: &str) -> Setup {
        self.add_to(Setup::default().unlimited().flags(flags))
    }

    pub fn answer(&self, answering: impl Fn(&Push) -> Option<(u16, Value)> + Send + 'static) {
        self.state.lock().unwrap().answering = Box::new(answering);
    }

    pub fn answer_all(&self, status: u16) {
        self.answer(move |_| Some((status, json!({}))));
    }

    /// Every attempt so far.
    pub fn attempts(&self) -> Vec<Push> {
        self.state.lock().unwrap().pushes.clone()
    }

    pub fn accepted(&self) -> Vec<Push> {
        Vec::from_iter(self.attempts().into_iter().filter(|push| push.status == Some(200)))
    }

    /// Waits for an accepted push with this [line](Push::line).
    #[track_caller]
    pub fn wait(&self, line: &str) -> Push {
        let find = || self.accepted().into_iter().find(|push| push.line() == line);
        eventually(&format!("{line:?} is pushed"), || find().is_some());
        find().unwrap()
    }
}

async fn receive(
    state: Arc<Mutex<State>>,
    token: String,
    headers: HeaderMap,
    text: String,
) -> (StatusCode, String) {
    let bytes = (0..token.len()).step_by(2).map(|at| u8::from_str_radix(&token[at..at + 2], 16));
    let device = String::from_utf8(bytes.map(Result::unwrap).collect()).unwrap().trim().to_owned();
    let json = serde_json::from_str(&text).unwrap();
    let at = {
        let pushes = &mut state.lock().unwrap().pushes;
        pushes.push(Push { device, headers, json, at: now_ms(), status: None });
        pushes.len() - 1
    };
    loop {
        {
            let State { pushes, answering } = &mut *state.lock().unwrap();
            if let Some((status, body)) = answering(&pushes[at]) {
                pushes[at].status = Some(status);
                return (StatusCode::from_u16(status).unwrap(), body.to_string());
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}
