//! Gives the users of the input their ids in the app.

use std::{collections::BTreeMap, fs::File, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use tidings_protocol::{Tenant, UserId, limits::NAME_BYTES};

use crate::{
    problems::{Place, Problems, quoted},
    text,
};

const FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct UserMap {
    tenant: Option<Tenant>,
    /// By the old name in lower case.
    entries: BTreeMap<String, Entry>,
    seen: HashSet<UserId>,
    /// The first spelling of each id in `seen`, by its folded text.
    spellings: HashMap<String, UserId>,
}

struct Entry {
    user: UserId,
    place: Place,
    is_used: bool,
}

impl UserMap {
    /// The file is a JSON object, or has two columns: the old name and the new.
    pub fn new(
        path: Option<&Path>,
        tenant: Option<Tenant>,
        problems: &mut Problems,
    ) -> Result<Self> {
        let mut map = Self { tenant, ..Self::default() };
        let Some(path) = path else { return Ok(map) };
        let rows = rows(path).with_context(|| format!("cannot read {}", path.display()))?;
        let file = problems.file(path.display());
        for (line, cells) in rows {
            let place = file.at(line);
            let [old, new] = cells.as_slice() else {
                problems.error(
                    place,
                    "",
                    "expected two columns: the old name, and the id in the app",
                );
                continue;
            };
            let (old, new) = (text::folded(old.trim()), map.id(new));
            match (new, map.entries.get(&old)) {
                (Err(why), _) => problems.error(place, &old, why),
                (Ok(user), Some(first)) if first.user != user => {
                    problems.error(
                        place,
                        &old,
                        format!("line {} gives it another id", first.place.line),
                    );
                }
                (Ok(user), _) => {
                    drop(map.entries.insert(old, Entry { user, place, is_used: false }))
                }
            }
        }
        // Not even --skip-invalid may give somebody's history to another name.
        ensure!(problems.errors == 0, "{} has errors, so nothing was imported", path.display());
        Ok(map)
    }

    /// The id that the map gives this name, in any letter case.
    pub fn find(&mut self, name: &str) -> Option<UserId> {
        if self.entries.is_empty() {
            return None;
        }
        let entry = self.entries.get_mut(&text::folded(name.trim()))?;
        entry.is_used = true;
        Some(entry.user.clone())
    }

    /// The name as an id, with the tenant before it.
    pub fn id(&self, name: &str) -> Result<UserId, String> {
        let name = name.trim();
        let user = match &self.tenant {
            Some(tenant) if tenant.has(name) => name.parse().ok(),
            Some(tenant) => tenant.user(name),
            None => name.parse().ok().filter(|_| name.len() <= NAME_BYTES),
        };
        user.ok_or_else(|| {
            format!("a user's id has 1 to {NAME_BYTES} bytes, unlike {}", quoted(name))
        })
    }

    /// The first time that an id is met, returns an earlier one that looks the same.
    pub fn lookalike(&mut self, user: &UserId) -> Option<&UserId> {
        if !self.seen.insert(user.clone()) {
            return None;
        }
        let first = &*self.spellings.entry(text::folded(user)).or_insert_with(|| user.clone());
        (first != user).then_some(first)
    }

    /// A misspelt name would leave its user's history with somebody else.
    pub fn report_unused(&self, problems: &mut Problems) {
        let is_all_unused = self.entries.values().all(|entry| !entry.is_used);
        for (name, Entry { place, is_used, .. }) in &self.entries {
            // The first line may be a heading.
            if !is_used && (place.line != 1 || is_all_unused) {
                problems.warn(*place, name, "the input has no such user");
            }
        }
    }
}

/// Each row that is not blank, with its line.
fn rows(path: &Path) -> Result<Vec<(u64, Vec<String>)>> {
    let text = text::read_whole(File::open(path)?, FILE_BYTES).map_err(|why| anyhow!(why))?;
    if text.trim_start().starts_with('{') {
        let pairs: BTreeMap<String, String> = serde_json::from_str(&text)?;
        return Ok(pairs.into_iter().map(|(old, new)| (0, vec![old, new])).collect());
    }
    let delimiter = text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut format = csv::ReaderBuilder::new();
    format.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter);
    let mut rows = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        for record in format.from_reader(text.as_bytes()).into_records() {
            let cells =
                Vec::from_iter(record?.iter().filter(|cell| !cell.is_empty()).map(String::from));
            rows.extend((!cells.is_empty()).then_some((line, cells)));
        }
    }
    Ok(rows)
}
