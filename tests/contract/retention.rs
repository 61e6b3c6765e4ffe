//! Pruning and backups.

use rouse_api::method::{Backup, Prune, Pruned, Subscribe};
use rouse_api::{DeliveryState, DispatchType, RefusalCode, Status};

use crate::harness::{Rouse, Signal, until};

/// Prunes all that has happened so far, which the clock must first have left behind.
fn prune(rouse: &Rouse) -> Pruned {
    let now = std::time::Instant::now();
    until("the next millisecond", || now.elapsed().as_millis() > 1);
    rouse.call(&Prune { older_than_ms: Some(0), dry_run: None })
}

#[test]
fn a_cursor_older_than_what_is_kept_is_refused_and_no_sequence_is_reused() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    (0..5).for_each(|_| drop(thread.send("hello").await_answer()));
    let last = rouse.sequence();
    assert_eq!(
        rouse.call(&Prune { older_than_ms: None, dry_run: None }),
        Pruned::default(),
        "nothing is old"
    );

    let pruned = prune(&rouse);
    assert!(pruned.events > 0 && pruned.runs > 0, "{pruned:?}");
    rouse.restart(Signal::KILL);
    assert_eq!(rouse.sequence(), last);
    let refusal = rouse.try_call(&Subscribe { thread_id: None, after_sequence: Some(0) });
    let refusal = refusal.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::CursorExpired);

    let oldest = refusal.oldest_sequence.unwrap();
    assert_eq!(oldest, pruned.events + 1);
    assert_eq!(thread.send("again").await_status(Status::Completed).ordinal, 6);
    let kept = rouse.events_after(oldest - 1).into_iter().map(|event| event.sequence);
    assert_eq!(kept.collect::<Vec<_>>(), Vec::from_iter(oldest..=rouse.sequence()));
}

#[test]
fn pruning_spares_open_work_and_owed_results() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.lead.send("later");
    prune(&rouse);
    rouse.restart(Signal::KILL);

    setup.b.finish(&rouse.agents.turn_after(&setup.b_turn), "result of B");
    rouse.agents.turn_after(&setup.busy_turn).finish("done");
    let wake = setup.a.wake();
    assert!(wake.text.contains("result of A") && wake.text.contains("result of B"));
    wake.finish("noted");
    rouse.agents.turn("later");
    assert_eq!(setup.a.delivery(), Some(DeliveryState::Delivered));
}

#[test]
fn a_recent_command_is_remembered_through_a_prune() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let send = || rouse.client().command("once", thread.message("hi", DispatchType::default()));
    let first = send().unwrap();
    thread.await_idle();
    prune(&rouse);
    assert_eq!(send().unwrap(), first);
}

#[test]
fn pruned_space_is_used_again() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = || String::from_iter((0..50_000).map(|_| rng.alphanumeric()));
    let sizes = [(); 16].map(|()| {
        (0..10).for_each(|_| drop(thread.send(&noise())));
        thread.await_idle();
        prune(&rouse);
        rouse.files().store().metadata().unwrap().len()
    });
    assert!(sizes[15] <= sizes[5], "{sizes:?}");
}

#[test]
fn a_backup_taken_in_mid_work_restores_it() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let copy = rouse.root().join("backup.redb");
    let backup = Backup { path: copy.display().to_string() };
    assert_eq!(rouse.call(&backup).sequence, rouse.sequence());
    rouse.try_call(&backup).expect_err("a backup overwrites nothing");
    setup.lead.delete();

    rouse.shut_down(Signal::TERM);
    std::fs::rename(copy, rouse.files().store()).unwrap();
    rouse.boot();
    rouse.agents.turn_after(&setup.busy_turn).finish("done");
    assert!(setup.a.wake().text.ends_with("result of A"));
    rouse.assert_orderly_history();
}
