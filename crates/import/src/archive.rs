//! A zip or a folder, read in the same way. Nothing is ever unpacked.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;
use zip::ZipArchive;

/// Chat as JSON shrinks about tenfold. A large text that has shrunk this much is a zip bomb.
const MOST_RATIO: u64 = 200;
const HARMLESS_BYTES: u64 = 1 << 20;

pub struct Archive {
    /// As the user named it.
    pub path: PathBuf,
    kind: Kind,
}

enum Kind {
    /// With no links in its path.
    Folder(PathBuf),
    Zip(Box<ZipArchive<BufReader<File>>>, BTreeMap<String, usize>),
}

/// A Mac adds such files to a zip, with the names of the real ones.
fn is_litter(name: &str) -> bool {
    name.split('/').any(|part| part == "__MACOSX" || part.starts_with("._"))
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let kind = if path.is_dir() {
            path.canonicalize().map(Kind::Folder).map_err(Into::into)
        } else {
            zip(path)
        };
        let kind = kind.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), kind })
    }

    /// Its files, in order, with `/` between folders.
    pub fn names(&self) -> Result<Vec<String>> {
        let root = match &self.kind {
            Kind::Zip(_, entries) => return Ok(entries.keys().cloned().collect()),
            Kind::Folder(root) => root,
        };
        let mut names = Vec::new();
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry?;
            let name = entry.path().strip_prefix(root)?.to_string_lossy();
            if !entry.file_type().is_dir() && !is_litter(&name) {
                names.push(name.into_owned());
            }
        }
        Ok(names)
    }

    /// Returns the file's size and its bytes.
    pub fn file(&mut self, name: &str) -> io::Result<(u64, Box<dyn Read + '_>)> {
        match &mut self.kind {
            Kind::Folder(root) => {
                // Otherwise an export could attach any file of this machine to a message.
                let path = root.join(name).canonicalize()?;
                if !path.starts_with(&root) {
                    return Err(io::Error::other("it is outside the folder of files; see --files"));
                }
                if !path.is_file() {
                    return Err(io::Error::other("it is not a file"));
                }
                let file = File::open(path)?;
                Ok((file.metadata()?.len(), Box::new(file)))
            }
            Kind::Zip(zip, entries) => {
                let entry = zip.by_index(*entries.get(name).ok_or(io::ErrorKind::NotFound)?)?;
                let size = entry.size();
                // Reading on to the end has the checksum checked.
                Ok((size, Box::new(entry.take(size.saturating_add(1)))))
            }
        }
    }

    /// For a file that is parsed, and that no limit on attachments covers.
    pub fn text_file(&mut self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        if let Kind::Zip(zip, entries) = &mut self.kind
            && let Some(index) = entries.get(name)
        {
            let entry = zip.by_index_raw(*index)?;
            if entry.size() > HARMLESS_BYTES.max(entry.compressed_size().saturating_mul(MOST_RATIO))
            {
                return Err(io::Error::other(format!(
                    "it unpacks to over {MOST_RATIO} times its size; if that is right, unpack the \
                     zip and import the folder"
                )));
            }
        }
        Ok(self.file(name)?.1)
    }

    /// How a problem names one of its files.
    pub fn label(&self, name: &str) -> String {
        self.path.join(name).display().to_string()
    }
}

fn zip(path: &Path) -> Result<Kind> {
    let zip = ZipArchive::new(BufReader::new(File::open(path)?));
    let mut zip = zip.context("it is not a whole zip; was its download cut short?")?;
    ensure!(!zip.has_overlapping_entries()?, "its files overlap, as those of a zip bomb do");
    let mut entries = BTreeMap::new();
    for (index, (raw, name)) in zip.file_names_raw().zip(zip.file_names()).enumerate() {
        // Slack writes names in UTF-8 without saying so, and some tools on Windows write `\`.
        let name = str::from_utf8(raw).map(Into::into).or(name)?.replace('\\', "/");
        if !name.ends_with('/') && !is_litter(&name) {
            entries.insert(name.trim_start_matches("./").to_owned(), index);
        }
    }
    Ok(Kind::Zip(zip.into(), entries))
}
