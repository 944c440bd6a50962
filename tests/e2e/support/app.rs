//! An app on the Rust client, driven from a blocking test.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tidings_client::{Client, Config, Event, Sending, Update, Updates};
use tokio::runtime::Runtime;

use super::TIMEOUT;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs a future to its end. Clients that it starts go on in the background.
#[track_caller]
pub fn finish<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(TIMEOUT, work).await }).expect("gave up waiting")
}

pub struct App {
    pub client: Client,
    pub updates: Updates,
    /// Every update taken so far.
    pub seen: Vec<Update>,
}

impl App {
    /// Connects, and takes no update yet.
    #[track_caller]
    pub fn connect(config: Config) -> Self {
        let (client, updates) = finish(config.connect()).unwrap();
        Self { client, updates, seen: Vec::new() }
    }

    /// Connects and reads up to `Synced`.
    #[track_caller]
    pub fn synced(config: Config) -> Self {
        let mut app = Self::connect(config);
        app.until(|update| matches!(update, Update::Synced));
        app
    }

    /// Takes updates until one is `wanted`.
    #[track_caller]
    pub fn until(&mut self, wanted: impl Fn(&Update) -> bool) -> Update {
        finish(async {
            loop {
                let update = self.updates.next().await;
                let update = update.unwrap_or_else(|| panic!("ended with {:?}", self.seen.last()));
                self.seen.push(update.clone());
                if wanted(&update) {
                    return update;
                }
            }
        })
    }

    /// The texts of the next `count` messages.
    #[track_caller]
    pub fn texts(&mut self, count: usize) -> Vec<String> {
        let mut texts = Vec::new();
        while texts.len() < count {
            let update = self.until(|update| matches!(update, Update::Event(_)));
            if let Update::Event(Event::Message(message)) = update {
                texts.push(text(&json!(message)));
            }
        }
        texts
    }

    pub fn queue(&self, to: &str, texts: &[String]) -> Vec<Sending> {
        texts.iter().map(|text| self.client.send(to, &json!({"text": text}))).collect()
    }

    pub fn count(&self, kind: impl Fn(&Update) -> bool) -> usize {
        self.seen.iter().filter(|update| kind(update)).count()
    }
}

/// The `seq` of each send, all of which must be accepted.
#[track_caller]
pub fn accepted(sends: Vec<Sending>) -> Vec<u64> {
    sends.into_iter().map(|sending| finish(sending).unwrap().seq).collect()
}

pub fn text(message: &Value) -> String {
    message["body"]["text"].as_str().unwrap().to_owned()
}

pub fn texts(messages: &[Value]) -> Vec<String> {
    messages.iter().map(text).collect()
}
