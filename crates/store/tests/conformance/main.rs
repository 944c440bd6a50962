//! One suite for every backend. A backend supplies only a way to open it.

#![allow(clippy::unwrap_used)]

mod cases;
mod database;
mod embedded;
mod postgres;
mod scylla;
mod tombstones;

/// Declares every case as a test. `$open` is an async function that returns a store, and anything
/// that must live as long. Cases use owners of their own, so they can share a store. Cases
/// that only some backends meet may follow.
#[macro_export]
macro_rules! conformance {
    ($(#[$attribute:meta])* $open:path $(; $($extra:ident)*)?) => {
        $crate::conformance!(@each [$(#[$attribute])*] $open;
            every_table_returns_what_was_written
            an_export_has_every_live_row_with_its_expiry
            partitions_with_similar_names_stay_apart
            items_sort_by_number_or_by_bytes
            random_writes_and_scans_match_a_map
            expired_rows_are_absent
            a_table_scan_has_every_live_row_once_whatever_its_page_size
            owners_come_in_full_pages_without_the_deleted_and_expired
            a_large_commit_is_whole_and_replaying_it_changes_nothing
            a_reader_that_follows_the_stages_never_meets_a_hole
            a_record_of_a_newer_version_is_refused
            many_keys_come_back_in_the_order_asked_with_repeats_and_gaps
            open_and_oversized_bounds_reach_the_extreme_items
            $($($extra)*)?
        );
    };
    (@each $attributes:tt $open:path; $($case:ident)*) => {
        $($crate::conformance!(@one $attributes $open; $case);)*
    };
    (@one [$(#[$attribute:meta])*] $open:path; $case:ident) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$attribute])*
        async fn $case() {
            let (store, _guard) = $open().await;
            $crate::cases::$case(store).await;
        }
    };
}
