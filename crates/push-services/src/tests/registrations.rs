//! Which registrations are taken, and which service serves each. Nothing here makes a call.

use std::sync::Arc;

use serde_json::{Value, json};
use tidings_protocol::Error;
use tidings_schema::push::Address;

use crate::{
    ApnsApp, Services, Settings,
    examples::{self, AUTH, P256DH, web_address},
};

fn services() -> Services {
    let key = Arc::new(examples::apns_key());
    let app = |(id, is_sandbox): (&str, bool)| {
        let url = "http://127.0.0.1:1".parse().unwrap();
        ApnsApp { bundle_id: id.into(), is_sandbox, key: key.clone(), url }
    };
    let apns_apps = [("app.b", true), ("app.a", false), ("app.a", true)].map(app).into();
    let listed = ["https://ntfy.example", "http://127.0.0.1:81", "https://fcm.googleapis.com"];
    let endpoints = listed.map(|origin| origin.parse().unwrap()).into();
    Services::new(Settings { apns_apps, endpoints, ..Settings::default() })
}

fn register(mut fields: Value) -> Result<Address, Error> {
    fields["device"] = "phone".into();
    services().address(&serde_json::from_str(&fields.to_string()).unwrap())
}

fn subscription(endpoint: &str, p256dh: &str, auth: &str) -> Value {
    let keys = json!({"p256dh": p256dh, "auth": auth});
    json!({"provider": "webpush", "subscription": {"endpoint": endpoint, "keys": keys}})
}

#[test]
fn known_and_listed_endpoints_are_served() {
    let services = services();
    for (endpoint, service, takes_silent) in [
        ("https://fcm.googleapis.com/fcm/send/x", "fcm.googleapis.com", false),
        ("https://JMT17.google.com:443/x", "jmt17.google.com", false),
        ("https://updates.push.services.mozilla.com/x", "push.services.mozilla.com", false),
        ("https://web.push.apple.com/x", "push.apple.com", false),
        ("https://wns2-par02p.notify.windows.com/w/?token=x", "notify.windows.com", false),
        ("https://ntfy.example/up1?up=1", "https://ntfy.example", true),
        ("http://127.0.0.1:81/x", "http://127.0.0.1:81", true),
    ] {
        let address = register(subscription(endpoint, P256DH, AUTH)).unwrap();
        assert_eq!(*services.service_of(&address).unwrap(), format!("webpush {service}"));
        assert_eq!(services.takes_silent(&address), takes_silent, "{endpoint}");
    }
}

#[test]
fn no_other_endpoint_is() {
    let services = services();
    for endpoint in [
        "http://fcm.googleapis.com/x",
        "https://fcm.googleapis.com:8443/x",
        "https://fcm.googleapis.com./x",
        "https://x.fcm.googleapis.com/x",
        "https://fcm.googleapis.com.evil.example/x",
        "https://fcm.googleapis.com@evil.example/x",
        "https://evil.example\\@fcm.googleapis.com/x",
        "https://evil.example/web.push.apple.com",
        "https://evil.example#.push.apple.com",
        "https://user@web.push.apple.com/x",
        "https://:password@ntfy.example/x",
        "https://evilpush.apple.com/x",
        "https://push.apple.com/x",
        "https://.push.apple.com/x",
        "https://web.push.аpple.com/x",
        "wss://web.push.apple.com/x",
        "https://ntfy.example:444/x",
        "http://ntfy.example/x",
        "https://a.ntfy.example/x",
        "http://127.0.0.1:82/x",
        "http://localhost:81/x",
        "blob:https://ntfy.example/x",
        "/x",
    ] {
        let error = register(subscription(endpoint, P256DH, AUTH)).err();
        assert_eq!(error.and_then(|it| it.field).as_deref(), Some("subscription"), "{endpoint}");
        assert!(services.service_of(&web_address(endpoint)).is_err(), "{endpoint}");
    }
}

#[test]
fn spellings_of_one_address_become_equal() {
    let standard = |key: &str, padding| key.replace('-', "+").replace('_', "/") + padding;
    let (p256dh, auth) = (standard(P256DH, "="), standard(AUTH, "=="));
    let address = register(subscription("https://NTFY.example:443/a#b", &p256dh, &auth));
    assert!(address == Ok(web_address("https://ntfy.example/a")));

    let address = register(json!({"provider": "apns", "token": " 0aFF\n", "app": "app.a"}));
    assert_eq!(address.unwrap().token(), "0aff");
}

#[test]
fn an_error_names_the_field_and_the_cause() {
    let apns =
        |token: &str, app: Option<&str>| json!({"provider": "apns", "token": token, "app": app});
    let web = |p256dh, auth| subscription("https://ntfy.example/a", p256dh, auth);
    let off_the_curve = P256DH.replace("Aiw4", "Aiw8");
    let long = format!("https://ntfy.example/{}", "é".repeat(400));
    for (fields, field, cause) in [
        (json!({"provider": "fcm", "token": "a"}), "provider", "no FCM credentials"),
        (json!({"provider": "apns"}), "token", "need `token`"),
        (json!({"provider": "webpush", "token": "a"}), "subscription", "needs `subscription`"),
        (apns("0a", None), "app", "one of app.a, app.b"),
        (apns("0a", Some("app.c")), "app", "only for app.a, app.b"),
        (apns("0a", Some("app.b")), "sandbox", "no APNs key for app.b in production"),
        (apns("../0a/", Some("app.a")), "token", "hex"),
        (apns(&"0a".repeat(1025), Some("app.a")), "token", "at most 2048"),
        (web(&off_the_curve, AUTH), "subscription", "p256dh"),
        (web(P256DH, "AAAA"), "subscription", "16 bytes"),
        (subscription(&long, P256DH, AUTH), "subscription", "at most 2048"),
    ] {
        let error = register(fields).err().unwrap();
        assert_eq!(error.field.as_deref(), Some(field), "{error}");
        assert!(error.message.contains(cause), "{error}");
    }
}
