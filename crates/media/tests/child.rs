//! The child process and its limits. This program starts itself as the child, with the server's allocator.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::{
    env, fs,
    hint::black_box,
    io::{self, Cursor, Read, Write},
    ops::Range,
    path::PathBuf,
    process,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;
use image::{ImageFormat, RgbImage};
use parking_lot::Mutex;
use rlimit::Resource;
use tidings_media::{Failure, Format, Inspection, Inspector, Task, run_child};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SURVIVED: i32 = 42;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--child", "serve"] => run_child().unwrap(),
        ["--child", fault] => misbehave(fault),
        // Cargo passes on the options of libtest, and any but these selects other tests.
        [] | ["--test-threads", _] => tokio::runtime::Runtime::new().unwrap().block_on(async {
            // Spawning proves that the future is `Send`.
            tokio::spawn(a_picture_gets_its_preview()).await.unwrap();
            a_large_video_is_barely_read().await;
            a_failed_read_is_unavailable().await;
            if cfg!(target_os = "linux") {
                each_death_has_its_cause().await;
                a_child_is_confined_and_dies_with_its_future().await;
                a_starved_child_is_replaced_by_one_that_gets_its_share().await;
            }
            println!("test result: ok");
        }),
        _ => {}
    }
}

/// Takes the task away, so that `run_child` sets the limits and then waits, and does something else under them.
fn misbehave(fault: &str) {
    assert!(io::stdin().read(&mut [0; 64]).unwrap() > 0);
    thread::spawn(run_child);
    while Resource::AS.get().unwrap().0 > 1 << 30 {
        thread::yield_now();
    }
    let allocate = |count, mebibytes: usize| {
        black_box(
            (0..count).map(|_| Vec::<u8>::with_capacity(mebibytes << 20)).collect::<Vec<_>>(),
        );
    };
    match fault {
        "800 MiB at once" => allocate(1, 800),
        "800 MiB in pieces" => allocate(100, 8),
        "1040 MiB at once" => allocate(1, 1040),
        "1040 MiB in pieces" => allocate(130, 8),
        "spin" => {
            Resource::CPU.set(0, 5).unwrap();
            loop {
                black_box(());
            }
        }
        "flood" => io::stdout().write_all(&[0xff; 1 << 20]).unwrap(),
        _ => panic!(),
    }
    process::exit(SURVIVED);
}

fn inspector(behavior: &str) -> Inspector {
    Inspector::new(env::current_exe().unwrap(), vec!["--child".into(), behavior.into()])
}

fn task(format: Format, size: u64) -> Task {
    Task { format, size, blanks_location: true, makes_preview: true }
}

async fn inspect(behavior: &str, file: Bytes) -> Result<Inspection, Failure> {
    let read = |range: Range<u64>| {
        std::future::ready(Ok(file.slice(range.start as usize..range.end as usize)))
    };
    inspector(behavior).inspect(task(Format::Png, file.len() as u64), read).await
}

async fn a_picture_gets_its_preview() {
    let noise = RgbImage::from_fn(700, 200, |x, y| {
        [crc32fast::hash(&(x << 16 | y).to_be_bytes()) as u8; 3].into()
    });
    let mut file = Cursor::new(Vec::new());
    noise.write_to(&mut file, ImageFormat::Png).unwrap();
    let file = Bytes::from(file.into_inner());
    let found = inspect("serve", file.clone()).await.unwrap();
    assert_eq!(found.patches, []);
    assert_eq!(found.preview.map(|preview| (preview.width, preview.height)), Some((700, 200)));
    assert!(matches!(
        inspect("serve", file.slice(..file.len() / 2)).await,
        Err(Failure::Broken(_))
    ));
}

async fn a_large_video_is_barely_read() {
    let media = 5_u64 << 30;
    let start =
        [b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\x01mdat".as_slice(), &media.to_be_bytes()].concat();
    let end = b"\0\0\0\x1emoov\0\0\0\x16udta\0\0\0\x0e\xa9xyzSECRET";
    let bytes_read = AtomicU64::new(0);
    let read = |range: Range<u64>| {
        bytes_read.fetch_add(range.end - range.start, Ordering::Relaxed);
        let byte = |at: u64| {
            at.checked_sub(16 + media).map_or(start.get(at as usize), |at| end.get(at as usize))
        };
        std::future::ready(Ok(range.map(|at| byte(at).copied().unwrap_or(0)).collect()))
    };
    let found = inspector("serve")
        .inspect(task(Format::Mp4, 16 + media + end.len() as u64), read)
        .await
        .unwrap();
    let mut end = *end;
    found.patches.iter().for_each(|patch| patch.apply(&mut end, 16 + media));
    assert!(end.ends_with(b"free\0\0\0\0\0\0"));
    assert!(bytes_read.into_inner() <= 256 << 10);
}

async fn a_failed_read_is_unavailable() {
    for answer in [Err("the store is down".to_string()), Ok(Bytes::from("too short"))] {
        let result = inspector("serve")
            .inspect(task(Format::Png, 100), |_| std::future::ready(answer.clone()))
            .await;
        assert!(matches!(result, Err(Failure::Unavailable(_))));
    }
}

async fn each_death_has_its_cause() {
    let survived = format!(
        "Unavailable(\"the file could not be examined: its process ended with exit status: {SURVIVED}"
    );
    for (fault, cause) in [
        ("800 MiB at once", survived.as_str()),
        ("800 MiB in pieces", &survived),
        ("1040 MiB at once", "TooLarge(\"the file needs over 1 GiB"),
        ("1040 MiB in pieces", "TooLarge(\"the file needs over 1 GiB"),
        ("spin", "TooLarge(\"the file needs over 20 s"),
        ("panic", "Broken"),
        (
            "flood",
            "Unavailable(\"the file could not be examined: its process gave an invalid answer",
        ),
    ] {
        let failure = format!("{:?}", inspect(fault, Bytes::new()).await.unwrap_err());
        assert!(failure.starts_with(cause), "{fault}: {failure}");
    }
}

fn running_child() -> PathBuf {
    let parent = format!("PPid:\t{}\n", process::id());
    let mut processes = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    let child = processes.find(|path| {
        fs::read_to_string(path.join("status"))
            .is_ok_and(|text| text.contains(&parent) && !text.contains("zombie"))
    });
    child.unwrap()
}

async fn a_starved_child_is_replaced_by_one_that_gets_its_share() {
    let (inspector, seen) = (inspector("serve"), Mutex::new(Vec::new()));
    // An idle child is never given its bytes, so it is as slow as on a full machine.
    let read = |_| {
        let stat = fs::read_to_string(running_child().join("stat")).unwrap();
        let is_idle = stat.split(' ').nth(40) == Some("5");
        let niceness: i32 = stat.split(' ').nth(18).unwrap().parse().unwrap();
        assert!(is_idle || niceness >= 10, "{stat}");
        seen.lock().push(is_idle);
        async move {
            if is_idle {
                std::future::pending::<()>().await;
            }
            Ok(Bytes::from(vec![0; 100]))
        }
    };
    for _ in 0..2 {
        let answer = inspector.inspect(task(Format::Png, 100), &read).await;
        assert!(matches!(answer, Err(Failure::Broken(_))), "{answer:?}");
    }
    assert_eq!(*seen.lock(), [true, false, false]);
}

async fn a_child_is_confined_and_dies_with_its_future() {
    let inspector = inspector("serve");
    let asked = tokio::sync::Notify::new();
    let read = |_| {
        asked.notify_one();
        std::future::pending()
    };
    let mut inspection = Box::pin(inspector.inspect(task(Format::Png, 100), read));
    tokio::select! {
        result = &mut inspection => panic!("{result:?}"),
        () = asked.notified() => {}
    }
    let child = running_child();
    let words = |name| {
        fs::read_to_string(child.join(name))
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    for limit in ["cpu time 20 21", "core file size 0 0", "address space 1073741824 1073741824"] {
        assert!(words("limits").contains(limit), "{limit}");
    }
    assert_eq!(words("environ"), "MIMALLOC_ARENA_RESERVE=0\0");
    assert_eq!(words("oom_score_adj"), "1000");
    drop(inspection);
    let deadline = Instant::now() + Duration::from_secs(10);
    while !words("cmdline").is_empty() {
        assert!(Instant::now() < deadline, "the child is still alive");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
