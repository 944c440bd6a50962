//! Profiles, rooms, invite links, discovery and tenants.
//!
//! Starting a cluster costs more than most of these checks, so one test often runs several
//! scenarios, each with its own users.

mod autocomplete;
mod border;
mod directory;
mod invites;
mod joining;
mod occupancy;
mod policy;
mod profiles;
mod rooms;
mod stored_data;
mod suggestions;
pub mod tenants;

use serde_json::{Value, json};

use crate::{
    conversations::{Chat, column},
    support::{Deployment, Socket, assert_error},
};

/// Well-formed, but nobody's.
const WRONG_CODE: &str = "0123456789abcd";

/// The fields of a group that anybody can find, read and join.
fn public_room(title: &str) -> Value {
    json!({"members": [], "title": title, "join": "open", "listed": true, "history": "all"})
}

fn merged(mut fields: Value, more: Value) -> Value {
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fields
}

/// Creates a conversation through the backend API.
#[track_caller]
fn create(server: &Deployment, kind: &'static str, fields: Value) -> Chat {
    Chat { id: server.api(&format!("{kind}.create"), fields)["conversation"].take(), kind }
}

/// A call of the backend API as this user, which must succeed.
#[track_caller]
fn act(server: &Deployment, actor: &str, r#type: &str, fields: Value) -> Value {
    server.api(r#type, merged(fields, json!({"actor": actor})))
}

#[track_caller]
fn set_name(server: &Deployment, user: &str, name: &str) {
    act(server, user, "profile.set", json!({"name": name}));
}

/// Returns whether the user is in the group now.
#[track_caller]
fn join(socket: &mut Socket, group: &Chat) -> bool {
    group.ok(socket, "conversation.join", json!({}))["joined"].as_bool().unwrap()
}

#[track_caller]
fn update(socket: &mut Socket, chat: &Chat, fields: Value) {
    chat.ok(socket, "conversation.update", fields);
}

/// Makes an invite link, and returns the fields that name it.
#[track_caller]
fn link(socket: &mut Socket, chat: &Chat, fields: Value) -> Value {
    json!({"code": chat.ok(socket, "invite.create", fields)["code"]})
}

#[track_caller]
fn refuses(socket: &mut Socket, r#type: &str, fields: Value, code: &str, field: &str) {
    assert_error(&socket.call(r#type, fields), code, Some(field));
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One field of each item of a list, as text.
#[track_caller]
fn each(items: &Value, field: &str) -> Vec<String> {
    column(list(items), field)
}

/// Joins the list in `field` of all pages.
#[track_caller]
fn all_pages(field: &str, mut request: Value, mut call: impl FnMut(Value) -> Value) -> Value {
    let (mut items, limit) = (Vec::new(), request["limit"].as_u64().unwrap());
    for _ in 0..1000 {
        let page = call(request.clone());
        assert!(list(&page[field]).len() as u64 <= limit, "{page}");
        items.extend_from_slice(list(&page[field]));
        let Some(token) = page.get("next_page_token") else { return items.into() };
        request["page_token"] = token.clone();
    }
    panic!("the pages of {field} do not end");
}

/// Names that sort as their numbers do.
fn users(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number:03}")).collect()
}

fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
}
