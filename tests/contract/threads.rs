//! A thread's life: create, update, stop, settle, archive and delete.

use rouse_api::RefusalCode::*;
use rouse_api::Status::{Cancelled, Completed, Interrupted};
use rouse_api::method::ExplainThread;
use rouse_api::{
    Command, CreateThread, DeliveryState, DispatchType, Disposition, HoldReason, PolicyChoice,
    RuntimeMode, Settled,
};

use crate::harness::{Rouse, Signal};

#[test]
fn a_threads_project_is_its_repository_or_else_its_directory() {
    let rouse = Rouse::start();
    let project_of = |cwd: &std::path::Path| {
        rouse.thread_with(|thread| thread.cwd = cwd.display().to_string()).view().thread.project_id
    };
    let folder = rouse.work().join("src");
    std::fs::create_dir(&folder).unwrap();
    assert_eq!(project_of(&folder), folder.to_str().unwrap());
    rouse.repo(&[]);
    assert_eq!(project_of(&folder), rouse.work().to_str().unwrap());
}

#[test]
fn a_thread_that_could_not_work_is_refused() {
    let rouse = Rouse::start();
    let first = rouse.thread_with(|thread| thread.name = Some("login".into()));
    assert_eq!(first.view().thread.runtime_mode, RuntimeMode::ApprovalRequired);
    let before = rouse.sequence();
    let refusal =
        |adjust: &dyn Fn(&mut CreateThread)| rouse.try_thread_with(adjust).unwrap_err().code;

    assert_eq!(refusal(&|t| t.thread_id = Some(first.id())), ThreadExists);
    assert_eq!(refusal(&|t| t.name = Some("login".into())), NameTaken);
    assert_eq!(refusal(&|t| t.name = Some("../up".into())), InvalidValue);
    assert_eq!(refusal(&|t| t.cwd.push_str("/missing")), DirectoryNotFound);
    assert_eq!(refusal(&|t| t.model_selection.instance_id = "missing".into()), ProviderNotFound);
    let missing = PolicyChoice { ordering: Some("missing".into()), ..PolicyChoice::default() };
    assert_eq!(refusal(&|t| t.policies = Some(missing.clone())), PolicyNotFound);
    assert_eq!(rouse.sequence(), before);
}

#[test]
fn an_update_spares_the_live_turn_and_the_conversation() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    thread.update(|update| update.title = Some("Better title".into())).unwrap();
    thread.update(|update| update.runtime_mode = Some(RuntimeMode::FullAccess)).unwrap();
    turn.finish("undisturbed");
    assert_eq!(run.await_answer(), "undisturbed");

    assert_eq!(thread.begin("more").1.session, turn.session);
    assert_eq!(thread.view().thread.title.unwrap(), "Better title");
}

#[test]
fn stop_ends_the_whole_tree_holds_the_queue_and_withholds_the_results() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let (subtask, grandchild) = setup.b.child().delegate("detail");
    let later = setup.lead.send("later");

    setup.lead.stop();
    setup.busy.await_status(Interrupted);
    for task in [&setup.b, &subtask] {
        task.child().runs()[0].await_status(Interrupted);
    }
    assert!(setup.b_turn.was_cancelled() && grandchild.was_cancelled());
    for task in [&setup.a, &setup.b, &subtask] {
        assert_eq!(task.delivery(), Some(DeliveryState::Disposed));
    }
    setup.origin.assert_cohort(Disposition::Stopped, 2);
    assert_eq!((setup.wake.status(), setup.lead.queue()), (Cancelled, vec![later]));
    assert_eq!(setup.lead.held_for(), Some(HoldReason::Stopped));
}

#[test]
fn settle_is_refused_with_a_queued_message_and_undone_by_a_new_one() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let settled = || thread.view().thread.settled_override;
    thread.hold();
    thread.send("queued");
    assert_eq!(rouse.refusal(Command::Settle { thread_id: thread.id() }).code, ThreadBusy);
    thread.resume();
    thread.await_idle();

    thread.settle();
    assert_eq!(settled(), Some(Settled::Settled));
    thread.unsettle();
    assert_eq!(settled(), Some(Settled::Active));
    thread.settle();
    thread.send("one more thing").await_answer();
    assert_ne!(settled(), Some(Settled::Settled));
}

#[test]
fn archive_ends_a_tree_and_its_agents_until_it_is_unarchived() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let lead = &setup.lead;
    lead.send("later");

    lead.archive();
    rouse.agents.processes().iter().for_each(|agent| agent.await_exit());
    lead.await_idle();
    assert_eq!(lead.statuses(), [Completed, Interrupted, Cancelled, Cancelled]);
    for thread in [lead, &setup.b.child()] {
        assert!(thread.view().thread.archived_at.is_some());
        let message = thread.message("too late", DispatchType::default());
        assert_eq!(rouse.refusal(message).code, ThreadArchived);
    }

    lead.unarchive();
    assert_eq!(lead.begin("back again").1.session, setup.busy_turn.session);
    assert_eq!(setup.a.get().result.unwrap(), "result of A");
}

#[test]
fn an_archived_threads_name_is_free_again() {
    let rouse = Rouse::start();
    let named = || rouse.thread_with(|thread| thread.name = Some("login".into()));
    named().archive();
    let second = named();
    assert_eq!(rouse.find("login").id, second.id);
}

#[test]
fn deleting_a_thread_leaves_its_events_in_place_with_empty_payloads() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let kept = rouse.replay("echo");
    kept.send("keep me").await_answer();
    let gone = [setup.lead.id(), setup.a.child().id, setup.b.child().id];

    setup.lead.delete();
    rouse.agents.processes().iter().for_each(|agent| agent.await_exit());
    for restart in [false, true] {
        if restart {
            rouse.restart(Signal::KILL);
        }
        for thread_id in gone.clone() {
            assert_eq!(
                rouse.try_call(&ExplainThread { thread_id }).unwrap_err().code,
                ThreadNotFound
            );
        }
        for event in rouse.events_after(0) {
            let deleted = gone.contains(event.thread_id.as_ref().unwrap());
            assert_eq!(event.payload == serde_json::json!({}), deleted, "{event:#?}");
        }
    }
    rouse.assert_orderly_history();
}

#[test]
fn a_new_thread_with_a_deleted_ones_id_has_none_of_its_past() {
    let rouse = Rouse::start();
    let create = || rouse.thread_with(|thread| thread.thread_id = Some("mine".into()));
    let (run, old) = create().begin("a private matter");
    old.finish("done");
    run.await_answer();
    run.thread.delete();

    let thread = create();
    assert_ne!(thread.begin("a fresh start").1.session, old.session);
    assert_eq!(thread.runs().len(), 1);
    let log = serde_json::to_string(&rouse.events_after(0)).unwrap();
    assert!(log.contains("a fresh start") && !log.contains("a private matter"), "{log}");
}
