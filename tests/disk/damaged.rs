//! The daemon refuses a damaged store with the cure, and leaves it as it is. `rouse-store` tests
//! the other kinds of damage.

use std::fs;

use crate::harness::{Rouse, Signal};

const PAGE: usize = 4096;
const RESTORE: &str = "put a backup in its place";

/// A home whose daemon ran some turns and was ended by `signal`, and the bytes of its store.
fn used(signal: Signal) -> (Rouse, Vec<u8>) {
    let rouse = Rouse::start();
    for text in ["an old turn", "a later turn"] {
        rouse.replay("echo").send(text).await_answer();
    }
    let held = rouse.thread();
    held.hold();
    // The restart flushes the above to the tree. What follows is in the write-ahead log.
    rouse.restart(Signal::TERM);
    held.send("open work");
    held.send("more of it");
    rouse.shut_down(signal);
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
    for signal in [Signal::TERM, Signal::KILL] {
        let (rouse, sound) = used(signal);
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
fn a_journal_with_a_lost_block_is_refused_and_a_repair_says_what_is_lost() {
    let rouse = Rouse::start();
    let held = rouse.thread();
    held.hold();
    (0..40).for_each(|n| drop(held.send(&format!("message {n}"))));
    rouse.shut_down(Signal::KILL);
    let path = rouse.files().store().with_added_extension("journal");
    let mut journal = fs::read(&path).unwrap();
    journal[5 * PAGE..6 * PAGE].fill(0);
    fs::write(&path, &journal).unwrap();

    assert!(rouse.run("doctor").stdout.contains("`rouse daemon repair`"));
    let lost = rouse.run("daemon repair --dry-run").ok();
    assert!(lost.ends_with(": message 39\n") && !lost.contains(": message 0\n"), "{lost}");
    assert!(fs::read(&path).unwrap() == journal);

    assert_eq!(rouse.run("daemon repair").ok(), lost);
    assert!(rouse.run("daemon repair").stderr.contains("needs no repair"));
    rouse.boot();
    let kept = held.queue().len();
    assert!(kept > 0 && (36..40).contains(&(kept + lost.lines().count())), "{kept} and {lost}");
    assert!(rouse.run("daemon repair").fails(1).contains("rouse daemon stop"));
}
