//! A Slack export: lists of users and conversations, and a file for each day of each conversation.

mod cards;
mod conversations;
mod files;
mod markup;
mod messages;
mod records;
mod users;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

pub use self::users::has_users;
use self::{conversations::LISTS, files::FileIndex, messages::Context, users::Users};
use crate::{archive::Archive, collector::Collector, text};

/// The folder that has the export, with a `/` at its end unless it is the top.
pub fn root(names: &[String]) -> Result<Option<&str>> {
    let is_list = |file: &str| LISTS.iter().any(|(list, _)| file == *list);
    let lists = names.iter().map(|name| split(name)).filter(|(_, file)| is_list(file));
    let roots = BTreeSet::from_iter(lists.map(|(folder, _)| folder));
    // An attached file can have the name of a list.
    let Some(top) = roots.iter().min_by_key(|root| root.len()) else { return Ok(None) };
    if let Some(other) = roots.iter().find(|root| !root.starts_with(top)) {
        bail!("there are Slack exports in both {top:?} and {other:?}; give each folder by itself");
    }
    Ok(Some(top))
}

fn split(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('/').map_or(0, |slash| slash + 1))
}

/// A Mac stores a name's accents apart from its letters.
fn folder_key(name: &str) -> String {
    text::folded(name.trim_end_matches('/'))
}

fn is_day(file: &str) -> bool {
    file.strip_suffix(".json").is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok())
}

/// `sources` are the archives that may have the attached files.
pub fn read(
    collector: &mut Collector,
    (archive, names, root): (&mut Archive, &[String], &str),
    sources: [Option<usize>; 2],
) -> Result<()> {
    let mut days = BTreeMap::<String, Vec<&str>>::new();
    for name in names {
        if let Some((folder, file)) = name.strip_prefix(root).map(split)
            && folder.matches('/').count() == 1
            && is_day(file)
        {
            days.entry(folder_key(folder)).or_default().push(name);
        }
    }
    let mut users = Users::read(collector, archive, names, root);
    let mut listed = conversations::read(collector, archive, names, root);
    let channels =
        listed.iter().filter_map(|one| Some((one.record.id.clone(), one.record.name.clone()?)));
    let (channels, files) = (channels.collect(), FileIndex::new(collector, sources)?);
    let mut with_days = Vec::from_iter(listed.drain(..).map(|one| {
        let folders = [one.record.name.as_ref(), Some(&one.record.id)].into_iter().flatten();
        (
            folders.filter_map(|name| days.remove(&folder_key(name))).flatten().collect::<Vec<_>>(),
            one,
        )
    }));
    // A user's list of threads keeps those that came last, so the latest conversations go last.
    with_days.sort_by_key(|(days, _)| days.last().map(|name| split(name).1));
    for (days, listed) in with_days {
        let last_day = days.last().map(|name| split(name).1);
        let Some(chat) = listed.define(collector, (&mut users, &channels), last_day) else {
            continue;
        };
        let mut context =
            Context { collector, users: &mut users, channels: &channels, files: &files, chat };
        for name in days {
            for (place, message) in records::list(context.collector.problems, archive, name) {
                context.take(place, message)?;
            }
        }
    }
    for first in days.values().filter_map(|days| days.first()) {
        let folder = collector.problems.file(archive.label(split(first).0));
        collector.problems.warn(
            folder,
            "",
            "no list of conversations names this folder, so it is left out",
        );
    }
    Ok(())
}
