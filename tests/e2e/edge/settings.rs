//! Settings of the edge that stop the server from starting.

use std::fs;

use super::authority::Authority;
use crate::support::{Setup, run};

#[test]
fn a_setting_that_cannot_work_is_named_before_anything_is_created() {
    let authority = Authority::new();
    let pair = authority.issue();
    pair.write(&authority.path("."));
    authority.issue().write(&authority.path("other"));
    fs::write(authority.path("half.pem"), &pair.key[..100]).unwrap();
    let garbage = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    fs::write(authority.path("garbage.pem"), garbage).unwrap();
    for (flags, cause) in [
        ("--tls-cert cert.pem", "needs --tls-key"),
        ("--tls-key key.pem", "needs --tls-cert"),
        ("--admin-tls-listen 127.0.0.1:0", "needs --tls-cert"),
        ("--tls-cert none.pem --tls-key key.pem", "--tls-cert none.pem: No such file"),
        (
            "--tls-cert key.pem --tls-key cert.pem",
            "--tls-cert key.pem: it holds no PEM certificate",
        ),
        ("--tls-cert garbage.pem --tls-key key.pem", "--tls-cert garbage.pem: its first"),
        ("--tls-cert cert.pem --tls-key half.pem", "--tls-key half.pem: it holds no whole"),
        ("--tls-cert cert.pem --tls-key other/key.pem", "it is not the key of"),
        ("--allowed-origins app.example.com", "a scheme and a host"),
        ("--allowed-origins https://app.example.com/chat", "no path"),
        ("--trusted-proxies 10.0.0.0/33", "an IP address or a range"),
        ("--exempt-addresses nginx", "an IP address or a range"),
        ("--connections-per-address 0", "--connections-per-address"),
    ] {
        let setup = Setup::default().flags("--listen 127.0.0.1:0 --admin-listen 127.0.0.1:0");
        let failed = run(setup.flags(flags).serve().current_dir(authority.path(".")));
        failed.assert_failed(2, cause);
        assert!(!failed.stderr.contains(pair.key.lines().nth(1).unwrap()), "{failed:?}");
    }
    assert!(!authority.path("tidings-data").exists());
}
