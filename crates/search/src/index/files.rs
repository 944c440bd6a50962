//! Opening, writing and merging a shard's files.

use std::{
    cmp::Reverse,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
pub use tantivy::index::SegmentId;
use tantivy::{
    IndexReader, IndexWriter, ReloadPolicy, Result,
    indexer::{IndexWriterOptions, LogMergePolicy, MergePolicy, NoMergePolicy},
};

use super::{
    integrity::{Stamps, verify},
    layout,
    open_ends::MOST_WORDS,
    removals::Removals,
    scan::Segment,
    yielding::YieldingDirectory,
};
use crate::{
    background,
    cache::QueryCache,
    document::Document,
    folder::remove_shard,
    lookup::{Best, Candidates, Lookup, ScopeMap},
};

/// Larger segments are not merged with others, which bounds the rewrite that one erasure needs.
const MOST_MERGED_MESSAGES: usize = 1_000_000;
/// Segments are merged if their sizes differ by at most two to this power.
const TIER_WIDTH: f64 = 2.0;
/// A segment is rewritten once this share of it is deleted.
const MOST_DELETED: f32 = 0.25;
/// The index leaves this much of the disk to the messages themselves.
const SPARE_DISK_BYTES: u64 = 64 << 20;

const WRITER_BYTES: usize = 32 << 20;

pub struct Index {
    path: PathBuf,
    index: tantivy::Index,
    /// It has threads of its own, so it is made only when there is something to write.
    writer: Mutex<Option<IndexWriter>>,
    reader: IndexReader,
    snapshot: Mutex<Arc<Snapshot>>,
    cache_bytes: usize,
}

/// One version of the files. Its cache ends with it.
pub struct Snapshot {
    /// Newest first.
    segments: Vec<Segment>,
    stamps: Stamps,
    pub cache: QueryCache,
    pub messages: u64,
    pub bytes: u64,
}

impl Index {
    /// Returns the index and the state that was written with it, or `None` if there is no index.
    /// It checks every byte.
    pub fn open(path: &Path, cache_bytes: usize) -> Result<Option<(Self, String)>> {
        if !path.exists() {
            return Ok(None);
        }
        let mut index = tantivy::Index::open(YieldingDirectory::open(path)?)?;
        index.set_tokenizers(layout::tokenizers());
        let Some(state) = index.load_metas()?.payload else { return Ok(None) };
        if index.schema() != layout::schema() || *index.settings() != layout::settings() {
            return Ok(None);
        }
        verify(&index, path, &index.searchable_segment_ids()?)?;
        Ok(Some((Self::new(path, index, cache_bytes)?, state)))
    }

    /// Replaces whatever is at `path`.
    pub fn create(path: &Path, cache_bytes: usize) -> Result<Self> {
        remove_shard(path)?;
        fs::create_dir(path)?;
        let builder = tantivy::Index::builder().schema(layout::schema());
        let builder = builder.settings(layout::settings()).tokenizers(layout::tokenizers());
        Self::new(path, builder.open_or_create(YieldingDirectory::open(path)?)?, cache_bytes)
    }

    fn new(path: &Path, index: tantivy::Index, cache_bytes: usize) -> Result<Self> {
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let snapshot = Mutex::new(Snapshot::take(&reader, path, cache_bytes)?);
        Ok(Self {
            path: path.into(),
            index,
            writer: Mutex::new(None),
            reader,
            snapshot,
            cache_bytes,
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.lock().clone()
    }

    /// Fails if the folder has been deleted or emptied, or something else has written to a file.
    pub fn check_untouched(&self) -> Result<()> {
        self.snapshot().stamps.check()?;
        self.index.load_metas().map(drop)
    }

    /// Removes and then adds, and stores `state` in the same atomic step.
    pub fn write(&self, removals: Removals, documents: &[&Document], state: &str) -> Result<()> {
        self.check_room(documents.iter().map(|one| one.words.len() as u64).sum())?;
        self.with_writer(|writer| {
            if !removals.is_empty() {
                writer.delete_query(removals.into_query())?;
            }
            for document in documents {
                background::give_way();
                writer.add_document(layout::to_tantivy(document))?;
            }
            let mut commit = writer.prepare_commit()?;
            commit.set_payload(state);
            commit.commit()?;
            self.publish()
        })
    }

    /// Merges the smallest group of segments that needs it. Returns whether there was one.
    pub fn merge_some(&self) -> Result<bool> {
        let mut policy = LogMergePolicy::default();
        policy.set_max_docs_before_merge(MOST_MERGED_MESSAGES);
        policy.set_level_log_size(TIER_WIDTH);
        policy.set_del_docs_ratio_before_merge(MOST_DELETED);
        let group = policy.compute_merge_candidates(&self.index.searchable_segment_metas()?).pop();
        group.map_or(Ok(false), |group| self.merge(&group.0).map(|()| true))
    }

    /// Checks all files, and lists the segments that still hold removed messages.
    pub fn segments_to_scrub(&self) -> Result<Vec<SegmentId>> {
        self.with_writer(|writer| {
            // A crash in the middle of a write leaves files behind.
            writer.garbage_collect_files().wait()?;
            verify(&self.index, &self.path, &self.index.searchable_segment_ids()?)?;
            let segments = self.index.searchable_segment_metas()?.into_iter();
            Ok(segments.filter(|one| one.has_deletes()).map(|one| one.id()).collect())
        })
    }

    /// Rewrites the segments as one, without their removed messages. Writes go on meanwhile.
    pub fn merge(&self, segments: &[SegmentId]) -> Result<()> {
        let are_live = || {
            let live = self.index.searchable_segment_ids()?;
            Result::Ok(segments.iter().all(|id| live.contains(id)))
        };
        let merging = self.with_writer(|writer| {
            if !are_live()? {
                return Ok(None);
            }
            // A merge would give damaged data a good checksum.
            self.check_room(verify(&self.index, &self.path, segments)?)?;
            Ok(Some(writer.merge(segments)))
        })?;
        // A write drops a segment whose messages are all removed, which fails its merge.
        if let Some(Err(cause)) = merging.map(|merging| merging.wait())
            && are_live()?
        {
            return Err(cause);
        }
        self.with_writer(|writer| {
            writer.garbage_collect_files().wait()?;
            self.publish()
        })
    }

    /// Ends the writer's threads, and frees its lock on the folder.
    pub fn close(&self) {
        self.writer.lock().take();
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut IndexWriter) -> Result<T>) -> Result<T> {
        let mut held = self.writer.lock();
        self.snapshot().stamps.check()?;
        let writer = match &mut *held {
            Some(writer) => writer,
            none => {
                let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_BYTES);
                let writer =
                    self.index.writer_with_options(options.num_merge_threads(1).build())?;
                writer.set_merge_policy(Box::new(NoMergePolicy));
                none.insert(writer)
            }
        };
        work(writer)
    }

    /// The caller holds the writer, so that an older snapshot never replaces a newer one.
    fn publish(&self) -> Result<()> {
        self.reader.reload()?;
        let snapshot = Snapshot::take(&self.reader, &self.path, self.cache_bytes)?;
        // The old one is dropped after the lock is released.
        let _old = std::mem::replace(&mut *self.snapshot.lock(), snapshot);
        Ok(())
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        let disk = rustix::fs::statvfs(&self.path).map_err(io::Error::from)?;
        if disk.f_bavail * disk.f_frsize < bytes + SPARE_DISK_BYTES {
            return Err(
                io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full").into()
            );
        }
        Ok(())
    }
}

impl Snapshot {
    fn take(reader: &IndexReader, path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        let searcher = reader.searcher();
        let stamps = Stamps::take(path, searcher.segment_readers());
        let mut segments =
            searcher.segment_readers().iter().map(Segment::open).collect::<Result<Vec<_>>>()?;
        segments.sort_by_key(|segment| Reverse(segment.newest_time()));
        let bytes = fs::read_dir(path)?.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
        let (cache, messages) = (QueryCache::new(cache_bytes), searcher.num_docs());
        Ok(Arc::new(Self { segments, stamps, cache, messages, bytes: bytes.sum() }))
    }

    pub fn search(&self, lookup: &Lookup, scope: &ScopeMap) -> Result<Candidates> {
        self.stamps.check()?;
        let (mut best, mut words_left) = (Best::new(lookup), MOST_WORDS);
        for segment in &self.segments {
            segment.search(lookup, scope, &mut best, &mut words_left)?;
        }
        Ok(best.finish())
    }
}
