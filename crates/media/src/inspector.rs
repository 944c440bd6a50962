//! The server's side: it starts a child for each file, serves its reads, and checks its answer.

use std::{
    ffi::OsString,
    io,
    ops::Range,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    sync::Semaphore,
    time::{Instant, timeout},
};

use crate::{
    confinement::{CPU_SECONDS, ENVIRONMENT, MEMORY_BYTES},
    inspection::{Failure, Inspection, Task},
    patch,
    priority::{Priority, starvation},
    wire::{self, MAX_FRAME_BYTES, MAX_READ_BYTES, PANICKED, Report},
};

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Inspector {
    program: PathBuf,
    arguments: Vec<OsString>,
    decodes: Semaphore,
    /// A search for location data is quick, so it does not wait behind decodes.
    searches: Semaphore,
    last_starved: Mutex<Option<Instant>>,
}

impl Inspector {
    /// With these arguments, the program must call [`run_child`](crate::run_child) and write nothing else to stdout.
    pub fn new(program: PathBuf, arguments: Vec<OsString>) -> Self {
        let children =
            std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
        Self {
            program,
            arguments,
            decodes: Semaphore::new(children),
            searches: Semaphore::new(children),
            last_starved: Mutex::default(),
        }
    }

    /// `read` gives a range of the file, of at most 1 MiB. Dropping the future kills the child.
    pub async fn inspect<F: Future<Output = Result<Bytes, String>> + Send>(
        &self,
        task: Task,
        read: impl Fn(Range<u64>) -> F + Send + Sync,
    ) -> Result<Inspection, Failure> {
        if !task.decodes() && !task.blanks_location {
            return Ok(Inspection::default());
        }
        let queue = if task.decodes() { &self.decodes } else { &self.searches };
        let _turn = queue.acquire().await.map_err(unavailable)?;
        let mut priority = Priority::at(Instant::now(), *self.last_starved.lock());
        loop {
            if let Some(answer) = self.ask(task, priority, &read).await {
                return answer;
            }
            *self.last_starved.lock() = Some(Instant::now());
            priority = Priority::Low;
        }
    }

    /// Returns nothing if an idle child was starved.
    async fn ask<F: Future<Output = Result<Bytes, String>>>(
        &self,
        task: Task,
        priority: Priority,
        read: &impl Fn(Range<u64>) -> F,
    ) -> Option<Result<Inspection, Failure>> {
        let mut child = match priority.spawn(self.command()).await? {
            Ok(child) => child,
            Err(error) => {
                return Some(Err(unavailable(format!("no process could be started: {error}"))));
            }
        };
        let (pid, is_idle) = (child.id(), priority == Priority::Idle);
        let answer = async {
            match converse(&mut child, task, read).await {
                Ok(answer) => answer,
                // The pipes close only when the child ends, and its status tells why it did.
                Err(_) => Err(child.wait().await.map_or_else(unavailable, cause_of_death)),
            }
        };
        let late = |_| Err(unavailable(format!("it took over {} s", TIMEOUT.as_secs())));
        let answer = tokio::select! {
            answer = timeout(TIMEOUT, answer) => Some(answer.unwrap_or_else(late)),
            () = starvation(pid), if is_idle => None,
        };
        // The child's memory must be free before the next one has its turn.
        let _ = child.kill().await;
        answer
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .env_clear()
            .envs(ENVIRONMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // A Ctrl-C is for the server, which may still finish this upload.
            .process_group(0)
            .kill_on_drop(true);
        command
    }
}

/// The outer error means that a pipe closed.
async fn converse<F: Future<Output = Result<Bytes, String>>>(
    child: &mut Child,
    task: Task,
    read: &impl Fn(Range<u64>) -> F,
) -> io::Result<Result<Inspection, Failure>> {
    let (mut input, mut output) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&wire::frame(&task)?).await?;
    let is_allowed = |range: &Range<u64>| {
        !range.is_empty() && range.end <= task.size && range.end - range.start <= MAX_READ_BYTES
    };
    loop {
        let length = output.read_u32().await?;
        if length > MAX_FRAME_BYTES {
            break;
        }
        let mut frame = vec![0; length as usize];
        output.read_exact(&mut frame).await?;
        match postcard::from_bytes(&frame) {
            Ok(Report::Read(range)) if is_allowed(&range) => match read(range.clone()).await {
                Ok(bytes) if bytes.len() as u64 == range.end - range.start => {
                    input.write_all(&bytes).await?
                }
                Ok(_) => return Ok(Err(unavailable("the store gave the wrong number of bytes"))),
                Err(error) => return Ok(Err(unavailable(error))),
            },
            Ok(Report::Done(Ok(found)))
                if patch::fit(&found.patches, task.size)
                    && found.preview.is_some() == task.decodes() =>
            {
                return Ok(Ok(found));
            }
            Ok(Report::Done(Err(failure))) => return Ok(Err(failure)),
            _ => break,
        }
    }
    Ok(Err(unavailable("its process gave an invalid answer")))
}

fn cause_of_death(status: ExitStatus) -> Failure {
    let crashed = || Failure::Broken("the file is damaged: it crashed the decoder".into());
    match status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::XCPU) => {
            Failure::TooLarge(format!("the file needs over {CPU_SECONDS} s of processor time"))
        }
        // Rust aborts when an allocation fails.
        Some(Signal::ABORT) => {
            Failure::TooLarge(format!("the file needs over {} GiB of memory", MEMORY_BYTES >> 30))
        }
        Some(Signal::SEGV | Signal::BUS | Signal::ILL | Signal::FPE | Signal::TRAP) => crashed(),
        _ if status.code() == Some(PANICKED) => crashed(),
        _ => unavailable(format!("its process ended with {status}")),
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Failure {
    Failure::Unavailable(format!("the file could not be examined: {cause}"))
}
