//! Finds the files that a tool has downloaded for an export, which itself has only their addresses.

use anyhow::Result;
use foldhash::HashMap;

use crate::collector::Collector;

/// An archive and a path, by Slack's id for the file. Names cannot serve: every pasted picture is
/// `image.png`, and the wrong one could come from a private conversation.
pub struct FileIndex(HashMap<String, (usize, String)>);

impl FileIndex {
    /// It knows `F0123ABCD/report.pdf`, `F0123ABCD-report.pdf` and `F0123ABCD.pdf`, in any folder.
    pub fn new(collector: &Collector, sources: [Option<usize>; 2]) -> Result<Self> {
        let mut index = HashMap::default();
        for archive in sources.into_iter().flatten() {
            for path in collector.history.archives[archive].names()? {
                let mut parts = path.rsplit('/');
                let (file, folder) =
                    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
                let start = file.split(['-', '_', '.', ' ']).next().unwrap_or_default();
                let is_id = |text: &&str| {
                    text.len() >= 9
                        && text.starts_with('F')
                        && text
                            .bytes()
                            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
                };
                for id in
                    [folder, start].into_iter().filter(is_id).filter(|_| !file.starts_with('.'))
                {
                    index.entry(id.to_owned()).or_insert((archive, path.clone()));
                }
            }
        }
        Ok(Self(index))
    }

    pub fn get(&self, id: &str) -> Option<&(usize, String)> {
        self.0.get(id)
    }
}
