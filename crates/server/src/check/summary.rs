//! What `tidings check` has found, and what each loss means for the operator.

use std::path::Path;

use tidings_schema::{
    repair::{LostMessages, Rebuilt},
    tables::Table,
};
use tidings_store::CheckReport;

use crate::output::as_text;

/// Advice for each table that cannot be rebuilt from the others.
const ADVICE: [(Table, &str); 11] = [
    (
        Table::Access,
        "Bans and revocations of any age are lost. Repeat all of them: the audit log names the users.",
    ),
    (Table::Blocks, "Blocks are lost. Ask the users in that range to block again."),
    (Table::Contacts, "Contacts are lost. The users in that range must add them again."),
    (Table::Invitations, "Invitations to large groups are lost. Add those users again."),
    (Table::Quotas, "Stored quotas are lost. Compare `tidings quota list` with what you have set."),
    (Table::BackgroundJobs, "An erasure that was under way may never finish. Repeat it."),
    (Table::Changes, "Part of the change log is lost, with any webhooks that waited in it."),
    (Table::WebhookJobs, "Webhooks that were waiting are lost."),
    (Table::NotificationPages, "Notifications that were waiting are lost."),
    (Table::PushDevices, "Push devices are lost. They are back once their apps register again."),
    (
        Table::PushKeys,
        "The key of Web Push is lost. Browsers must subscribe again, and no device is notified until one has.",
    ),
];

pub fn report(report: &CheckReport, folder: &Path, saved: Option<&Path>) -> String {
    let (rows, folder) = (report.rows, folder.display());
    if report.is_whole() {
        let wrote = saved.map(|file| format!("\nWrote {}.", file.display())).unwrap_or_default();
        return format!("The data folder {folder} is whole: {rows} rows.{wrote}");
    }
    let mut lines = losses(report);
    lines.push(match saved {
        _ if rows == 0 => "No row can be read. Put the files back, or restore a backup.".into(),
        None => format!("{rows} rows can be read. Add `--save FILE` to write them to a backup."),
        Some(file) => format!(
            "Saved {rows} rows. To use them: tidings restore {} --data {folder}\n\
             All clients then get `reset`. A lost row may come back in an older version, so repeat recent bans, deletions and erasures.",
            file.display()
        ),
    });
    lines.join("\n")
}

fn losses(report: &CheckReport) -> Vec<String> {
    let mut lines = Vec::new();
    let mut list = |heading: &str, items: Vec<String>| {
        lines.extend((!items.is_empty()).then(|| format!("{heading}:")));
        lines.extend(items.iter().map(|item| format!("  {}", as_text(item))));
    };
    list("Damage", report.damage.iter().map(ToString::to_string).collect());
    let seqs = |LostMessages { conversation, first_seq, last_seq, .. }: &LostMessages| {
        format!("conversation {conversation}, seq {first_seq} to {last_seq}")
    };
    list(
        "Lost messages, which will show as deleted",
        report.lost_messages.iter().map(seqs).collect(),
    );
    let lost = |rebuilt: &Rebuilt| match rebuilt {
        Rebuilt::Details { conversation } => {
            format!("conversation {conversation}: its title, `data` and `external_id`")
        }
        Rebuilt::Membership { conversation, user } => {
            format!("conversation {conversation}: the role, marks and time of joining of {user:?}")
        }
    };
    list("Rebuilt, but without", report.rebuilt.iter().map(lost).collect());
    list(
        "Users who may have lost their settings, and are hidden from everybody until they choose again",
        report.hidden_users.iter().map(|user| format!("{user:?}")).collect(),
    );
    let advice = ADVICE.iter().filter(|(table, _)| report.tables.contains(&table.shape().name));
    lines.extend(advice.map(|(_, advice)| (*advice).to_owned()));
    lines
}
