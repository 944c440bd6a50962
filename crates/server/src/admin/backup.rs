//! `tidings backup`: downloads a backup from a running server.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
};

use super::AdminClient;
use crate::{
    backup_file::PartialBackup,
    exit,
    restore::{Contents, check},
    terminal::Force,
};

const STALL_TIMEOUT: Duration = Duration::from_secs(60);

const EXAMPLES: &str = "\
The file holds every message and attachment in the clear, and not the server's keys or settings.

Examples:
  tidings backup /var/backups/tidings-$(date +%F).backup";

/// Write a consistent backup of a running server or cluster to a file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct BackupArgs {
    /// It appears only once it is whole, checked and on disk
    file: PathBuf,
    /// Leave out the bytes of attachments, if you back up their folder or bucket yourself
    #[arg(long)]
    without_files: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    server: AdminClient,
}

pub async fn run(
    BackupArgs { file, without_files, force, server }: BackupArgs,
) -> anyhow::Result<()> {
    let partial = PartialBackup::create(&file, &force)?;
    // The signals are caught so that the partial file is removed.
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (copy, server) = (partial.file().try_clone()?, Arc::new(server));
    let downloader = server.clone();
    let download = spawn_blocking(move || {
        let route = if without_files { "admin/backup?files=false" } else { "admin/backup" };
        let source = downloader.send(route, None, None)?.into_reader();
        anyhow::Ok(check(TeeReader { source, copy }, None))
    });
    let contents = tokio::select! {
        downloaded = download => downloaded??.map_err(anyhow::Error::from),
        () = stops_growing(partial.file()) => Err(anyhow!("the server has sent nothing for {STALL_TIMEOUT:?}")),
        _ = interrupt.recv() => Err(anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow!("terminated")),
    };
    let contents = contents.with_context(|| format!("{} was not written", file.display()))?;
    partial.persist()?;
    if contents.files_left_out > 0 && !without_files {
        exit::print_note(format!(
            "warning: the file storage has lost {} files, which the backup lacks too; the server's log names them",
            contents.files_left_out
        ));
    }
    server
        .format
        .print(&contents, |contents: &Contents| format!("Wrote {}: {contents}.", file.display()))
}

async fn stops_growing(file: &File) {
    let mut length = None;
    while let Ok(now) = file.metadata()
        && length.replace(now.len()) != Some(now.len())
    {
        tokio::time::sleep(STALL_TIMEOUT).await;
    }
}

/// Writes all that is read from `source` to `copy`, so the backup is checked as it is saved.
struct TeeReader<R> {
    source: R,
    copy: File,
}

impl<R: Read> Read for TeeReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self
            .source
            .read(buffer)
            .map_err(|cause| io::Error::other(format!("the server broke off: {cause}")))?;
        self.copy.write_all(&buffer[..length]).map(|()| length)
    }
}
