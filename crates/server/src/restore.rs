//! `tidings restore`: writes a backup into a data folder or a keyspace that no node is using.

mod carry_over;
mod files;

use std::{
    fmt,
    fs::File,
    io::{Read, Seek},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use anyhow::Context;
use serde::Serialize;
use tidings_delivery::erase_offline;
use tidings_files::Storage;
use tidings_idgen::Clock;
use tidings_migrations::Migrator;
use tidings_protocol::EventId;
use tidings_schema::{
    Dataset, Lanes,
    backup::{BackupError, Content, Header, Reader},
    carry_over::ReplacedData,
    format::decode,
    migrations::DataVersion,
    tables,
};
use tidings_store::{
    CarryOver, CarryOverCounts, Embedded, Error, OpenError, Replacement, Restore, Store,
};

use self::files::FileRestore;
use crate::{
    cluster::ClusterArgs,
    config::{ConfigFile, SettingOrigins},
    exit::{self, Exit, database_error, nats_error},
    files::{S3Args, in_data_folder},
    http_client::HttpClientArgs,
    keys::DataFolder,
    logging,
    output::{Format, as_text, size, time},
    terminal::{Force, Progress},
};

const EXAMPLES: &str = "\
The backup is checked whole before anything changes. Clients that have seen more than it holds get `reset`.
Bans, revocations and erasures since the backup are carried over from the data that it replaces.

Examples:
  tidings restore tidings.backup --check
  tidings restore tidings.backup --data /var/lib/tidings
  tidings restore tidings.backup --nats nats://10.0.0.2:4222 --postgres postgres://tidings@db.internal/chat";

/// Put a backup into a data folder or a cluster. Stop all its nodes first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RestoreArgs {
    file: PathBuf,
    /// Only check that the backup is whole
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    folder: DataFolder,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    s3: S3Args,
    #[command(flatten)]
    http_client: HttpClientArgs,
}

#[derive(Serialize)]
pub struct Contents {
    #[serde(flatten)]
    header: Header,
    rows: u64,
    bytes: u64,
    /// The part of `bytes` that is files.
    file_bytes: u64,
    pub files_left_out: u64,
    #[serde(skip)]
    created: EventId,
    #[serde(skip)]
    data_version: DataVersion,
}

impl Contents {
    fn note(&mut self, content: Content) {
        match content {
            Content::Piece(_, piece, _) => self.file_bytes += u64::from(piece.bytes),
            Content::FilesLeftOut(count) => self.files_left_out = count,
            Content::Rows(rows) => {
                let value = |key| {
                    rows.iter()
                        .rfind(|row| row.key == key)
                        .map(|row| row.value.as_deref().unwrap_or_default())
                };
                if let Some(version) = value(tables::data_version().key) {
                    self.data_version = decode(version).unwrap_or_default();
                }
                if let Some(Ok(dataset)) = value(tables::dataset().key).map(decode::<Dataset>) {
                    self.created = dataset.created;
                }
                self.rows += rows.len() as u64;
            }
        }
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { header: Header { release, began_at, .. }, rows, bytes, file_bytes, .. } = self;
        let files = if *file_bytes > 0 {
            format!(" with {} of files", size(*file_bytes))
        } else {
            String::new()
        };
        write!(
            f,
            "{rows} rows, {}{files}, from Tidings {} at {}",
            size(*bytes),
            as_text(release),
            time(*began_at)
        )
    }
}

#[derive(Serialize)]
struct Restored<'a> {
    #[serde(flatten)]
    contents: &'a Contents,
    carried_over: CarryOverCounts,
    /// Set if bans, revocations and erasures must be repeated by hand. It gives the reason.
    must_repeat: Option<String>,
}

/// Reads and verifies a whole backup. `bytes` is its size, if known, for the progress report.
pub fn check(source: impl Read, bytes: Option<u64>) -> Result<Contents, BackupError> {
    let ((mut reader, header), mut progress) = (Reader::open(source)?, Progress::start());
    let (rows, file_bytes, files_left_out, created, data_version) = Default::default();
    let mut contents =
        Contents { header, rows, bytes: 0, file_bytes, files_left_out, created, data_version };
    while let Some(content) = reader.content()? {
        contents.note(content);
        let total = bytes.map(|bytes| format!(" of {}", size(bytes))).unwrap_or_default();
        progress.show(|| format!("Read {}{total}", size(reader.bytes())));
    }
    Ok(Contents { bytes: reader.bytes(), ..contents })
}

pub async fn run(args: RestoreArgs, origins: SettingOrigins) -> anyhow::Result<()> {
    logging::start_for_command();
    let (name, is_cluster) = (args.file.display(), args.cluster.is_cluster()?);
    if is_cluster && origins.is_flag("data") && !args.check {
        return Err(Exit::Usage.because("--data names a folder, but the settings name a cluster; leave out one of them, for instance with --config /dev/null"));
    }
    let mut file = File::open(&args.file)
        .map_err(|cause| Exit::Usage.because(format!("cannot read {name}: {cause}")))?;
    let refused = || format!("{name} is refused, and nothing was changed");
    let contents = check(&file, Some(file.metadata()?.len())).with_context(refused)?;
    tidings_migrations::check_compatible(&contents.data_version).with_context(refused)?;
    if args.check {
        return args.format.print(&contents, |contents| format!("{name} is whole: {contents}."));
    }
    file.rewind().with_context(|| format!("{name} is read twice, so it must be a file"))?;
    let bucket = args.s3.open(&args.http_client)?;
    let restoring = Restoring {
        args: &args,
        file,
        bucket: bucket.as_ref(),
        contents: &contents,
        clock: Clock::default(),
    };
    let (target, restored) =
        if is_cluster { restoring.into_cluster().await? } else { restoring.into_folder().await? };
    logging::audit("restore", &target, Some(format!("{name}: {contents}")));
    args.format.print(&restored, |Restored { carried_over, .. }| {
        let CarryOverCounts { bans, revocations, erasures } = carried_over;
        format!(
            "Restored {target}: {contents}.\n\
             Carried over: bans {bans}, revocations {revocations}, erasures {erasures}."
        )
    })
}

fn suggest_new_folder(error: OpenError) -> anyhow::Error {
    match error {
        OpenError::Unusable { .. } => anyhow::anyhow!(
            "{error}. Restore into a new folder, and copy `jwt-secret` and `api-key` over"
        ),
        error => error.into(),
    }
}

struct Restoring<'a> {
    args: &'a RestoreArgs,
    file: File,
    bucket: Option<&'a Storage>,
    contents: &'a Contents,
    clock: Clock,
}

impl<'a> Restoring<'a> {
    fn confirm(&self, target: &str) -> anyhow::Result<()> {
        let made = time(self.contents.header.began_at);
        self.args.force.confirm(&format!("replace all data in {target} with the backup of {made}"))
    }

    async fn into_folder(self) -> anyhow::Result<(String, Restored<'a>)> {
        let path = &self.args.folder.data;
        let this_user = || tempfile::tempfile()?.metadata().map(|new| new.uid());
        if let (Ok(owner), Ok(this_user)) =
            (path.metadata().map(|folder| folder.uid()), this_user())
            && owner != this_user
        {
            return Err(Exit::Usage.because(format!(
                "{} belongs to another user, whose server could not open what this one writes; use `sudo -u '#{owner}'`",
                path.display()
            )));
        }
        let (replacement, target) = (
            Replacement::begin(path).map_err(suggest_new_folder)?,
            format!("the data folder {}", path.display()),
        );
        if replacement.has_old_data() {
            self.confirm(&target)?;
        }
        let mut old = ReplacedData::default();
        let unread =
            replacement.read_old(ReplacedData::TABLES, self.clock.now_ms(), |row| old.note(&row));
        old.unread.extend(unread);
        let folder = self.bucket.is_none().then(|| in_data_folder(path)).transpose()?;
        let files =
            FileRestore::check(self.bucket.or(folder.as_ref()), self.contents, old.id()).await?;
        let store = Store::new(Embedded::open(&replacement.path(), self.clock)?);
        let restored = self
            .load(&store, self.contents.header.lanes, old, &files)
            .await
            .with_context(|| format!("{target} is as it was"))?;
        drop(store);
        replacement.finish().with_context(|| format!("cannot replace the data in {target}"))?;
        let reopened = Embedded::open(path, self.clock).context(files::UNFINISHED)?;
        files.finish(&Store::new(reopened), self.contents).await?;
        // It has the words of the messages that were replaced.
        crate::search::remove_index(&crate::search::in_data_folder(path))?;
        Ok((target, restored))
    }

    async fn into_cluster(self) -> anyhow::Result<(String, Restored<'a>)> {
        let cluster = &self.args.cluster;
        let (lanes, target) = (
            cluster.lanes_for(self.contents.header.lanes)?,
            format!("the keyspace {}", cluster.keyspace),
        );
        let (nats, database) = cluster.reach().await?;
        nats.check_that_no_node_runs().await.map_err(nats_error)?;
        database.check_not_newer().await.map_err(database_error)?;
        // A migration can lock out the earlier release, so it must not precede the prompt.
        let pending = database.pending().await.map_err(database_error)?;
        let is_older = pending.first().is_some_and(|next| next.version > 1);
        if is_older {
            self.confirm(&target)?;
        }
        nats.exclusively(database.migrate()).await.map_err(nats_error)?.map_err(database_error)?;
        let open = async || database.open(self.clock).await.map_err(database_error);
        let (old_data, store) = (open().await?, open().await?);
        let has_data = async || match store.get(tables::dataset()).await {
            Err(Error::Unreadable(_)) => Ok(true),
            dataset => dataset.map(|dataset| dataset.is_some()),
        };
        // The prompt comes before the lock is taken, since waiting for the answer would block its renewal.
        if !is_older && has_data().await? {
            self.confirm(&target)?;
        }
        let replace = async {
            nats.check_that_no_node_runs().await.map_err(nats_error)?;
            let replaced = carry_over::replaced(&old_data, &store).await?;
            let files = FileRestore::check(self.bucket, self.contents, replaced).await?;
            let (has_data, interrupted) =
                tokio::try_join!(has_data(), store.get(tables::restoring()))?;
            store.write(&[tables::restoring().put(&())], self.clock.now_ms()).await?;
            let fill = async {
                let old = carry_over::save(&old_data, &store, self.clock).await?;
                crate::fence::before_restore(&nats, &store, self.clock).await?;
                if has_data || interrupted.is_some() {
                    database.truncate().await.map_err(database_error)?;
                }
                // Truncation spares this row's table, and an old backup has no row to replace it.
                store.write(&[tables::data_version().delete()], self.clock.now_ms()).await?;
                let restored = self.load(&store, lanes, old, &files).await?;
                carry_over::discard(&old_data, &store, self.clock).await?;
                store.write(&[tables::restoring().delete()], self.clock.now_ms()).await?;
                anyhow::Ok(restored)
            };
            let restored = fill.await.context(
                "the restore is not finished, and no node starts until it is; run it again",
            )?;
            files.finish(&store, self.contents).await.map(|()| restored)
        };
        let restored = nats.exclusively(replace).await.map_err(nats_error)??;
        Ok((target, restored))
    }

    async fn load(
        &self,
        store: &Store,
        lanes: Lanes,
        old: ReplacedData,
        files: &FileRestore<'_>,
    ) -> anyhow::Result<Restored<'a>> {
        let ((mut reader, _), mut progress) = (Reader::open(&self.file)?, Progress::start());
        let (mut restore, mut carry) =
            (Restore::new(store, lanes, self.clock), CarryOver::new(old));
        let mut pieces = files.begin().await?;
        while let Some(content) = reader.content()? {
            match content {
                Content::Rows(rows) => {
                    carry.note(&rows)?;
                    restore.add(rows).await?;
                }
                Content::Piece(file, piece, bytes) => pieces.add(file, piece, bytes).await?,
                Content::FilesLeftOut(_) => {}
            }
            progress.show(|| {
                format!("Restored {} of {}", size(reader.bytes()), size(self.contents.bytes))
            });
        }
        drop(progress);
        pieces.finish().await?;
        restore.finish(files.copy()).await?;
        // This precedes the erasures, which read what the migrations write.
        self.migrate(store).await.context("cannot migrate the restored data")?;
        let carried_over = carry.write(store, self.clock.now_ms()).await?;
        self.erase_again(store, &carry).await.context("cannot repeat the erasures")?;
        // The warning is printed now, since a later restore cannot tell what this one failed to carry over.
        let must_repeat = carry.gap().map(|gap| gap.to_string());
        if let Some(why) = &must_repeat {
            exit::print_note(format!(
                "warning: before you let clients in, repeat any bans, revocations and erasures since {}, because {}",
                time(self.contents.header.began_at),
                as_text(why)
            ));
        }
        Ok(Restored { contents: self.contents, carried_over, must_repeat })
    }

    async fn migrate(&self, store: &Store) -> anyhow::Result<()> {
        let dataset = store.get(tables::dataset()).await?.context("the data set is missing")?;
        tidings_migrations::rewind_after_restore(store, self.clock.now_ms()).await?;
        Ok(Migrator::new(store, &dataset, self.clock, |line| exit::print_note(line)).run().await?)
    }

    /// Repeats the erasures made since the backup. No node can start yet, so no client reads the
    /// erased data in between.
    async fn erase_again(&self, store: &Store, carry: &CarryOver) -> anyhow::Result<()> {
        let users = carry.users_to_erase();
        if users.is_empty() {
            return Ok(());
        }
        exit::print_note("Repeating the erasures since the backup. This takes at least 10 s.");
        let dataset = store.get(tables::dataset()).await?.context("the data set is missing")?;
        erase_offline(store, dataset.clone(), self.clock, &users).await?;
        carry.backdate_erasures(store, self.clock.now_ms()).await?;
        Ok(store.restart_journals(&dataset, self.clock.now_ms()).await?)
    }
}
