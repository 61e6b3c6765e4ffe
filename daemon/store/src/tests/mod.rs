mod damaged;
mod migration;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use rouse_core::Rows;
use rouse_core::rows::{Changes, Direction};

use crate::migrate::MIGRATIONS;
use crate::{Migration, Store};

type Contents = BTreeMap<String, String>;

/// A value of "" removes its row.
fn changes(rows: &[(&str, &str)]) -> Changes {
    let value = |value: &str| (!value.is_empty()).then(|| value.into());
    rows.iter().map(|(key, text)| (key.as_bytes().into(), value(text))).collect()
}

fn contents(rows: &dyn Rows) -> Contents {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let all = rows.scan(vec![0]..vec![u8::MAX], Direction::Forwards);
    all.map(|(key, value)| (text(key), text(value))).collect()
}

/// The files that a killed daemon leaves, in a scratch folder.
struct Crashed {
    tree: PathBuf,
    wal: PathBuf,
    _folder: tempfile::TempDir,
}

impl Crashed {
    /// `flushed` is in the tree, and each of `logged` is a record of the write-ahead log.
    fn with(flushed: &Changes, logged: &[Changes]) -> Self {
        Self::after(&MIGRATIONS, flushed, logged)
    }

    /// The same, in the format that `migrations` lead to.
    fn after(migrations: &'static [Migration], flushed: &Changes, logged: &[Changes]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tree = folder.path().join("state.redb");
        let store = Store::open_with(&tree, migrations).unwrap();
        store.commit(flushed).unwrap();
        store.close();
        let store = Store::open_with(&tree, migrations).unwrap();
        logged.iter().for_each(|changes| store.commit(changes).unwrap());
        // Dropping the store would close redb cleanly.
        let while_open = fs::read(&tree).unwrap();
        drop(store);
        fs::write(&tree, while_open).unwrap();
        Self { wal: tree.with_added_extension("journal"), tree, _folder: folder }
    }

    fn bytes(&self) -> [Vec<u8>; 2] {
        [&self.tree, &self.wal].map(|path| fs::read(path).unwrap())
    }
}
