//! Whether a user lets the actor start a conversation with them.

use tidings_protocol::{Error, UserId};
use tidings_schema::{permission::check_reachable, record::Settings, tables};

use crate::{draft::Draft, loader::Loader, records::Read};

#[derive(Clone, Copy)]
pub struct Reachability {
    settings: Read<Settings>,
    contact: Read<()>,
}

impl Reachability {
    pub fn read(loader: &mut Loader, actor: &UserId, user: &UserId) -> Self {
        Self {
            settings: loader.read(tables::settings(user)),
            contact: loader.read(tables::contacts(user).at(actor.clone())),
        }
    }

    /// Whether the user has the actor as a contact.
    pub fn is_contact(self, draft: &Draft) -> Result<bool, Error> {
        Ok(draft.get(self.contact)?.is_some())
    }

    pub fn check(self, draft: &Draft, user: &UserId) -> Result<(), Error> {
        check_reachable(
            user,
            draft.get(self.settings)?.unwrap_or_default(),
            self.is_contact(draft)?,
        )
    }
}
