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
    /// The line that may be a heading.
    first_line: u64,
    /// For each id that the map gives: a row that gives it, and the accounts that have got it.
    targets: BTreeMap<UserId, (Place, BTreeMap<String, String>)>,
    has_conflict: bool,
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
        map.first_line = rows.first().map_or(1, |(line, _)| 1.max(*line));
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
            if let Some(cell) = cells.iter().find(|cell| is_mangled(cell)) {
                let why = format!(
                    "{} is what a spreadsheet shows in place of an id; fill the cell in, as text",
                    quoted(cell)
                );
                problems.error(place, "", why);
                continue;
            }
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
                    map.targets.entry(user.clone()).or_insert((place, BTreeMap::new()));
                    map.entries.insert(old, Entry { user, place, is_used: false });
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

    /// The id for somebody who has all these names. Their rows must agree.
    pub fn find_any(&mut self, names: &[&String], problems: &mut Problems) -> Option<UserId> {
        let mut first: Option<(UserId, &str)> = None;
        for name in names {
            let Some(entry) = self.entries.get_mut(&text::folded(name.trim())) else { continue };
            entry.is_used = true;
            let (user, other) = first.get_or_insert((entry.user.clone(), name));
            if *user != entry.user {
                let why = format!("this is also {}, whose id is {}", quoted(other), quoted(user));
                problems.error(entry.place, name, why);
                self.has_conflict = true;
            }
        }
        first.map(|(user, _)| user)
    }

    /// Notes that an account of the input has got this id. `name` is what a person knows it by.
    pub fn note_account(&mut self, user: &UserId, account: &str, name: &str) {
        if let Some((_, accounts)) = self.targets.get_mut(user)
            && !accounts.contains_key(account)
        {
            accounts.insert(account.into(), quoted(name));
        }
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

    /// Reports what only the whole input can tell about the map.
    pub fn finish(&self, problems: &mut Problems) -> Result<()> {
        ensure!(
            !self.has_conflict,
            "the user map gives one person two ids, so nothing was imported"
        );
        for (user, (place, accounts)) in self.targets.iter().filter(|(_, (_, all))| all.len() > 1) {
            let names = Vec::from_iter(accounts.values().map(String::as_str)).join(" and ");
            let why =
                format!("{names} become one user, {}, who reads all that they can", quoted(user));
            problems.warn(*place, "", why);
        }
        // A misspelt name would leave its user's history with somebody else.
        let is_all_unused = self.entries.values().all(|entry| !entry.is_used);
        for (name, Entry { place, is_used, .. }) in &self.entries {
            if !is_used && (place.line != self.first_line || is_all_unused) {
                problems.warn(*place, name, "the input has no such user");
            }
        }
        Ok(())
    }
}

/// Whether it is a long number that was rounded, as in `1.23457E+17`, or an error such as `#N/A`.
fn is_mangled(cell: &str) -> bool {
    let cell = cell.trim().to_ascii_uppercase();
    if let Some(rest) = cell.strip_prefix('#') {
        return rest.ends_with(['!', '?', '#'])
            || ["N/A", "NV", "N/D", "N/B", "N/V"].contains(&rest);
    }
    cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok()
}

/// Each row that is not blank, with its line.
fn rows(path: &Path) -> Result<Vec<(u64, Vec<String>)>> {
    let text = text::read_whole(File::open(path)?, FILE_BYTES).map_err(|why| anyhow!(why))?;
    if text.trim_start().starts_with('{') {
        let pairs: BTreeMap<String, String> = serde_json::from_str(&text)?;
        return Ok(pairs.into_iter().map(|(old, new)| (0, vec![old, new])).collect());
    }
    // Excel may name the delimiter in a line of its own.
    let first = text.lines().next().unwrap_or_default().trim_matches('"').to_ascii_lowercase();
    let named = first.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    let delimiter = named.or(text.bytes().find(|byte| b",;\t".contains(byte))).unwrap_or(b',');
    let mut format = csv::ReaderBuilder::new();
    format.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter);
    let mut rows = Vec::new();
    for (line, text) in (1..).zip(text.lines()).skip(usize::from(named.is_some())) {
        for record in format.from_reader(text.as_bytes()).into_records() {
            let cells =
                Vec::from_iter(record?.iter().filter(|cell| !cell.is_empty()).map(String::from));
            rows.extend((!cells.is_empty()).then_some((line, cells)));
        }
    }
    Ok(rows)
}
