//! The settings and files that a set of keys is built from.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Validity,
    contents::{self, Contents},
};

/// The values of each setting that is given, by its flag, such as `--api-key`.
pub type Settings = BTreeMap<String, Vec<OsString>>;

/// All that one run of a loader has read. A setting that is not given has no values.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Snapshot {
    pub settings: Settings,
    pub files: BTreeMap<PathBuf, Contents>,
}

impl Snapshot {
    /// The same settings and files, as they are now.
    pub fn read_again(&self, settings: &Settings) -> Self {
        let setting = |flag: &String| (flag.clone(), values_of(settings, flag));
        let file = |(path, old): (&PathBuf, &Contents)| (path.clone(), old.read_again(path));
        Self {
            settings: self.settings.keys().map(setting).collect(),
            files: self.files.iter().map(file).collect(),
        }
    }
}

pub(crate) fn values_of(settings: &Settings, flag: &str) -> Vec<OsString> {
    settings.get(flag).cloned().unwrap_or_default()
}

/// A loader reads through this, so that a change to anything it has read is noticed.
#[derive(Default)]
pub struct Inputs {
    settings: Arc<Settings>,
    /// The files as the last poll found them. Reading them again could catch another write halfway.
    polled: BTreeMap<PathBuf, Contents>,
    pub(crate) read: Snapshot,
    pub(crate) certificates: BTreeMap<&'static str, Validity>,
}

impl Inputs {
    pub(crate) fn new(settings: Arc<Settings>, polled: BTreeMap<PathBuf, Contents>) -> Self {
        Self { settings, polled, ..Self::default() }
    }

    pub fn values(&mut self, flag: &str) -> Vec<String> {
        self.raw_values(flag).iter().map(|value| value.to_string_lossy().into_owned()).collect()
    }

    /// The dates of the certificate that this run has read for a flag.
    pub fn validity(&self, flag: &str) -> Option<Validity> {
        self.certificates.get(flag).copied()
    }

    pub fn path(&mut self, flag: &str) -> Option<PathBuf> {
        self.raw_values(flag).pop().map(PathBuf::from)
    }

    fn raw_values(&mut self, flag: &str) -> Vec<OsString> {
        let values = values_of(&self.settings, flag);
        self.read.settings.insert(flag.into(), values.clone());
        values
    }

    /// Parses a file, and puts its flag and path before any error.
    pub fn file<T>(
        &mut self,
        flag: &str,
        path: &Path,
        parse: impl FnOnce(&[u8]) -> Result<T, String>,
    ) -> Result<T, String> {
        let contents = (self.read.files.entry(path.into()))
            .or_insert_with(|| self.polled.remove(path).unwrap_or_else(|| Contents::of(path)));
        let name = path.to_string_lossy();
        match &contents.bytes {
            Err(cause) if may_be_a_key(&name) => {
                Err(format!("{flag}: give a file's name, not its content ({cause})"))
            }
            Err(cause) => Err(format!("{flag} {name}: {cause}")),
            Ok(bytes) => parse(bytes).map_err(|cause| format!("{flag} {name}: {cause}")),
        }
    }

    /// A file's lines, as [`text`](contents::text) leaves them.
    pub fn text(&mut self, flag: &str, path: &Path) -> Result<String, String> {
        self.file(flag, path, contents::text)
    }
}

/// An error must not repeat a key that was given in place of its file's name.
fn may_be_a_key(name: &str) -> bool {
    let is_random_text = name.len() >= 32 && !name.starts_with('/') && !name.contains('.');
    is_random_text || name.starts_with('{') || name.contains("-----") || name.len() > 180
}
