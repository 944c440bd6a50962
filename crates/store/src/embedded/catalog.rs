//! Finds out which files make up each table, without changing anything.
//!
//! This runs before fjall opens the folder, because fjall does not verify its manifests, and
//! deletes any file that a damaged manifest fails to list.

use std::{
    collections::BTreeMap,
    fs,
    io::Cursor,
    path::{Path, PathBuf},
};

use bytes::Buf;
use tidings_schema::tables::Table;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    damage::Damage,
    generations,
    table_file::{BlockRead, TableFile},
};

const VERSION: &[u8] = b"FJL\x03";
/// The keyspace in which fjall lists the others.
const META_KEYSPACE: u64 = 0;

pub struct Keyspace {
    pub table: Table,
    pub generation: usize,
    pub folder: PathBuf,
    pub files: Vec<TableFile>,
}

#[derive(Default)]
pub struct Catalog {
    pub keyspaces: Vec<Keyspace>,
    /// With any of this damage, fjall cannot open the folder safely.
    pub damage: Vec<Damage>,
    /// Tables that only a newer Tidings knows.
    pub unknown: Vec<String>,
}

pub fn read(tables: &Path) -> Catalog {
    let mut catalog = Catalog::default();
    if let Err(cause) = fs::read_dir(tables) {
        catalog.damage.push(Damage::unreadable(tables, &cause));
        return catalog;
    }
    let version = tables.join("version");
    match fs::read(&version) {
        Ok(found) if found == VERSION => {}
        Ok(_) => catalog.damage.push(Damage::new(&version, "is damaged")),
        Err(cause) => catalog.damage.push(Damage::unreadable(&version, &cause)),
    }
    let root = tables.join("keyspaces");
    let mut names = catalog.names(&root.join(META_KEYSPACE.to_string()));
    for (id, folder) in numbered(&root).into_iter().filter(|(id, _)| *id != META_KEYSPACE) {
        // A keyspace without files was being created when the process ended.
        if names.contains_key(&id) || numbered(&folder.join("tables")).is_empty() {
            continue;
        }
        // The first start creates the tables in their order.
        let name = Table::ALL.get(id as usize - 1).map(|table| table.shape().name.to_owned());
        let name = name.filter(|name| !names.values().any(|known| known == name));
        if catalog.damage.is_empty() || name.is_none() {
            catalog.damage.push(Damage::new(&folder, "holds rows of no known table"));
        }
        names.extend(name.map(|name| (id, name)));
    }
    for (id, name) in names {
        let folder = root.join(id.to_string());
        let files = catalog.files(&folder);
        match generations::parse_name(&name) {
            Some((table, generation)) => {
                catalog.keyspaces.push(Keyspace { table, generation, folder, files })
            }
            None => catalog.unknown.push(name),
        }
    }
    catalog
}

/// Whether any table has rows in files.
pub fn has_rows(tables: &Path) -> bool {
    let keyspaces = numbered(&tables.join("keyspaces"));
    keyspaces
        .iter()
        .any(|(id, folder)| *id != META_KEYSPACE && !numbered(&folder.join("tables")).is_empty())
}

impl Catalog {
    fn names(&mut self, meta_keyspace: &Path) -> BTreeMap<u64, String> {
        let files = self.files(meta_keyspace);
        for file in &files {
            let is_reported = self.damage.iter().any(|damage| damage.file == file.path);
            if !is_reported && !file.matches_checksum(|| Ok(())).unwrap_or(false) {
                self.damage.push(Damage::new(&file.path, "is damaged"));
            }
        }
        let rows = files.iter().flat_map(TableFile::blocks).flat_map(|block| match block {
            BlockRead::Rows(rows) => rows,
            BlockRead::Gap { .. } => Vec::new(),
        });
        rows.filter_map(|row| {
            let id = row.key.user_key.strip_prefix(b"n")?.try_into().ok()?;
            Some((u64::from_be_bytes(id), String::from_utf8(row.value.to_vec()).ok()?))
        })
        .collect()
    }

    /// Returns the files in the keyspace's manifest or, if that is damaged, all files in its
    /// folder.
    fn files(&mut self, keyspace: &Path) -> Vec<TableFile> {
        let files = manifest(keyspace).unwrap_or_else(|damage| {
            self.damage.push(damage);
            let all = numbered(&keyspace.join("tables")).into_values();
            all.map(|path| TableFile { path, checksum: None }).collect()
        });
        self.damage.extend(files.iter().filter_map(|file| file.check_end().err()));
        files
    }
}

/// `current` has the number and the checksum of the manifest.
fn manifest(keyspace: &Path) -> Result<Vec<TableFile>, Damage> {
    let read = |path: &Path| fs::read(path).map_err(|cause| Damage::unreadable(path, &cause));
    let current = keyspace.join("current");
    let pointer = read(&current)?;
    let mut pointer = &pointer[..];
    let (Ok(number), Ok(checksum)) = (pointer.try_get_u64_le(), pointer.try_get_u128_le()) else {
        return Err(Damage::new(&current, "is cut short"));
    };
    let path = keyspace.join(format!("v{number}"));
    let blame = |damage: Damage| {
        Damage::new(
            &damage.file,
            format!("{}, or else {} is damaged", damage.what, current.display()),
        )
    };
    let bytes = read(&path).map_err(blame)?;
    let listed = (xxh3_128(&bytes) == checksum).then(|| listed_files(&bytes, keyspace)).flatten();
    listed.ok_or_else(|| blame(Damage::new(&path, "is damaged")))
}

/// A manifest has levels, which have runs, which have files.
fn listed_files(manifest: &[u8], keyspace: &Path) -> Option<Vec<TableFile>> {
    let archive = sfa::Reader::from_reader(&mut Cursor::new(manifest)).ok()?;
    let mut list = manifest.get(archive.toc().section(b"tables")?.pos() as usize..)?;
    let mut files = Vec::new();
    for _level in 0..list.try_get_u8().ok()? {
        for _run in 0..list.try_get_u8().ok()? {
            for _file in 0..list.try_get_u32_le().ok()? {
                let (id, _kind_of_checksum) =
                    (list.try_get_u64_le().ok()?, list.try_get_u8().ok()?);
                let (checksum, _age) = (list.try_get_u128_le().ok()?, list.try_get_u64_le().ok()?);
                let path = keyspace.join("tables").join(id.to_string());
                files.push(TableFile { path, checksum: Some(checksum) });
            }
        }
    }
    Some(files)
}

fn numbered(folder: &Path) -> BTreeMap<u64, PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|one| Some((one.file_name().to_str()?.parse().ok()?, one.path()))).collect()
}
