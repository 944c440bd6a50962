//! Finds the files that a tool has downloaded for an export, which itself has only their addresses.

use anyhow::Result;
use foldhash::HashMap;

use crate::{collector::Collector, problems::quoted, text::folded};

/// Windows puts these into folders that it has shown.
const LITTER: [&str; 3] = ["thumbs.db", "ehthumbs.db", "desktop.ini"];

/// An archive, and a path in it.
type Location = (usize, String);

/// The candidates, by Slack's id for the file. Names alone cannot serve: every pasted picture is
/// `image.png`, and the wrong one could come from a private conversation.
pub struct FileIndex(HashMap<String, Vec<Location>>);

impl FileIndex {
    /// It knows `F0123ABCD/report.pdf`, `F0123ABCD-report.pdf` and `F0123ABCD.pdf`, in any folder.
    pub fn new(collector: &Collector, sources: [Option<usize>; 2]) -> Result<Self> {
        let mut index = HashMap::<String, Vec<Location>>::default();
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
                for id in [folder, start].into_iter().filter(is_id) {
                    index.entry(id.to_owned()).or_default().push((archive, path.clone()));
                }
            }
        }
        Ok(Self(index))
    }

    /// Picks the file by the name and the size that the export gives it. `None` if it is missing.
    pub fn find(
        &self,
        collector: &mut Collector,
        (id, name): (&str, &str),
        size: Option<u64>,
    ) -> Result<Option<Location>, String> {
        let own_name = |(_, path): &Location| folded(path.rsplit('/').next().unwrap_or_default());
        let names = [folded(name), folded(&format!("{id}-{name}"))];
        let (mut candidates, mut others): (Vec<&Location>, Vec<&Location>) =
            self.0.get(id).into_iter().flatten().partition(|one| names.contains(&own_name(one)));
        if candidates.is_empty() {
            // A tool may have changed the name to one that every file system allows.
            others.retain(|one| {
                let name = own_name(one);
                !name.starts_with('.') && !LITTER.contains(&name.as_str())
            });
            let distinct =
                |first: &&Location| others.iter().find(|one| own_name(one) != own_name(first));
            if let Some((first, second)) = others.first().zip(others.first().and_then(distinct))
                && size.is_none()
            {
                return Err(format!(
                    "it may be {} or {}; keep one",
                    quoted(&first.1),
                    quoted(&second.1)
                ));
            }
            candidates = others;
        }
        let mut wrong = None;
        for (archive, path) in candidates {
            let found = collector.history.archives[*archive].file(path).map(|(size, _)| size);
            wrong = Some(match (found, size) {
                (Err(cause), _) => cause.to_string(),
                (Ok(found), Some(size)) if found != size => format!(
                    "{} has {found} bytes, but the export says {size}; download it again",
                    quoted(path)
                ),
                _ => return Ok(Some((*archive, path.clone()))),
            });
        }
        wrong.map_or(Ok(None), Err)
    }
}
