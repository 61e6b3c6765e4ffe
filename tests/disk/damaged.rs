//! A store that can't be used is refused with the cure, and left as it is.

use std::fs;

use redb::{Database, TableDefinition};
use rouse_core::rows::FORMAT;
use rouse_store::Store;

use crate::harness::{Rouse, Signal};

const PAGE: usize = 4096;
const RESTORE: &str = "put a backup in its place";

/// A home whose daemon has had some turns, and was ended in that way. Returns its store too.
fn used(how: Signal) -> (Rouse, Vec<u8>) {
    let rouse = Rouse::start();
    for text in ["an old turn", "a later turn"] {
        rouse.replay("echo").send(text).await_answer();
    }
    let held = rouse.thread();
    held.hold();
    // So that these are in the tree, and what follows is in the journal.
    rouse.restart(Signal::TERM);
    held.send("open work");
    held.send("more of it");
    rouse.shut_down(how);
    let store = fs::read(rouse.files().store()).unwrap();
    (rouse, store)
}

#[track_caller]
fn assert_refused(rouse: &Rouse, store: &[u8], cure: &str) {
    let path = rouse.files().store();
    fs::write(&path, store).unwrap();
    let said = rouse.cli(&["serve"]).fails(1);
    assert!(said.contains(cure) && said.contains("state.redb"), "{said}");
    assert!(!said.contains("panicked"), "{said}");
    assert!(fs::read(&path).unwrap() == store, "it was changed, after: {said}");
}

fn replaced(store: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut changed = store.to_vec();
    for (at, _) in store.windows(old.len()).enumerate().filter(|(_, bytes)| *bytes == old) {
        changed[at..][..new.len()].copy_from_slice(new);
    }
    changed
}

#[test]
fn a_damaged_store_is_refused_however_its_daemon_ended() {
    for how in [Signal::TERM, Signal::KILL] {
        let (rouse, sound) = used(how);
        let mut noise = vec![0; sound.len()];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        let damaged = [
            b"not a store".to_vec(),
            noise.clone(),
            sound[..100].to_vec(),
            sound[..2 * PAGE].to_vec(),
            [&sound[..PAGE], &noise[PAGE..]].concat(),
            [&sound[..PAGE], &vec![0; sound.len() - PAGE]].concat(),
            // Still a valid row, which only its page's checksum gives away.
            replaced(&sound, b"an old turn", b"an odd turn"),
        ];
        damaged.iter().for_each(|store| assert_refused(&rouse, store, RESTORE));

        fs::write(rouse.files().store(), sound).unwrap();
        rouse.boot();
    }
}

#[test]
fn whichever_page_is_damaged_the_store_is_refused_or_has_lost_nothing() {
    let (rouse, sound) = used(Signal::KILL);
    let path = rouse.files().store();
    let rows = || Store::open(&path).map(|store| crate::fixture::rows_of(&store));
    let whole = rows().unwrap();
    let is_written = |page: &usize| sound[page * PAGE..][..PAGE].iter().any(|&byte| byte != 0);
    let mut refused = 0;
    for page in (0..sound.len() / PAGE).filter(is_written) {
        let mut damaged = sound.clone();
        fastrand::Rng::with_seed(page as u64).fill(&mut damaged[page * PAGE..][..PAGE]);
        fs::write(&path, &damaged).unwrap();
        match rows() {
            Ok(rows) => assert!(rows == whole, "damage to page {page} went unseen"),
            Err(cause) => {
                assert!(cause.to_string().contains(RESTORE), "{cause}");
                assert!(fs::read(&path).unwrap() == damaged, "it was changed, after: {cause}");
                refused += 1;
            }
        }
    }
    assert!(refused > 3, "only {refused} pages mattered");
}

#[test]
fn a_journal_that_is_damaged_before_its_end_is_refused() {
    let (rouse, sound) = used(Signal::KILL);
    let path = rouse.files().store().with_added_extension("journal");
    let damaged = replaced(&fs::read(&path).unwrap(), b"open work", b"open word");
    fs::write(&path, &damaged).unwrap();
    assert_refused(&rouse, &sound, "its journal is damaged");
    assert!(fs::read(&path).unwrap() == damaged);
}

#[test]
fn a_store_of_a_newer_rouse_is_refused_even_if_that_one_crashed() {
    let (rouse, _) = used(Signal::TERM);
    let path = rouse.files().store();
    let newer = Database::open(&path).unwrap();
    let transaction = newer.begin_write().unwrap();
    let meta = TableDefinition::<&str, u32>::new("meta");
    transaction.open_table(meta).unwrap().insert("format", FORMAT + 1).unwrap();
    transaction.commit().unwrap();
    let crashed = fs::read(&path).unwrap();
    drop(newer);
    for store in [fs::read(&path).unwrap(), crashed] {
        assert_refused(&rouse, &store, "upgrade Rouse");
    }
}
