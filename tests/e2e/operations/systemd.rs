//! What the server tells systemd, on a datagram socket like systemd's own.

use std::{net::TcpStream, os::unix::net::UnixDatagram};

use tempfile::TempDir;

use crate::support::{Keyspace, LANES, Node, Setup, TIMEOUT, eventually, get};

struct Manager {
    socket: UnixDatagram,
    folder: TempDir,
}

impl Manager {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let socket = UnixDatagram::bind(folder.path().join("notify")).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self { socket, folder }
    }

    fn start(&self, setup: Setup) -> Node {
        let (mut serve, mut node) = (setup.serve(), Node::reserve());
        serve.env("NOTIFY_SOCKET", self.folder.path().join("notify"));
        serve.arg("--data").arg(self.folder.path().join("data"));
        node.spawn(serve);
        node
    }

    /// The messages before the next one that starts with `start`.
    #[track_caller]
    fn until(&self, start: &str) -> Vec<String> {
        let (mut earlier, mut buffer) = (Vec::new(), [0; 4096]);
        loop {
            let length = self.socket.recv(&mut buffer).expect(start);
            match String::from_utf8(buffer[..length].into()).unwrap() {
                message if message.starts_with(start) => return earlier,
                message => earlier.push(message),
            }
        }
    }
}

#[test]
fn systemd_hears_of_the_start_a_reload_and_the_stop() {
    let manager = Manager::new();
    let mut node = manager.start(Setup::default());
    let starting = manager.until("READY=1\n");
    assert!(starting.contains(&"EXTEND_TIMEOUT_USEC=60000000\n".into()), "{starting:?}");
    assert_eq!(get(node.address(), "/readyz", &[]).status, 200);

    node.process().signal("HUP");
    assert!(manager.until("RELOADING=1\nMONOTONIC_USEC=").is_empty());
    assert!(manager.until("READY=1\n").is_empty());
    assert!(node.output().contains("SIGHUP: the keys are up to date"));

    node.process().signal("TERM");
    assert!(manager.until("STOPPING=1\n").is_empty());
    node.wait_for_exit();
}

#[test]
fn a_socket_that_is_gone_does_not_stop_the_server() {
    let server = Setup::default().env("NOTIFY_SOCKET", "/nonexistent/notify").start();
    eventually("it is logged", || server.output().contains("cannot notify systemd"));
    server.login("alice");
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_node_that_waits_for_the_cluster_is_not_ready_and_keeps_its_start_alive() {
    let (manager, keyspace) = (Manager::new(), Keyspace::empty());
    let setup = Setup::default().flags(&format!("--lanes={LANES}"));
    let setup = (keyspace.variables().into_iter()).fold(setup, |all, (name, it)| all.env(name, it));
    let mut gateway = manager.start(setup.clone().flags("--roles gateway"));
    let mut heard = manager.until("STATUS=Not ready: no node has the delivery role");
    assert!(TcpStream::connect(gateway.address()).is_ok());
    gateway.process().signal("HUP");
    eventually("it has reloaded", || gateway.output().contains("SIGHUP: "));
    heard.extend(manager.until("EXTEND_TIMEOUT_USEC="));
    assert!(!heard.concat().contains("READY") && !heard.concat().contains("RELOADING"));

    let other = Manager::new();
    let _delivery = other.start(setup);
    other.until("READY=1\n");
    manager.until("READY=1\n");
    assert_eq!(gateway.readiness().status, 200);
}
