//! The HTTP routes of both listeners.

use serde_json::json;

use crate::support::{API_KEY, Deployment, JWT_SECRET, eventually, get, now_ms, post, token};

const LOGIN: &str = r#"{"user":"名前"}"#;

#[test]
fn both_listeners_answer_probes_and_only_the_admin_one_has_more() {
    let server = Deployment::start();
    for address in [server.address(), server.admin_address()] {
        assert_eq!(get(address, "/healthz", &[]).status, 200);
        assert_eq!(get(address, "/readyz", &[]).json(), json!({"ready": true, "problems": []}));
        assert_eq!(post(address, "/demo/token", &[], LOGIN).status, 404);
        for page in ["/", "/web/src/main.js", "/js/src/index.js"] {
            assert_eq!(get(address, page, &[]).status, 404, "{page}");
        }
    }
    let key = format!("Bearer {API_KEY}");
    for path in ["/metrics", "/v1/admin/health"] {
        let status = |address| get(address, path, &[("Authorization", &key)]).status;
        assert_eq!([server.admin_address(), server.address()].map(status), [200, 404], "{path}");
    }
    assert!((400..500).contains(&get(server.address(), "/v1/ws", &[]).status));
}

#[test]
fn the_admin_api_needs_the_api_key() {
    let server = Deployment::start();
    let admin = server.admin_address();
    let wrong = ["", &API_KEY[1..], &format!("{API_KEY}x"), JWT_SECRET, &token("alice")]
        .map(|key| format!("Bearer {key}"));
    let mut attempts = vec![vec![], vec![("Authorization", API_KEY)]];
    attempts.extend(wrong.iter().map(|value| vec![("Authorization", value.as_str())]));
    for headers in attempts {
        for name in ["health", "webhooks", "backup"] {
            assert_eq!(get(admin, &format!("/v1/admin/{name}"), &headers).status, 401);
        }
        for name in "top user trace drain quota.get quota.set quota.unset quota.assign quota.list"
            .split(' ')
        {
            let path = format!("/v1/admin/{name}");
            let refusal = post(admin, &path, &headers, r#"{"user":"alice","burst":1}"#);
            assert_eq!((refusal.status, &refusal.json()["code"]), (401, &json!("unauthorized")));
        }
    }
    assert_eq!(server.admin("quota.list", json!({})).json()["users"], json!([]));
}

#[test]
fn the_admin_api_names_a_wrong_or_unknown_field() {
    let server = Deployment::start();
    for (body, field) in [
        (json!({"burst": 1}), "user"),
        (json!({"user": "alice", "burst": 0}), "burst"),
        (json!({"user": "alice", "rate": "fast"}), "rate"),
        (json!({"user": "alice", "action": "fly"}), "action"),
        (json!({"user": "alice", "brust": 1}), "brust"),
    ] {
        let refusal = server.admin("quota.set", body);
        let error = refusal.json();
        assert_eq!(
            json!([refusal.status, error["code"], error["field"]]),
            json!([400, "bad_request", field])
        );
    }
}

#[test]
fn metrics_count_connections_messages_and_errors() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    for key in ["a", "b", "a"] {
        alice.say("bob", key);
    }
    alice.call("no.such.request", json!({}));
    let bob = server.login("bob");
    assert_eq!(server.metric("tidings_connections"), 2);
    assert_eq!(server.metric("tidings_messages_total"), 2);
    assert_eq!(server.metric("tidings_catch_ups_total"), 2);
    assert_eq!(server.metric(r#"tidings_errors_total{code="bad_request"}"#), 1);
    drop(bob);
    eventually("Bob is no longer counted", || server.metric("tidings_connections") == 1);
}

#[test]
fn the_demo_route_gives_tokens_to_this_machine_only() {
    let server = Deployment::with("--demo");
    assert!(server.output().to_lowercase().contains("demo"));
    let ask = |headers: &[(&str, &str)]| post(server.address(), "/demo/token", headers, LOGIN);

    for host in ["localhost", "localhost:7400", "127.0.0.1:7400", "[::1]:7400"] {
        let answer = ask(&[("Host", host), ("Origin", &format!("http://{host}"))]);
        assert_eq!(answer.status, 200, "{host}");
    }
    let answer = ask(&[]).json();
    assert!(answer["expires_at"].as_u64().unwrap() > now_ms());
    let socket = server.login_with("", json!({"token": answer["token"]}));
    assert_eq!([&answer["user"], &socket.welcome["user"]], ["名前"; 2]);

    for host in ["a.example", "localhost.a.example", "127.0.0.1.a.example:7400", "192.0.2.1"] {
        assert_eq!(ask(&[("Host", host)]).status, 403, "{host}");
        assert_eq!(ask(&[("Origin", &format!("http://{host}"))]).status, 403, "{host}");
    }
    assert_eq!(ask(&[("Origin", "null")]).status, 403);
    assert_eq!(post(server.address(), "/demo/token", &[], r#"{"user":""}"#).status, 400);
}

#[test]
fn the_demo_prints_the_address_of_the_web_chat_and_serves_only_its_files() {
    let server = Deployment::with("--demo");
    let address = server.address();
    assert!(server.output().contains(&format!("Web:     http://{address}/\n")));
    assert!(get(address, "/", &[]).text.contains("<title>Tidings</title>"));
    assert_eq!(get(address, "/", &[("Host", "a.example")]).status, 403);
    assert_eq!(get(address, "/js/src/state/loader.js", &[]).status, 200);
    for path in
        ["/web/src", "/web/../package.json", "/js/src/%2e%2e/package.json", "/js/package.json"]
    {
        assert_eq!(get(address, path, &[]).status, 404, "{path}");
    }
}

#[test]
fn the_client_listener_closes_a_socket_after_any_answer_but_an_upgrade() {
    use std::io::{Read, Write};

    let server = Deployment::with("--hello-timeout 1h");
    let (mut socket, mut answers) =
        (std::net::TcpStream::connect(server.address()).unwrap(), String::new());
    socket.set_read_timeout(Some(crate::support::TIMEOUT)).unwrap();
    socket.write_all("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n".repeat(2).as_bytes()).unwrap();
    socket.read_to_string(&mut answers).unwrap();
    assert_eq!(answers.matches("200 OK").count(), 1, "{answers}");
}
