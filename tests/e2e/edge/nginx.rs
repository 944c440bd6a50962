//! `deploy/nginx.conf` in the real nginx that `TIDINGS_TEST_NGINX` names.

use std::{env, fs, net::TcpStream, process::Command};

use serde_json::{Value, json};

use super::{authority::Authority, read, visitor::Visitor};
use crate::{
    files,
    support::{Deployment, Port, Process, eventually, run},
};

/// Stands for the system's own file. One process, so that killing it leaves no worker behind.
const MAIN: &str = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    include tidings.conf;
}";

struct Nginx {
    _process: Process,
    port: Port,
    authority: Authority,
}

impl Nginx {
    fn before(server: &Deployment, idle_limit: &str) -> Self {
        let binary = env::var("TIDINGS_TEST_NGINX")
            .expect("set TIDINGS_TEST_NGINX to what `deploy/debian-binary nginx nginx` prints");
        let (authority, port) = (Authority::new(), Port::reserve());
        authority.issue().write(&authority.path("."));
        let gateways = (0..server.node_count()).map(|_| format!("server {};", server.address()));
        let mut site = read("deploy/nginx.conf");
        for (shipped, here) in [
            ("server 127.0.0.1:7400;", gateways.collect()),
            ("listen 443", format!("listen {}", port.address)),
            // Not every machine has IPv6.
            ("listen [::]:443", format!("listen 127.0.0.2:{}", port.address.port())),
            ("/etc/letsencrypt/live/chat.example.com/fullchain.pem", "cert.pem".into()),
            ("/etc/letsencrypt/live/chat.example.com/privkey.pem", "key.pem".into()),
            ("proxy_read_timeout 60s", format!("proxy_read_timeout {idle_limit}")),
        ] {
            assert_eq!(site.matches(shipped).count(), 1, "{shipped}");
            site = site.replace(shipped, &here);
        }
        fs::write(authority.path("tidings.conf"), site).unwrap();
        fs::write(authority.path("nginx.conf"), MAIN).unwrap();
        let mut command = Command::new(binary);
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(authority.path(""));
        let mut process = Process::spawn(&mut command);
        eventually("nginx listens", || {
            assert!(process.is_running(), "nginx has ended");
            TcpStream::connect(port.address).is_ok()
        });
        Self { _process: process, port, authority }
    }

    fn visit(&self, host: u8) -> Visitor {
        Visitor::secure(host, self.port.address, &self.authority).unwrap()
    }
}

#[test]
#[ignore = "needs nginx"]
fn only_the_client_that_floods_is_limited_whoever_it_claims_to_be() {
    let server = Deployment::with(
        "--trusted-proxies 127.0.0.1 --exempt-addresses= --handshake-rate 1/h --handshake-burst 3 \
         --allowed-origins HTTPS://App.Example.com:443/,",
    );
    let nginx = Nginx::before(&server, "60s");

    let claims = ["127.0.0.3", "127.0.0.1", "ünknown"].iter().cycle().take(24);
    let flood = claims.map(|claim| nginx.visit(2).upgrade(&[&format!("X-Forwarded-For: {claim}")]));
    let (admitted, refused): (Vec<_>, Vec<_>) = flood.partition(|answer| answer.status == 101);
    assert!((3..=3 * server.node_count()).contains(&admitted.len()), "{}", admitted.len());
    for answer in refused {
        answer.assert_limited("too often");
    }

    nginx.visit(3).upgrade(&["Origin: https://app.example.com"]).login("quiet").assert_works();
    assert_eq!(nginx.visit(3).upgrade(&["Origin: https://other.example"]).status, 403);
    assert_eq!(nginx.visit(2).get("/readyz", &[]).body["ready"], true);
    assert_eq!(nginx.visit(2).get("/metrics", &[]).status, 404);
}

/// The 60 s and the heartbeat are scaled down. Bob only answers pings.
#[test]
#[ignore = "needs nginx"]
fn a_quiet_connection_outlives_the_idle_limit() {
    let server =
        Deployment::with("--trusted-proxies 127.0.0.1 --heartbeat 300ms --hello-timeout 30s");
    let nginx = Nginx::before(&server, "3s");
    let mut bob = nginx.visit(2).upgrade(&[]).login("bob");

    // A socket without `hello` gets no heartbeat, so its end shows that the limit has passed.
    std::thread::scope(|scope| {
        let control = scope.spawn(|| nginx.visit(3).upgrade(&[]).admitted().next("heartbeat"));
        while !control.is_finished() {
            bob.next("heartbeat").unwrap();
        }
        assert_eq!(control.join().unwrap(), Err(1006));
    });

    server.login("alice").say("bob", "still there?");
    assert_eq!(bob.next("events").unwrap()["events"][0]["key"], "still there?");
}

#[test]
#[ignore = "needs nginx"]
fn files_pass_in_both_directions_and_use_up_no_handshakes() {
    let server = files::start(
        "--trusted-proxies 127.0.0.1 --exempt-addresses= --handshake-rate 1/h --handshake-burst 2",
    );
    let nginx = Nginx::before(&server, "60s");
    let curl = |url: &Value, arguments: &[&str]| {
        let mut curl = Command::new("curl");
        curl.current_dir(nginx.authority.path(""))
            .args(["-qsSf", "--noproxy", "*", "--cacert", "ca.pem"])
            .args(arguments);
        let finished =
            run(curl.arg(format!("https://{}{}", nginx.port.address, url.as_str().unwrap())));
        assert_eq!(finished.code, Some(0), "{finished:?}");
    };
    let bytes = files::noise(3 << 20);
    fs::write(nginx.authority.path("sent"), &bytes).unwrap();
    let upload = server.api(
        "attachment.create",
        json!({"to": "bob", "name": "写".repeat(341), "size": bytes.len()}),
    );
    curl(&upload["upload_url"], &["--upload-file", "sent"]);
    server.api(
        "message.send",
        json!({"to": "bob", "body": {}, "attachments": [upload["attachment"]]}),
    );
    let urls = server
        .api("attachment.get", json!({"to": "bob", "seq": 1, "attachment": upload["attachment"]}));
    (0..4).for_each(|_| curl(&urls["url"], &["--output", "fetched"]));
    assert!(fs::read(nginx.authority.path("fetched")).unwrap() == bytes);
}
