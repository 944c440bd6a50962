//! The cases that a run must cover to pass.

use std::collections::BTreeMap;

use tidings_protocol::{event::Event, request::Request};

const REFUSALS: &[(&str, &[&str])] = &[
    ("message.send", &["not_found", "forbidden", "conflict"]),
    ("message.list", &["not_found"]),
    ("message.edit", &["not_found", "forbidden"]),
    ("message.delete", &["not_found", "forbidden"]),
    ("message.react", &["not_found", "forbidden"]),
    ("receipt.mark", &["not_found", "forbidden", "bad_request"]),
    ("typing", &["not_found", "forbidden"]),
    ("conversation.get", &["not_found"]),
    ("conversation.mute", &["not_found"]),
    ("conversation.update", &["not_found", "forbidden"]),
    ("group.create", &["conflict"]),
    ("member.add", &["not_found", "forbidden"]),
    ("member.remove", &["not_found", "forbidden"]),
    ("member.role", &["not_found", "forbidden", "conflict"]),
    ("member.list", &["not_found", "forbidden"]),
    ("channel.create", &["conflict"]),
    ("channel.follow", &["not_found"]),
    ("channel.unfollow", &["not_found"]),
];

const SITUATIONS: &[&str] = &[
    "resumed cursor",
    "resumed device",
    "resumed now",
    "restart",
    "succession",
    "frame typing",
    "event message without its body",
    "event message.edited without its body",
];

/// The model has clients only.
const FROM_THE_BACKEND: [&str; 2] = ["conversation.frozen", "conversation.deleted"];

pub fn missing(covered: &BTreeMap<String, usize>) -> Vec<String> {
    let requests = Request::TYPES.iter().filter(|name| !["hello", "ack"].contains(name));
    let refusals = REFUSALS
        .iter()
        .flat_map(|(name, codes)| codes.iter().map(move |code| format!("{name} {code}")));
    requests
        .map(|name| format!("{name} ok"))
        .chain(refusals)
        .chain(
            Event::TYPES
                .iter()
                .filter(|name| !FROM_THE_BACKEND.contains(name))
                .map(|name| format!("event {name}")),
        )
        .chain(SITUATIONS.iter().map(|situation| situation.to_string()))
        .filter(|wanted| !covered.contains_key(wanted))
        .collect()
}
