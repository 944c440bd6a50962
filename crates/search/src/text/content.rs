//! Which texts of a message are searched.

use std::{str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidings_schema::record::Message;

/// The keys that lead to a text in a body.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FieldPath(Vec<String>);

impl FromStr for FieldPath {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        let keys = Vec::from_iter(path.split('.').map(|key| key.trim().to_owned()));
        if keys.iter().any(String::is_empty) {
            return Err("expected a field of the body, such as `text` or `blocks.caption`");
        }
        Ok(Self(keys))
    }
}

/// The fields of a body that are searched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fields(Arc<[FieldPath]>);

/// One text of a message, and its path there.
#[derive(Debug, PartialEq)]
pub struct Text {
    pub field: String,
    pub text: String,
}

impl Fields {
    /// Their order does not count, so that changing it rebuilds no index.
    pub fn new(mut paths: Vec<FieldPath>) -> Self {
        paths.sort();
        paths.dedup();
        Self(paths.into())
    }

    pub fn texts(&self, message: &Message) -> Vec<Text> {
        let mut texts = Vec::new();
        match message.body.as_ref().map(|body| serde_json::from_str(body.text())) {
            Some(Ok(Value::String(text))) => texts.push(Text { field: "body".into(), text }),
            Some(Ok(body)) => {
                for FieldPath(keys) in self.0.iter() {
                    collect(&body, keys, &mut "body".into(), &mut texts);
                }
            }
            _ => {}
        }
        texts.extend(message.attachments.iter().enumerate().map(|(index, file)| Text {
            field: format!("attachments.{index}.name"),
            text: file.name.clone(),
        }));
        texts
    }
}

fn collect(value: &Value, keys: &[String], field: &mut String, texts: &mut Vec<Text>) {
    let mut enter = |step: &str, value, keys| {
        let length = field.len();
        field.extend([".", step]);
        collect(value, keys, field, texts);
        field.truncate(length);
    };
    match (value, keys) {
        (Value::Array(items), _) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| enter(&index.to_string(), item, keys));
        }
        (Value::Object(object), [key, rest @ ..]) => {
            object.get(key).into_iter().for_each(|value| enter(key, value, rest));
        }
        (Value::String(text), []) => texts.push(Text { field: field.clone(), text: text.clone() }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{EventId, Json};

    use super::*;

    fn texts(paths: &[&str], body: &str) -> Vec<String> {
        let fields = Fields::new(paths.iter().map(|path| path.parse().unwrap()).collect());
        let message =
            Message { body: Some(Json::parse(body).unwrap()), ..Message::blank(EventId(1)) };
        fields.texts(&message).iter().map(|one| format!("{}={}", one.field, one.text)).collect()
    }

    #[test]
    fn only_a_string_body_or_the_named_fields_are_texts() {
        assert_eq!(texts(&["title"], r#""a\nb""#), ["body=a\nb"]);
        assert_eq!(texts(&["text"], r#"{"text":"a","secret":"b"}"#), ["body.text=a"]);
        assert_eq!(
            texts(&["b.c", " a "], r#"{"a":["x",1],"b":[{"c":"y"},{"d":"z"}],"text":"t"}"#),
            ["body.a.0=x", "body.b.0.c=y"]
        );
        for body in ["7", "null", r#"["a"]"#, r#"{"text":{"a":"b"}}"#] {
            assert_eq!(texts(&["text"], body), [""; 0], "{body}");
        }
        assert!(["", "a.", "a..b"].iter().all(|path| path.parse::<FieldPath>().is_err()));
    }
}
