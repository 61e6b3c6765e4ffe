//! The migration machinery, on two made-up formats that follow format 1.

use std::sync::Arc;

use rouse_core::Rows;
use rouse_core::rows::Changes;

use super::{Contents, Crashed, changes, contents};
use crate::migrate::newest_format;
use crate::testing::{Access, Disk};
use crate::tree::{Tree, builder};
use crate::{Edits, Files, Migration, Store, StoreError, wal};

const STEPS: &[Migration] = &[prefix_keys, append_key_to_values];

/// The rows of [`history`] in formats 1, 2 and 3. A step that ran twice or out of turn would show.
fn expected(format: u32) -> Contents {
    let rows = match format {
        1 => [("x", "new"), ("z", "kept")],
        2 => [("vx", "new"), ("vz", "kept")],
        _ => [("vx", "new vx"), ("vz", "kept vz")],
    };
    rows.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// What is in the tree, and what is only in the write-ahead log.
fn history() -> (Changes, Changes) {
    (changes(&[("x", "old"), ("y", "gone"), ("z", "kept")]), changes(&[("x", "new"), ("y", "")]))
}

fn prefix_keys(old: &dyn Rows, edits: &mut Edits) -> Result<(), StoreError> {
    contents(old).iter().try_for_each(|(key, value)| {
        edits.set(key.as_bytes(), None)?;
        edits.set(format!("v{key}").as_bytes(), Some(value.as_bytes()))
    })
}

fn append_key_to_values(old: &dyn Rows, edits: &mut Edits) -> Result<(), StoreError> {
    contents(old).iter().try_for_each(|(key, value)| {
        edits.set(key.as_bytes(), Some(format!("{value} {key}").as_bytes()))
    })
}

fn format_1() -> Crashed {
    let (flushed, logged) = history();
    Crashed::after(&[], &flushed, &[logged])
}

fn open(files: &Crashed, migrations: &'static [Migration]) -> Contents {
    let store = Store::open_with(&files.tree, migrations).unwrap();
    store.read(|rows| Ok(contents(rows))).unwrap()
}

#[test]
fn an_older_store_is_migrated_once_together_with_its_log() {
    let files = format_1();
    assert_eq!(open(&files, STEPS), expected(3));
    assert_eq!(open(&files, STEPS), expected(3));
    let refusal = Store::open_with(&files.tree, &[]).err().unwrap();
    assert!(matches!(refusal.cause, StoreError::TooNew { found: 3, newest: 1 }), "{refusal}");
}

#[test]
fn a_migration_starts_at_the_format_that_the_store_has() {
    let files = format_1();
    assert_eq!(open(&files, &STEPS[..1]), expected(2));
    assert_eq!(open(&files, STEPS), expected(3));
}

#[test]
fn a_new_store_has_the_newest_format_and_a_migrated_one_takes_commits() {
    let (migrated, folder) = (format_1(), tempfile::tempdir().unwrap());
    for path in [&migrated.tree, &folder.path().join("state.redb")] {
        Store::open_with(path, STEPS).unwrap().commit(&changes(&[("w", "later")])).unwrap();
        let reopened = Store::open_with(path, STEPS).unwrap();
        assert_eq!(contents(&reopened.snapshot().unwrap())["w"], "later");
    }
}

#[test]
fn whichever_step_fails_the_old_rouse_still_opens_the_store() {
    fn poisons(old: &dyn Rows, edits: &mut Edits) -> Result<(), StoreError> {
        old.poison("a bad row".into());
        prefix_keys(old, edits)
    }
    fn panics(old: &dyn Rows, edits: &mut Edits) -> Result<(), StoreError> {
        prefix_keys(old, edits)?;
        panic!("a bug")
    }
    fn writes_nonsense(_: &dyn Rows, edits: &mut Edits) -> Result<(), StoreError> {
        edits.set(b"g", Some(b"not JSON"))
    }
    let cases: [(&[Migration], _); 5] = [
        (&[poisons, append_key_to_values], "a bad row"),
        (&[prefix_keys, poisons], "a bad row"),
        (&[panics, append_key_to_values], "a bug"),
        (&[prefix_keys, panics], "a bug"),
        (&[prefix_keys, writes_nonsense], "the row g is damaged"),
    ];
    for (migrations, cause) in cases {
        let files = format_1();
        let message = Store::open_with(&files.tree, migrations).err().unwrap().to_string();
        for part in ["from format 1 to format 3", cause, "nothing is lost"] {
            assert!(message.contains(part), "{message}");
        }
        assert_eq!(open(&files, &[]), expected(1));
        assert_eq!(open(&files, STEPS), expected(3));
    }
}

/// Opens the store on `disk` without migrating it, and also returns its format.
fn recover(disk: &Disk, migrations: &[Migration]) -> Result<(Files, u32), StoreError> {
    let tree = Tree::open(builder().create_with_backend(disk.clone())?, newest_format(migrations))?;
    let format = tree.format()?;
    Ok((Files::recover(tree, Arc::new(disk.second_file()), wal::CAPACITY)?, format))
}

#[test]
fn a_power_cut_at_any_write_of_a_migration_leaves_the_old_format_or_the_newest() {
    let (old, (flushed, logged)) = (Disk::default(), history());
    let (files, _) = recover(&old, &[]).unwrap();
    files.commit(&flushed).unwrap();
    files.close().unwrap();
    recover(&old, &[]).unwrap().0.commit(&logged).unwrap();

    let (mut rng, mut formats_seen) = (fastrand::Rng::with_seed(1), Vec::new());
    for point in 0.. {
        let disk = old.after_power_cut(|| false);
        disk.fail_after(Access::Write, point);
        let migrated = recover(&disk, STEPS).and_then(|(files, _)| files.migrated(STEPS));
        // Of the writes that were not synced, none, some or all survive.
        for chance in [0.0, 0.5, 1.0] {
            let rebooted = disk.after_power_cut(|| rng.f32() < chance);
            let (files, format) = recover(&rebooted, STEPS).unwrap();
            assert!(format == 3 || (format == 1 && migrated.is_err()), "{format} at {point}");
            assert_eq!(contents(&files.snapshot()), expected(format), "at {point}");
            assert_eq!(contents(&files.migrated(STEPS).unwrap().snapshot()), expected(3));
            formats_seen.push(format);
        }
        if !disk.has_failed() {
            break;
        }
    }
    assert!(formats_seen.len() > 30 && formats_seen.contains(&1) && formats_seen.contains(&3));
}
