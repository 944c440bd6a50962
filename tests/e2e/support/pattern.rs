//! JSON with blanks, for values that the server picks.

use std::collections::HashMap;

use serde_json::Value;

pub type Names = HashMap<String, Value>;

/// `"…"` matches anything, and `"<name>"` whatever it matched first.
pub fn matches(pattern: &Value, actual: &Value, names: &mut Names) -> bool {
    match (pattern, actual) {
        (Value::String(any), _) if any == "…" => true,
        (Value::String(name), _) if name.starts_with('<') => {
            names.entry(name.clone()).or_insert(actual.clone()) == actual
        }
        (Value::Array(patterns), Value::Array(items)) => {
            patterns.len() == items.len()
                && patterns.iter().zip(items).all(|(pattern, item)| matches(pattern, item, names))
        }
        (Value::Object(patterns), Value::Object(fields)) => {
            patterns.len() == fields.len()
                && patterns.iter().all(|(name, pattern)| {
                    fields.get(name).is_some_and(|field| matches(pattern, field, names))
                })
        }
        _ => pattern == actual,
    }
}
