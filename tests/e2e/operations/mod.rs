//! The commands of whoever is on call.

pub mod backups;
mod carrying;
mod config;
pub mod consumers;
mod health;
mod inspecting;
mod moderating;
mod quotas;

use serde_json::{Value, json};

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
