//! What the tests of both databases share.

use tidings_idgen::Clock;
use tidings_schema::migrations;
use tidings_store::{Database, DatabaseError, Store};
use tokio::sync::{Mutex, MutexGuard};

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}, which tests/run sets"))
}

/// It is named after the tables, so that it is made again when they change.
pub fn shared_keyspace() -> String {
    let digest = xxhash_rust::xxh3::xxh3_64(format!("{:?}", migrations::ALL).as_bytes());
    format!("conformance_{digest:x}")
}

/// Migrations must not run at once.
pub async fn schema_lock() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::const_new(());
    LOCK.lock().await
}

/// Each test has its own runtime, and so its own connection.
pub async fn open(database: impl Database) -> Store {
    // Cassandra can list a table that another test is creating before it can read it.
    static OPENING: Mutex<()> = Mutex::const_new(());
    let _turn = OPENING.lock().await;
    if !database.pending().await.unwrap().is_empty() {
        let _lock = schema_lock().await;
        database.migrate().await.unwrap();
    }
    database.open(Clock::default()).await.unwrap()
}

#[track_caller]
pub fn assert_says<T>(outcome: Result<T, DatabaseError>, words: &[&str]) {
    let error = format!("{:?}", outcome.err().expect("an error"));
    assert!(words.iter().all(|word| error.contains(word)), "{error} lacks one of {words:?}");
    assert!(!error.contains("hunter2"), "{error}");
}
