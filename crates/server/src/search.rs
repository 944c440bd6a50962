//! The settings of search.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use clap::{ArgAction, builder::BoolishValueParser};
use tidings_search::{FieldPath, Fields};

#[derive(clap::Args)]
pub struct SearchArgs {
    /// With `off`, messages cannot be searched, and the index is removed
    #[arg(long, env = "TIDINGS_SEARCH", default_value = "on", value_name = "on|off", action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Search")]
    search: bool,
    /// The fields of a body that are searched, such as title,blocks.caption. A body that is a string always is
    #[arg(
        long,
        env = "TIDINGS_SEARCH_FIELDS",
        default_value = "text",
        value_name = "FIELDS",
        value_delimiter = ',',
        help_heading = "Search"
    )]
    search_fields: Vec<FieldPath>,
    /// The folder of the index, which is built again if it is lost [default: search, in the data folder]
    #[arg(long, env = "TIDINGS_SEARCH_CACHE", value_name = "DIR", help_heading = "Search")]
    search_cache: Option<PathBuf>,
}

impl SearchArgs {
    /// With search off it removes the index, since nothing would erase words from it any more.
    pub fn open(
        &self,
        data: &Path,
        erasure_deadline: Duration,
    ) -> anyhow::Result<Option<tidings_search::Settings>> {
        let folder = self.search_cache.clone().unwrap_or_else(|| in_data_folder(data));

        if !self.search {
            return remove_index(&folder).map(|()| None);
        }
        let fields = Fields::new(self.search_fields.clone());
        Ok(Some(tidings_search::Settings { fields, folder, erasure_deadline }))
    }
}

pub fn in_data_folder(data: &Path) -> PathBuf {
    data.join("search")
}

pub fn remove_index(folder: &Path) -> anyhow::Result<()> {
    tidings_search::remove_index(folder)
        .with_context(|| format!("cannot remove the search index in {}", folder.display()))
}
