//! A store that can't be used is refused with the cure, and left as it is.

use std::fs;

use redb::Database;
use rouse_core::rows::FORMAT;

use super::{Contents, Crashed, changes, contents};
use crate::{OpenError, Repair, Store, tree};

const PAGE: usize = 4096;
const RESTORE: &str = "put a backup in its place";

/// A store whose rows fill several pages.
fn used() -> Crashed {
    let rows = (0..40).map(|n| (format!("x{n}").into(), Some("word ".repeat(100).into())));
    Crashed::with(&rows.collect(), &[changes(&[("y", "first")]), changes(&[("z", "second")])])
}

/// Opens the store, and checks that a refusal has changed neither file.
fn open(files: &Crashed) -> Result<Contents, OpenError> {
    let before = files.bytes();
    let store = Store::open(&files.tree)
        .inspect_err(|error| assert!(files.bytes() == before, "it was changed, after: {error}"))?;
    Ok(store.read(|rows| Ok(contents(rows))).unwrap())
}

#[track_caller]
fn assert_refused(files: &Crashed, cause: &str, cure: &str) {
    let message = open(files).unwrap_err().to_string();
    assert!([cause, cure, "state.redb"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn whichever_page_is_damaged_the_store_is_refused_or_has_lost_nothing() {
    let files = used();
    let [sound, _] = files.bytes();
    let whole = open(&files).unwrap();
    assert_eq!(whole.len(), 42);
    let is_written = |page: &usize| sound[page * PAGE..][..PAGE].iter().any(|&byte| byte != 0);
    let mut refused = 0;
    for page in (0..sound.len() / PAGE).filter(is_written) {
        let mut damaged = sound.clone();
        fastrand::Rng::with_seed(page as u64).fill(&mut damaged[page * PAGE..][..PAGE]);
        fs::write(&files.tree, &damaged).unwrap();
        match open(&files) {
            Ok(rows) => assert!(rows == whole, "damage to page {page} went unseen"),
            Err(error) => {
                assert!(error.hint().contains(RESTORE), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 3, "only {refused} pages mattered");
}

#[test]
fn a_log_that_is_damaged_before_its_end_is_refused() {
    let files = used();
    let [_, mut wal] = files.bytes();
    let at = wal.windows(5).position(|bytes| bytes == b"first").unwrap();
    wal[at] ^= 1;
    fs::write(&files.wal, wal).unwrap();
    assert_refused(&files, "its journal is damaged at byte 0", RESTORE);
}

#[test]
fn a_repair_keeps_the_commits_before_the_damage_and_the_others_never_return() {
    let logged = ["w", "x", "y", "z"].map(|key| changes(&[(key, "logged")]));
    let files = Crashed::with(&changes(&[("u", "flushed")]), &logged);
    assert!(Repair::plan(&files.tree).unwrap().is_none());
    let [_, mut wal] = files.bytes();
    let size = crate::record::encode(&logged[0], 0, 0).unwrap().len();
    wal[size..2 * size].fill(0);
    fs::write(&files.wal, &wal).unwrap();
    assert_refused(&files, "its journal is damaged", "rouse daemon repair");

    let (repair, salvage) =
        (Repair::plan(&files.tree).unwrap().unwrap(), files.tree.with_file_name("lost"));
    assert_eq!((repair.is_tree_lost, repair.readable_commits), (false, 2));
    repair.apply(&salvage).unwrap();
    assert!(fs::read(salvage.join("journal")).unwrap() == wal);
    // This record ends just where the first dropped one began.
    Store::open(&files.tree).unwrap().commit(&logged[1]).unwrap();
    assert_eq!(Vec::from_iter(open(&files).unwrap().into_keys()), ["u", "w", "x"]);
}

#[test]
fn a_store_that_is_empty_or_missing_beside_a_log_is_refused_until_it_is_repaired() {
    let files = used();
    fs::write(&files.tree, "").unwrap();
    assert_refused(&files, "it is empty or missing", "rouse daemon repair");
    fs::remove_file(&files.tree).unwrap();
    assert!(Store::open(&files.tree).is_err() && !files.tree.exists());

    let repair = Repair::plan(&files.tree).unwrap().unwrap();
    assert_eq!((repair.is_tree_lost, repair.readable_commits), (true, 2));
    repair.apply(&files.tree.with_file_name("lost")).unwrap();
    assert!(Store::open(&files.tree).is_ok());
}

#[test]
fn open_work_that_the_core_cannot_parse_is_refused() {
    let files = Crashed::with(&changes(&[]), &[changes(&[("g", "not JSON")])]);
    assert_refused(&files, "the row g is damaged", RESTORE);
}

#[test]
fn a_store_of_an_unknown_format_is_refused_even_if_its_writer_crashed() {
    for (format, cause, cure) in
        [(FORMAT + 1, "a newer Rouse wrote it", "upgrade Rouse"), (0, "no format version", RESTORE)]
    {
        let files = used();
        let other = Database::open(&files.tree).unwrap();
        let transaction = other.begin_write().unwrap();
        tree::set_format(&transaction, format).unwrap();
        transaction.commit().unwrap();
        let [crashed, _] = files.bytes();
        drop(other);
        assert_refused(&files, cause, cure);
        fs::write(&files.tree, crashed).unwrap();
        assert_refused(&files, cause, cure);
    }
}
