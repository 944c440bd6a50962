use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::Server;
use crate::{
    exit::Exit,
    restore::{Contents, check},
    terminal::Force,
};

const EXAMPLES: &str = "\
The file holds every message in the clear, and not the server's keys or settings.

Examples:
  tidings backup /var/backups/tidings-$(date +%F).backup";

/// Write a consistent backup of a running server or cluster to a file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct BackupArgs {
    /// It appears only once it is whole, checked and on disk
    file: PathBuf,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    server: Server,
}

pub fn run(BackupArgs { file, force, server }: BackupArgs) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write {}", file.display());
    if file.exists() {
        // A rename would replace a device or a pipe, not write to it.
        if !file.is_file() {
            return Err(Exit::Usage
                .because(format!("{} is not a file; name the file to write", file.display())));
        }
        force.confirm(&format!("replace {}", file.display()))?;
    }
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new()
        .prefix("tidings-backup-")
        .suffix(".partial")
        .tempfile_in(folder)
        .with_context(cannot_write)?;
    let source = server.send("admin/backup", None, None)?.into_reader();
    let contents = check(Copying { source, copy: draft.as_file() }, None)
        .with_context(|| format!("{} was not written", file.display()))?;
    let keep = || {
        draft.as_file().sync_all()?;
        draft.persist(&file)?;
        File::open(folder)?.sync_all()
    };
    keep().with_context(cannot_write)?;
    server
        .format
        .print(&contents, |contents: &Contents| format!("Wrote {}: {contents}.", file.display()))
}

struct Copying<'a, R> {
    source: R,
    copy: &'a File,
}

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self
            .source
            .read(buffer)
            .map_err(|cause| io::Error::other(format!("the server broke off: {cause}")))?;
        self.copy.write_all(&buffer[..length]).map(|()| length)
    }
}
