//! Several API keys at once.

use std::fs;

use tempfile::NamedTempFile;

use crate::support::{API_KEY, Deployment, Setup, get, run, tidings};

pub const NEW_KEY: &str = "the-next-api-key-of-the-black-box-tests";
const UNKNOWN_KEY: &str = "an-api-key-that-the-server-does-not-know";

pub fn status(server: &Deployment, key: &str) -> u16 {
    let authorization = format!("Bearer {key}");
    get(server.admin_address(), "/v1/admin/health", &[("Authorization", &authorization)]).status
}

#[test]
fn the_server_accepts_every_key_and_commands_send_the_first() {
    let both = format!("{NEW_KEY}, {API_KEY},");
    let server = Setup::default().env("TIDINGS_API_KEY", &both).start();
    for (key, expected) in
        [(NEW_KEY, 200), (API_KEY, 200), (UNKNOWN_KEY, 401), (&both, 401), ("", 401)]
    {
        assert_eq!(status(&server, key), expected, "{key:?}");
    }

    let health = || {
        let mut health = tidings();
        health.arg("health").arg(format!("--admin={}", server.admin_address()));
        health
    };
    let file = NamedTempFile::new().unwrap();
    for (first, second, code) in [(NEW_KEY, UNKNOWN_KEY, 0), (UNKNOWN_KEY, NEW_KEY, 4)] {
        fs::write(&file, format!("api_key = [{first:?}, {second:?}]")).unwrap();
        for finished in [
            run(health().args(["--api-key", first, "--api-key", second])),
            run(health().env("TIDINGS_API_KEY", format!("{first},{second}"))),
            run(health().arg("--config").arg(file.path())),
        ] {
            assert_eq!(finished.code, Some(code), "{finished:?}");
        }
    }
    for (keys, why) in [(&*format!("{API_KEY},hunter2"), "32 bytes"), (",", "empty"), ("", "empty")]
    {
        let refusal = run(health().env("TIDINGS_API_KEY", keys));
        refusal.assert_failed(2, why);
        assert!(!refusal.stderr.contains(API_KEY) && !refusal.stderr.contains("hunter2"));
    }
}
