//! Who Slack's users and bots are in the app.

use foldhash::HashMap;
use tidings_protocol::{
    UserId,
    admin::import::User,
    limits::{NAME_BYTES, PROFILE_NAME_BYTES},
};

use super::records::{self, Profile};
use crate::{
    archive::Archive,
    collector::Collector,
    problems::{Place, quoted},
    settings::SlackNames,
};

#[derive(Clone)]
pub struct Account {
    pub user: UserId,
    pub is_admin: bool,
    pub is_deactivated: bool,
}

fn lists(root: &str) -> [String; 2] {
    ["users.json", "org_users.json"].map(|list| format!("{root}{list}"))
}

pub fn has_users(names: &[String], root: &str) -> bool {
    lists(root).iter().any(|list| names.contains(list))
}

/// By Slack's id.
#[derive(Default)]
pub struct Users(HashMap<String, Account>);

impl Users {
    pub fn read(
        collector: &mut Collector,
        archive: &mut Archive,
        names: &[String],
        root: &str,
    ) -> Self {
        let lists = lists(root);
        let (mut users, mut taken, mut first_guest) = (Self::default(), HashMap::default(), None);
        if !has_users(names, root) {
            let place = collector.problems.file(archive.label(&lists[0]));
            collector.problems.error(
                place,
                "",
                "the export lacks this file, which names its users",
            );
        }
        for list in lists.iter().filter(|list| names.contains(list)) {
            for (place, record) in records::list::<records::User>(collector.problems, archive, list)
            {
                if record.is_restricted == Some(true) && record.deleted != Some(true) {
                    first_guest.get_or_insert(place);
                }
                if !users.0.contains_key(&record.id) {
                    users.add(collector, place, record, &mut taken);
                }
            }
        }
        if let Some(place) = first_guest.filter(|_| !collector.settings.is_private) {
            let why = "this workspace has guests, and here every user can read its public channels; \
                       --private keeps each to its members";
            collector.problems.warn(place, "is_restricted", why);
        }
        users
    }

    /// `taken` has the ids that were derived so far, and for whom.
    fn add(
        &mut self,
        collector: &mut Collector,
        place: Place,
        record: records::User,
        taken: &mut HashMap<UserId, String>,
    ) {
        let records::User { id, name, real_name, profile, .. } = record;
        let profile = profile.unwrap_or_default();
        let email = profile.email.as_ref().map(|email| email.to_lowercase());
        let keys = [Some(&id), email.as_ref(), name.as_ref()].into_iter().flatten();
        let mapped = collector.user_map.find_any(&Vec::from_iter(keys), collector.problems);
        let (field, derived) = match collector.settings.slack_names {
            SlackNames::Name => ("name", name.as_ref()),
            SlackNames::Email => ("profile.email", email.as_ref()),
            SlackNames::Id => ("id", Some(&id)),
            SlackNames::Placeholder => ("id", None),
        };
        let is_person = record.is_bot != Some(true) && id != "USLACKBOT";
        let derived =
            derived.filter(|_| is_person).and_then(|name| collector.user_map.id(name).ok());
        let user = match (mapped, derived) {
            (Some(mapped), _) => Some(mapped),
            (None, Some(user)) => match taken.insert(user.clone(), id.clone()) {
                None => Some(user),
                Some(other) => {
                    let why = format!(
                        "{other} is {} too; tell them apart with --user-map",
                        quoted(&user)
                    );
                    collector.problems.error(place, field, why);
                    None
                }
            },
            (None, None) => {
                if is_person {
                    let who = quoted(name.as_ref().unwrap_or(&id));
                    let why = format!(
                        "{who} has no id in the app, and becomes slack:{id:.40}; see --user-map"
                    );
                    collector.problems.warn(place, field, why);
                }
                None
            }
        };
        let Some(user) = user.or_else(|| placeholder(collector, &id)) else { return };
        collector.user_map.note_account(&user, &id, name.as_ref().unwrap_or(&id));
        describe(
            collector,
            place,
            &user,
            shown_name(&profile).or(real_name.as_deref()).or(name.as_deref()),
        );
        let (is_admin, is_deactivated) =
            (record.is_admin == Some(true), record.deleted == Some(true));
        self.0.insert(id, Account { user, is_admin, is_deactivated });
    }

    /// A bot, and somebody of another workspace, is in no list.
    pub fn get(&mut self, collector: &mut Collector, id: &str) -> Option<Account> {
        if let Some(known) = self.0.get(id) {
            return Some(known.clone());
        }
        let user = collector.user_map.find(id).or_else(|| placeholder(collector, id))?;
        collector.user_map.note_account(&user, id, id);
        let account = Account { user, is_admin: false, is_deactivated: false };
        self.0.insert(id.into(), account.clone());
        Some(account)
    }

    pub fn id(&mut self, collector: &mut Collector, id: &str) -> Option<UserId> {
        self.get(collector, id).map(|account| account.user)
    }
}

fn placeholder(collector: &Collector, id: &str) -> Option<UserId> {
    let name = format!("slack:{id}");
    collector.user_map.id(&name[..name.floor_char_boundary(NAME_BYTES)]).ok()
}

pub fn shown_name(Profile { real_name, display_name, name, .. }: &Profile) -> Option<&str> {
    [real_name, display_name, name]
        .into_iter()
        .flatten()
        .map(|name| name.trim())
        .find(|name| !name.is_empty())
}

/// Gives the user a profile, unless they have one. Slack allows names that a profile does not.
pub fn describe(collector: &mut Collector, place: Place, user: &UserId, name: Option<&str>) {
    let Some(name) = name.filter(|_| !collector.history.users.contains_key(user)) else { return };
    let name = name.replace(|letter: char| letter.is_control() || letter.is_whitespace(), " ");
    let name = Some(name[..name.floor_char_boundary(PROFILE_NAME_BYTES)].to_owned());
    let user = User { user: user.clone(), name, avatar: None, status: None, data: None };
    if tidings_delivery::features::import::profile(&user).is_ok() {
        collector.user(place, user);
    }
}
