use tidings_bus::JournalError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "a newer Tidings migrated this data: it needs a release that knows data migration \
         {needed}, and this one knows only {known}. Upgrade it"
    )]
    Newer { needed: u16, known: u16 },
    #[error(
        "the disk is too full to migrate the data. Free some space and try again: the migration \
         continues where it stopped"
    )]
    DiskFull,
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Store(#[from] tidings_store::Error),
}
