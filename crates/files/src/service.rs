//! What uploads, downloads and the janitor share.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use prometheus_client::registry::Registry;
use tidings_bus::messages::limiter::{Limiter, Reserve};
use tidings_delivery::{
    command::{Actor, LaneClient},
    features::attachments::DropAttachment,
};
use tidings_idgen::Clock;
use tidings_media::Inspector;
use tidings_protocol::{
    AttachmentId, Download, DownloadableFile, Error, ErrorCode, UserId, admin::Problem,
};
use tidings_queries::{people::user_access, unavailable};
use tidings_schema::{
    Dataset,
    attachment::{Attachment, Destination, State},
    file::File,
    tables,
};
use tidings_store::Store;

use crate::{
    budget::Budget,
    checked::{CheckedStorage, StorageSettings},
    fairness::Turns,
    metrics::Metrics,
    upload::Intake,
    urls::{UrlKind, download_expiry, no_such_file},
};

/// What a file takes besides its bytes: its rows, its folder, and the rest of its last blocks.
const OVERHEAD_BYTES: u64 = 16 << 10;

const LOOKUPS_AT_ONCE: usize = 16;

pub struct Settings {
    pub inspector: Inspector,
    pub max_file_bytes: u64,
    pub upload_retention: Duration,
    pub url_lifetime: Duration,
    pub keeps_location: bool,
}

pub struct Parts {
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub lanes: LaneClient,
    pub limiter: Arc<dyn Limiter>,
}

pub struct Files {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) dataset: Arc<Dataset>,
    pub(crate) clock: Clock,
    pub(crate) lanes: LaneClient,
    pub(crate) limiter: Arc<dyn Limiter>,
    pub(crate) budget: Budget,
    pub(crate) turns: Turns,
    pub(crate) intake: Intake,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) storage: Arc<CheckedStorage>,
}

/// An attachment that may be served, and its file.
pub struct StoredFile {
    pub id: AttachmentId,
    pub attachment: Attachment,
    pub file: File,
}

/// What a file of this size costs of the `storage` quota.
pub fn charge_for(size: u64) -> u64 {
    size.saturating_add(OVERHEAD_BYTES)
}

impl Files {
    pub fn start(
        parts: Parts,
        storage: StorageSettings,
        settings: Settings,
        registry: &mut Registry,
    ) -> Arc<Self> {
        let Parts { store, dataset, clock, lanes, limiter } = parts;
        let (metrics, budget) = (Arc::new(Metrics::register(registry)), Budget::default());
        let storage = CheckedStorage::start(storage, store.clone(), dataset.id(), metrics.clone());
        Arc::new(Self {
            settings,
            store,
            dataset,
            clock,
            lanes,
            limiter,
            budget,
            turns: Turns::default(),
            intake: Intake::default(),
            metrics,
            storage,
        })
    }

    /// Zero if this node stores no files.
    pub fn max_file_bytes(&self) -> u64 {
        if self.storage.is_configured() { self.settings.max_file_bytes } else { 0 }
    }

    /// When an attachment that is created now is removed, unless it is sent.
    pub fn upload_expiry(&self) -> u64 {
        self.clock.now_ms() + self.settings.upload_retention.as_millis() as u64
    }

    /// Refuses unless a file of this size can be stored now.
    pub async fn check_room(&self, size: u64) -> Result<(), Error> {
        self.storage.with_room_for(size).await.map(drop)
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.storage.problems()
    }

    /// Gives back what was charged for bytes that are not kept.
    pub async fn refund(&self, user: &UserId, bytes: u64) {
        let bytes = -i64::try_from(bytes).unwrap_or(i64::MAX);
        self.limiter.reserve(Reserve { user: user.clone(), bytes, spare: 0 }).await;
    }

    /// Removes an attachment that is not sent.
    pub(crate) async fn discard(
        &self,
        StoredFile { id, attachment, .. }: &StoredFile,
    ) -> Result<(), Error> {
        let drop_it = DropAttachment {
            id: *id,
            destination: attachment.destination.clone(),
            even_if_avatar: false,
        };
        self.lanes.commit_one(&Actor::backend(attachment.owner.clone()), drop_it).await.map(drop)
    }

    /// Finds an attachment, unless it is gone. Retention, a conversation's deletion and an erasure
    /// delete its row only some time later, so this looks for those too.
    pub(crate) async fn find(&self, id: AttachmentId) -> Result<StoredFile, Error> {
        let attachment = self.attachment(id).await?;
        self.with_file(id, attachment).await
    }

    pub async fn find_if_there(&self, id: AttachmentId) -> Result<Option<StoredFile>, Error> {
        match self.find(id).await {
            Err(absent) if absent.code == ErrorCode::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Those of these attachments that are there, for the app's backend.
    pub async fn downloadable_all(
        &self,
        ids: Vec<AttachmentId>,
    ) -> Result<Vec<DownloadableFile>, Error> {
        let found = stream::iter(ids).map(|id| self.find_if_there(id)).buffered(LOOKUPS_AT_ONCE);
        let found: Vec<_> = found.try_collect().await?;
        Ok(found.iter().flatten().map(|stored| self.downloadable(stored)).collect())
    }

    /// Like [`Self::find`], for a signed URL. It also returns when that expires.
    pub(crate) async fn find_by_url(
        &self,
        kind: UrlKind,
        id: &str,
        token: &str,
    ) -> Result<(StoredFile, u64), Error> {
        let id = id.parse().map_err(|_| no_such_file())?;
        let attachment = self.attachment(id).await?;
        let expires_at = kind.check(token, &attachment, self.clock.now_ms())?;
        Ok((self.with_file(id, attachment).await?, expires_at))
    }

    async fn attachment(&self, id: AttachmentId) -> Result<Attachment, Error> {
        self.store.get(tables::attachment(id)).await.map_err(unavailable)?.ok_or_else(no_such_file)
    }

    async fn with_file(
        &self,
        id: AttachmentId,
        attachment: Attachment,
    ) -> Result<StoredFile, Error> {
        let Self { store, dataset, .. } = self;
        let is_hidden = async {
            let (Destination::Conversation(conversation), State::Sent(seq)) =
                (&attachment.destination, attachment.state)
            else {
                return Ok(false);
            };
            Ok(seq <= store.state(*conversation).await.map_err(unavailable)?.head.floor)
        };
        let is_erased = async {
            match &attachment.owner {
                Some(owner) => Ok(user_access(store, dataset, owner).await?.erasing),
                None => Ok(false),
            }
        };
        let file = async { store.get(tables::file(attachment.file)).await.map_err(unavailable) };
        let (is_hidden, is_erased, file) = tokio::try_join!(is_hidden, is_erased, file)?;
        let file = file.filter(|_| !is_hidden && !is_erased).ok_or_else(no_such_file)?;
        Ok(StoredFile { id, attachment, file })
    }

    pub fn upload_url(&self, id: AttachmentId, attachment: &Attachment, expires_at: u64) -> String {
        UrlKind::Upload.url(id, attachment, expires_at)
    }

    /// The caller has checked that its user may have the file.
    pub fn downloadable(
        &self,
        StoredFile { id, attachment, file }: &StoredFile,
    ) -> DownloadableFile {
        let now_ms = self.clock.now_ms();
        let expires_at = download_expiry(now_ms, self.settings.url_lifetime.as_millis() as u64);
        let url = |kind: UrlKind| kind.url(*id, attachment, expires_at);
        let download = Download {
            url: url(UrlKind::File),
            thumbnail_url: file.contents.thumbnail.as_ref().map(|_| url(UrlKind::Thumbnail)),
            expires_at,
            expires_in_ms: expires_at - now_ms,
        };
        DownloadableFile { attachment: attachment.describe(*id, file).to_wire(), download }
    }
}
