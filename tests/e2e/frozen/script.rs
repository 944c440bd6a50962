//! Requests in a file, one to a line, and what each gave when it was recorded.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Deployment, Names};

/// These differ from one moment to the next.
const PASSING: [&str; 2] = ["cursor", "state"];

pub fn load(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn save(path: &Path, lines: &[Value]) {
    assert!(!path.exists(), "{} is frozen already", path.display());
    fs::write(path, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
}

/// Returns the line with its names filled in, and with what it `gives`. `keep` names a part of that.
pub fn play(server: &Deployment, line: &Value, names: &mut Names) -> Value {
    let fill = |text: String, (name, value): (&String, &Value)| {
        text.replace(&json!(name).to_string(), &value.to_string())
    };
    let mut line = line.clone();
    for part in ["fields", "hello"] {
        if let Some(part) = line.get_mut(part) {
            *part = serde_json::from_str(&names.iter().fold(part.to_string(), fill)).unwrap();
        }
    }
    let (who, r#type) = (line["as"].as_str().unwrap(), line["type"].as_str().unwrap());
    let (fields, hello) = (line["fields"].clone(), line["hello"].clone());
    let gives = match (who, r#type) {
        ("api", _) => server.call(r#type, fields).json(),
        ("admin", _) => server.admin(r#type, fields).json(),
        (_, "events") => {
            let mut socket = server.login_with(who, hello);
            // In a cluster the latest may follow `synced`.
            let count = line["gives"]["events"].as_array().map_or(0, Vec::len);
            socket.wait("the events", |socket| (socket.events.len() >= count).then_some(()));
            json!({"welcome": socket.welcome["resumed"], "cursor": socket.cursor(), "events": socket.events})
        }
        _ => server.login_with(who, hello).call(r#type, fields),
    };
    for (name, field) in line["keep"].as_object().into_iter().flatten() {
        names.insert(name.clone(), gives[field.as_str().unwrap()].clone());
    }
    line["gives"] = gives;
    line
}

/// A later release may add fields, and may word an error differently. In a run of its own, ids and times differ too.
pub fn keeps(then: &Value, now: &Value, is_new_run: bool) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().all(|(field, then)| {
            let is_its_own = ["id", "at", "message"].contains(&&**field) || field.ends_with("_at");
            let may_differ = is_its_own && is_new_run || PASSING.contains(&&**field);
            field == "last_seen"
                || now.get(field).is_some_and(|now| match may_differ {
                    true => std::mem::discriminant(then) == std::mem::discriminant(now),
                    false => keeps(then, now, is_new_run),
                })
        }),
        (Value::Array(then), Value::Array(now)) => {
            // A list with one entry for each quota grows at its end when a quota is added.
            let may_grow = then.len() > 1 && then.iter().all(|entry| entry["burst"].is_u64());
            (then.len() == now.len() || may_grow && then.len() < now.len())
                && then.iter().zip(now).all(|(then, now)| keeps(then, now, is_new_run))
        }
        _ => then == now,
    }
}

#[test]
fn an_added_field_is_kept_to_and_a_lost_or_changed_one_is_not() {
    let then = json!({"list": [{"id": "1", "seq": 1}]});
    for (item, in_the_same_run, in_a_new_run) in [
        (json!({"id": "1", "seq": 1, "new": 0}), true, true),
        (json!({"id": "2", "seq": 1}), false, true),
        (json!({"id": 1, "seq": 1}), false, false),
        (json!({"id": "1", "seq": 2}), false, false),
        (json!({"seq": 1}), false, false),
    ] {
        let now = json!({"list": [item]});
        assert_eq!(
            [false, true].map(|is_new| keeps(&then, &now, is_new)),
            [in_the_same_run, in_a_new_run]
        );
    }
}
