//! `tidings check`: verifies a data folder, and saves what can be read of it.

mod summary;

use std::{
    io::{self, Write},
    mem::take,
    path::PathBuf,
};

use anyhow::{Context, bail};
use tidings_files::BackupFiles;
use tidings_idgen::Clock;
use tidings_schema::{
    Dataset, Lanes,
    backup::{Block, Encoder, Header},
    format::{Unreadable, decode},
    row::Row,
    tables::{self, Table},
};
use tidings_store::{CheckReport, Inspection, check_and_repair};

use crate::{
    backup_file::PartialBackup,
    config::ConfigFile,
    keys::DataFolder,
    output::Format,
    terminal::{Force, Progress},
};

const PAGE_BYTES: usize = 1 << 20;
/// An estimate of a row's size without its value.
const ROW_OVERHEAD_BYTES: usize = 64;

const EXAMPLES: &str = "\
It reads every file, and changes nothing in the folder. It exits with 1 if it finds damage, even when it has saved the rest.

Examples:
  tidings check --data /var/lib/tidings
  tidings check --data /var/lib/tidings --save rescued.backup";

/// Look for damage in a data folder, and save what can be read. Stop its server first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    /// Write all that can be read to this backup, for `tidings restore`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    folder: DataFolder,
}

pub fn run(CheckArgs { save, force, format, folder, .. }: CheckArgs) -> anyhow::Result<()> {
    let (mut inspection, now_ms) = (Inspection::open(&folder.data)?, Clock::default().now_ms());
    let lanes = lanes(&mut inspection, now_ms)
        .with_context(|| format!("cannot check {}", folder.data.display()))?;
    let partial = save.as_deref().map(|file| PartialBackup::create(file, &force)).transpose()?;
    let report = match &partial {
        Some(partial) => write_backup(&mut inspection, lanes, now_ms, partial.file()),
        None => write_backup(&mut inspection, lanes, now_ms, io::sink()),
    };
    let report = report.context("cannot write the backup")?;
    partial.map(PartialBackup::persist).transpose()?;
    format.print(&report, |report| summary::report(report, &folder.data, save.as_deref()))?;
    if !report.is_whole() {
        bail!("the data folder {} is damaged", folder.data.display());
    }
    Ok(())
}

fn write_backup(
    folder: &mut Inspection,
    lanes: Lanes,
    now_ms: u64,
    mut file: impl Write,
) -> io::Result<CheckReport> {
    let mut encoder = Encoder::default();
    let mut write = |block| file.write_all(&encoder.encode(&block));
    let release = env!("CARGO_PKG_VERSION").into();
    write(Block::Header(Header { release, began_at: now_ms, lanes }))?;
    let (mut page, mut bytes, mut rows, mut progress) = (Vec::new(), 0, 0, Progress::start());
    let mut files = BackupFiles::default();
    let report = check_and_repair(folder, now_ms, |row: Row| {
        files.note(&row);
        bytes += ROW_OVERHEAD_BYTES + row.value.as_ref().map_or(0, |value| value.len());
        page.push(row);
        if bytes < PAGE_BYTES {
            return Ok(());
        }
        (bytes, rows) = (0, rows + page.len());
        progress.show(|| format!("Read {rows} rows"));
        write(Block::Rows(take(&mut page)))
    })?;
    write(Block::Rows(page))?;
    // Their bytes stay where they are, and a restore into this folder keeps them.
    write(Block::FilesLeftOut(files.count()))?;
    write(Block::End).map(|()| report)
}

/// The folder's number of lanes, which is above one if it was restored from a cluster's backup. If
/// the dataset row is lost, the checkpoints are counted, since each lane has one.
///
/// It fails for data of a newer format, whose intact rows this build would take for damage.
fn lanes(folder: &mut Inspection, now_ms: u64) -> anyhow::Result<Lanes> {
    let (mut stored, mut checkpoints) = (Err(Unreadable::Damaged), 0);
    for table in [Table::Dataset, Table::Checkpoints] {
        folder.rows(table, now_ms, |row| {
            checkpoints += u16::from(table == Table::Checkpoints);
            if row.key == tables::dataset().key {
                stored = decode::<Dataset>(&row.value.unwrap_or_default());
            }
            io::Result::Ok(())
        })?;
    }
    match stored {
        Ok(dataset) => Ok(dataset.lanes),
        Err(Unreadable::Damaged) => Ok(Lanes::new(checkpoints).unwrap_or(Lanes::ONE)),
        Err(newer) => Err(newer.into()),
    }
}
