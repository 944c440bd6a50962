//! Tidings' own format: one JSON object on each line. `docs/import.md` describes it.

mod fields;
mod message;
mod records;

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Read},
};

use anyhow::Result;
pub use message::FileSource;

use self::fields::Fields;
use crate::{
    collector::Collector,
    problems::{Place, json_cause, quoted},
    text,
};

const LINE_BYTES: u64 = 4 << 20;
const ONE_PER_LINE: &str = "JSON Lines has one whole object on each line; `jq -c` writes that, and \
                            `jq -c '.[]'` makes it from an array";

pub fn read(
    collector: &mut Collector,
    file: Place,
    bytes: impl Read,
    files: &FileSource,
) -> Result<()> {
    let (mut reader, mut line) = (BufReader::new(text::decoded(bytes)), Vec::new());
    let (mut ignored, mut is_first) = (BTreeSet::new(), true);
    for place in (1..).map(|number| file.at(number)) {
        line.clear();
        let why = match reader.by_ref().take(LINE_BYTES + 1).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(length) if length as u64 <= LINE_BYTES => None,
            Ok(_) => {
                Some(format!("the line is longer than {} MiB; {ONE_PER_LINE}", LINE_BYTES >> 20))
            }
            Err(cause) => Some(format!("cannot read on from here: {cause}")),
        };
        if let Some(why) = why {
            collector.problems.error(place, "", why);
            return Ok(());
        }
        let Some(line) = str::from_utf8(&line).ok().filter(|line| !line.contains('\0')) else {
            collector.problems.error(place, "", text::NOT_UNICODE);
            is_first = false;
            continue;
        };
        // Files that were joined have a byte order mark within, and some end lines with CR alone.
        let records = line.split('\r').map(|part| part.trim_start_matches('\u{feff}').trim());
        for record in records.filter(|record| !record.is_empty()) {
            // Every other line of such a file would be an error too.
            if std::mem::take(&mut is_first) && (record == "{" || record.starts_with('[')) {
                collector.problems.error(place, "", ONE_PER_LINE);
                return Ok(());
            }
            match serde_json::from_str(record) {
                Ok(object) => take(Fields::new(collector, place, object, &mut ignored), files)?,
                Err(cause) if cause.is_data() => {
                    collector.problems.error(place, "", "expected a JSON object")
                }
                Err(cause) => {
                    let why = format!(
                        "invalid JSON at column {}: {}",
                        cause.column(),
                        json_cause(&cause)
                    );
                    collector.problems.error(place, "", why);
                }
            }
        }
    }
    if is_first {
        collector.problems.warn(file, "", "the file is empty");
    }
    Ok(())
}

fn take(mut fields: Fields, files: &FileSource) -> Result<()> {
    fields.require(&["type"]);
    let Some(kind) = fields.text("type") else { return Ok(()) };
    match kind.trim().to_lowercase().as_str() {
        "message" => return message::take(fields, files),
        "read" => return records::read_mark(fields),
        "user" => records::user(fields),
        "conversation" => records::conversation(fields),
        "member" => records::member(fields),
        _ => {
            let why = format!(
                "{} is none of user, conversation, member, message and read",
                quoted(&kind)
            );
            fields.fail("type", why);
        }
    }
    Ok(())
}
