//! The commands of whoever is on call.

pub mod backups;
mod carrying;
mod config;
pub mod consumers;
mod health;
mod inspecting;
mod moderating;
mod outgoing_keys;
mod quotas;
mod systemd;

use serde_json::{Value, json};

use crate::support::{Deployment, eventually};

/// Sends SIGHUP, and waits until every node has read its keys again.
#[track_caller]
pub fn reload(server: &mut Deployment) {
    let count = |server: &Deployment| server.output().matches("SIGHUP: ").count();
    let expected = count(server) + server.node_count();
    server.signal("HUP");
    eventually("the nodes have reloaded", || count(server) == expected);
}

/// Whether the nodes, which must agree, report that this set of keys cannot be loaded.
#[track_caller]
pub fn are_unusable(server: &Deployment, keys: &str) -> bool {
    let count = server.metric(&format!(r#"tidings_keys_unusable{{keys="{keys}"}}"#));
    assert!([0, server.node_count()].contains(&(count as usize)), "{count} nodes say so");
    count > 0
}

/// These fields of each item.
#[track_caller]
pub fn pick(items: &Value, fields: &[&str]) -> Value {
    let pick = |item: &Value| json!(fields.iter().map(|field| &item[*field]).collect::<Vec<_>>());
    items.as_array().unwrap_or_else(|| panic!("not a list: {items}")).iter().map(pick).collect()
}

/// Some line has these words, and no others between them.
#[track_caller]
pub fn assert_line(text: &str, words: &str) {
    let has = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").contains(words);
    assert!(text.lines().any(has), "no line has {words:?}:\n{text}");
}
