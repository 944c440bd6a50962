//! The cases that a run must cover to pass.

use std::collections::BTreeMap;

use tidings_protocol::{event::Event, request::Request};

const REFUSALS: &[(&str, &[&str])] = &[
    ("message.send", &["not_found", "forbidden", "conflict"]),
    ("message.list", &["not_found"]),
    ("message.get", &["not_found"]),
    ("message.edit", &["not_found", "forbidden"]),
    ("message.delete", &["not_found", "forbidden"]),
    ("message.react", &["not_found", "forbidden"]),
    ("receipt.mark", &["not_found", "forbidden", "bad_request"]),
    ("typing", &["not_found", "forbidden"]),
    ("conversation.get", &["not_found"]),
    ("conversation.watch", &["not_found"]),
    ("conversation.mute", &["not_found"]),
    ("conversation.preferences", &["not_found"]),
    ("conversation.mark_unread", &["not_found"]),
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
    "send behind",
    "page with changes",
    "page with more on both sides",
    "reached by a contact",
    "out of reach",
    "large: live crossing",
    "large: resumed crossing",
    "large: span over the crossing",
    "large: join",
    "large: departure",
    "large: role",
    AFTER_A_CROWD,
    "large: hidden edit",
    "large: hidden reaction",
    "large: event message",
    "large: event message.edited",
    "large: event message.deleted",
    "large: event reaction",
    "large: event receipt",
    "large: event conversation.updated",
    "large: event conversation.unread",
    "large: event conversation.cleared",
];

/// A group keeps its crowd until these have been covered.
pub const IN_A_CROWD: [&str; 3] = ["crowd: join", "crowd: departure", "crowd: reaction"];
pub const AFTER_A_CROWD: &str = "large: join after a crowd";

/// An invitation takes a user who is in 1,000 large groups, so it has tests of its own.
const FOR_INVITATIONS: [&str; 2] = ["conversation.join", "conversation.invited"];

/// The model has no profiles or rooms. `places` has their tests.
const FOR_PEOPLE_AND_PLACES: [&str; 7] = [
    "occupancy.",
    "join_request",
    "invite.",
    "directory.",
    "suggestion.",
    "profile.",
    "user.suggest",
];

fn is_modelled(name: &str) -> bool {
    !FOR_INVITATIONS.contains(&name)
        && !FOR_PEOPLE_AND_PLACES.iter().any(|start| name.starts_with(start))
}

/// The model has clients only.
const FROM_THE_BACKEND: [&str; 2] = ["conversation.frozen", "conversation.deleted"];

pub fn missing(covered: &BTreeMap<String, usize>) -> Vec<String> {
    let requests =
        Request::TYPES.iter().filter(|name| !["hello", "ack"].contains(name) && is_modelled(name));
    let refusals = REFUSALS
        .iter()
        .flat_map(|(name, codes)| codes.iter().map(move |code| format!("{name} {code}")));
    requests
        .map(|name| format!("{name} ok"))
        .chain(refusals)
        .chain(
            Event::TYPES
                .iter()
                .filter(|name| !FROM_THE_BACKEND.contains(name) && is_modelled(name))
                .map(|name| format!("event {name}")),
        )
        .chain(SITUATIONS.iter().chain(&IN_A_CROWD).map(|situation| situation.to_string()))
        .filter(|wanted| !covered.contains_key(wanted))
        .collect()
}
