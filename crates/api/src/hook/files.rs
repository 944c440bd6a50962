//! The hook and files. It is given their URLs, so that it can look at them before anybody else does.

use tidings_delivery::{
    command::{Audience, Command, Target},
    features::attachments::Uploads,
};
use tidings_protocol::{
    Error, UserId,
    webhook::{BEFORE_ATTACH, Envelope, FileProposal},
};

use super::{BeforeSend, Hook, lookup};

impl BeforeSend {
    /// The lane refuses uploads that could not be described, unless the command is a retry.
    pub(super) fn uploads<'a>(&self, command: &'a Command) -> Option<&'a Uploads> {
        command
            .uploads()
            .filter(|uploads| uploads.described.is_ok() && self.types.contains(&BEFORE_ATTACH))
    }
}

impl Hook {
    pub(super) async fn screen_files(
        &self,
        user: &UserId,
        target: Option<&Target>,
        uploads: &Uploads,
    ) -> Result<(), Error> {
        let attachments = self.files.downloadable_all(uploads.ids.clone()).await?;
        let proposal = match target {
            Some(target) => {
                let context =
                    lookup::context(&self.store, &self.deny, user, target, Audience::Posters)
                        .await?;
                FileProposal::Message { context, attachments }
            }
            None => FileProposal::Avatar { from: user.clone(), attachments },
        };
        let call = Envelope::encode(BEFORE_ATTACH, self.clock.now_ms(), proposal);
        self.call(call, uploads.field(), false).await.map(drop)
    }
}
