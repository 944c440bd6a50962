//! JSON as one short line, so that a test can state a whole event or entry exactly.

use serde_json::Value;

/// These differ from run to run, or are checked by [`Chat`](super::Chat).
const LEFT_OUT: [&str; 6] = ["id", "at", "joined_at", "active_at", "conversation", "kind"];

/// Any other field comes first, so that an unexpected one shows.
const ORDER: &str = "type change seq rev from system to user users role by last_seq peer title data body \
    reply_to_seq thread_seq thread mentions pinned streaming stopped edited_at deleted reaction on count reactions delivered_seq read_seq unread muted \
    last followers following";

/// For example `message seq=1 from=alice body=hi`.
pub fn line(value: &Value) -> String {
    let Value::Object(object) = value else { return nested(value) };
    let is_plain = |name: &str, value: &Value| {
        LEFT_OUT.contains(&name) || (name == "unread_mentions" && value == 0)
    };
    let mut fields: Vec<_> = object.iter().filter(|(name, value)| !is_plain(name, value)).collect();
    fields.sort_by_key(|(name, _)| ORDER.split(' ').position(|known| known == *name));
    let words = fields.into_iter().map(|(name, value)| match name.as_str() {
        "type" | "change" => nested(value),
        "edited_at" => "edited".to_owned(),
        _ => format!("{name}={}", nested(value)),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn nested(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(nested).collect::<Vec<_>>().join(","))
        }
        Value::Object(_) => format!("{{{}}}", line(value)),
        other => other.to_string(),
    }
}

pub fn lines(values: &[Value]) -> Vec<String> {
    values.iter().map(line).collect()
}
