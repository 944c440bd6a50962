//! Tells the formats apart by what a file holds, whatever its name.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;

use crate::{
    archive::Archive,
    collector::Collector,
    history::History,
    jsonl::{self, FileSource},
    problems::Problems,
    settings::Settings,
    slack,
    summary::Summary,
};

const ZIP_MAGIC: &[u8] = b"PK";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Reads all input. It fails only if a file cannot be opened; what is wrong in one is a problem.
pub fn read(
    paths: &[PathBuf],
    settings: &Settings,
    problems: &mut Problems,
    progress: &mut dyn FnMut(&Summary),
) -> Result<History> {
    let mut collector = Collector::new(settings, problems, progress)?;
    let files = settings.files.as_deref().map(Archive::open).transpose()?;
    let files = files.map(|files| collector.add_archive(files));
    for path in paths {
        if path.is_dir() {
            read_archive(&mut collector, path, files)?;
            continue;
        }
        let unreadable = || format!("cannot read {}", path.display());
        let mut bytes: BufReader<Box<dyn Read>> = BufReader::new(match path.as_os_str() == "-" {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).with_context(unreadable)?),
        });
        let start = bytes.fill_buf().with_context(unreadable)?;
        if start.starts_with(ZIP_MAGIC) {
            ensure!(path.is_file(), "a zip cannot come through a pipe; give its path");
            read_archive(&mut collector, path, files)?;
            continue;
        }
        let bytes: Box<dyn Read> = match start.starts_with(GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(bytes)),
            false => Box::new(bytes),
        };
        let beside = path.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let archive = match files {
            Some(files) => files,
            None => collector.add_archive(Archive::open(beside)?),
        };
        let file = collector.problems.file(path.display());
        jsonl::read(&mut collector, file, bytes, &FileSource { archive, folder: "" })?;
    }
    collector.finish()
}

fn read_archive(collector: &mut Collector, path: &Path, files: Option<usize>) -> Result<()> {
    // One handle reads the records, while the other looks for their files.
    let mut records = Archive::open(path)?;
    let own = collector.add_archive(Archive::open(path)?);
    let names = records.names().with_context(|| format!("cannot read {}", path.display()))?;
    let is_jsonl =
        |name: &&String| [".jsonl", ".ndjson"].iter().any(|end| name.to_lowercase().ends_with(end));
    let has_jsonl = names.iter().any(|name| is_jsonl(&name));
    // Either format can have an attached file that is named like one of the other's.
    let is_slack = |root: &&str| !has_jsonl || slack::has_users(&names, root);
    if let Some(root) = slack::root(&names)?.filter(is_slack) {
        return slack::read(collector, (&mut records, &names, root), [Some(own), files]);
    }
    ensure!(
        has_jsonl,
        "{} has neither the channels.json of a Slack export nor any .jsonl file",
        path.display()
    );
    for name in names.iter().filter(is_jsonl) {
        let file = collector.problems.file(records.label(name));
        let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
        let source = files.map_or(FileSource { archive: own, folder }, |archive| FileSource {
            archive,
            folder: "",
        });
        match records.text_file(name) {
            Ok(bytes) => jsonl::read(collector, file, bytes, &source)?,
            Err(cause) => collector.problems.error(file, "", cause),
        }
    }
    Ok(())
}
