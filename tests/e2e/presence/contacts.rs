//! The contact list.

use serde_json::json;

use super::{SHORT_GRACE, is, sees, sees_nothing_more, watcher};
use crate::support::{Deployment, assert_error, id, numbered};

#[test]
fn a_contact_is_watched_on_every_device_until_it_is_removed() {
    let server = Deployment::with(SHORT_GRACE);
    let mut devices = vec![server.login("alice"), server.login("alice")];
    devices[0].ok("contact.add", json!({"user": "bob"}));
    devices.push(server.login("alice"));
    devices.iter_mut().for_each(|device| sees(device, "bob", "offline"));
    let mut bob = server.login("bob");
    devices.iter_mut().for_each(|device| sees(device, "bob", "online"));
    assert_eq!(
        devices[1].ok("contact.list", json!({})),
        json!({"contacts": [is("bob", "online")]})
    );

    // One-way and unannounced.
    bob.exactly(0);
    assert_eq!(bob.ok("contact.list", json!({})), json!({"contacts": []}));
    sees_nothing_more(&server, &mut bob);

    devices[1].ok("contact.remove", json!({"user": "bob"}));
    for device in &mut devices {
        for (event, on) in device.exactly(2).iter().zip([true, false]) {
            let (id, at) = (id(event).to_string(), event["at"].as_u64().unwrap());
            assert_eq!(
                event,
                &json!({"type": "contact", "id": id, "user": "bob", "on": on, "at": at})
            );
        }
    }
    bob.close();
    devices.iter_mut().for_each(|device| sees_nothing_more(&server, device));
    assert_eq!(devices[2].ok("contact.list", json!({})), json!({"contacts": []}));
}

#[test]
fn a_watch_and_a_contact_end_separately() {
    let server = Deployment::with(SHORT_GRACE);
    let mut watchers = [
        ("alice", "contact.remove", json!({"user": "bob"})),
        ("carol", "presence.unwatch", json!({"users": ["bob"]})),
    ]
    .map(|(name, r#type, fields)| {
        let mut socket = watcher(&server, name, "bob");
        socket.ok("contact.add", json!({"user": "bob"}));
        socket.barrier();
        socket.ok(r#type, fields);
        socket.barrier();
        socket
    });
    let _bob = server.login("bob");
    watchers.iter_mut().for_each(|socket| sees(socket, "bob", "online"));
}

#[test]
fn up_to_2000_contacts_are_kept_and_listed_in_pages() {
    let mut server = Deployment::unlimited("");
    let mut users = numbered(0..2000);
    server.login("alice").all_ok("contact.add", users.iter().map(|user| json!({"user": user})));
    server.kill_and_restart();

    let mut alice = server.login("alice");
    alice.wait("the presence of all contacts", |socket| {
        (socket.presence.len() == 2000).then_some(())
    });
    let (mut listed, mut request) = (Vec::new(), json!({"limit": 150}));
    loop {
        let page = alice.ok("contact.list", request.clone());
        let contacts = page["contacts"].as_array().unwrap();
        assert_eq!(contacts.len(), 150.min(2000 - listed.len()));
        listed.extend(contacts.iter().map(|contact| contact["user"].as_str().unwrap().to_owned()));
        let Some(token) = page.get("next_page_token") else { break };
        request["page_token"] = token.clone();
    }
    listed.sort();
    users.sort();
    assert_eq!(listed, users);

    assert_error(&alice.call("contact.add", json!({"user": "bob"})), "limit_reached", None);
    alice.ok("contact.add", json!({"user": "m0"}));
    alice.ok("contact.remove", json!({"user": "m0"}));
    alice.ok("contact.add", json!({"user": "bob"}));
}
