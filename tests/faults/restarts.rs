//! What a new daemon makes of the work that the last one left.

use std::fs;

use rouse_api::AttemptReason::{Initial, Recovery};
use rouse_api::{
    Decision, DeliveryState, Disposition, FailureClass, HoldReason, RefusalCode, Status,
};

use crate::harness::{Rouse, Signal, until_eq};

#[test]
fn a_cut_turn_continues_in_its_own_session_and_the_queue_goes_on() {
    let rouse = Rouse::start();
    for how in [Signal::KILL, Signal::TERM] {
        let thread = rouse.thread();
        let (run, turn) = thread.begin("a long job");
        turn.say("half ");
        until_eq("the first words", "half ", || run.answer());
        thread.send("next");

        rouse.restart(how);
        let resumed = rouse.agents.turn_after(&turn);
        let notice = resumed.text.strip_suffix("a long job").expect("the prompt, repeated");
        assert!(notice.to_lowercase().contains("continue"), "{notice}");
        resumed.finish("and the rest");
        assert_eq!(run.await_answer(), "half and the rest");
        let reasons: Vec<_> = run.attempts().iter().map(|attempt| attempt.reason).collect();
        assert_eq!(reasons, [Initial, Recovery]);

        let next = rouse.agents.turn_after(&turn);
        assert_eq!(next.text, "next");
        next.finish("done");
        thread.await_idle();
    }
    rouse.assert_orderly_history();
}

#[test]
fn a_turn_is_continued_three_times_at_most() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("a job that takes the machine down");
    let prompts = [(); 3].map(|()| {
        rouse.restart(Signal::KILL);
        let resumed = rouse.agents.turn_after(&turn);
        run.await_status(Status::Running);
        resumed.text
    });
    assert!(prompts.iter().all(|prompt| *prompt == prompts[0]), "{prompts:#?}");

    rouse.restart(Signal::KILL);
    assert!(run.await_failure().message.contains("restart"), "{:#?}", run.get());
    assert_eq!(run.attempts().len(), 4);
}

#[test]
fn a_run_that_was_cut_in_its_handshake_just_starts() {
    let rouse = Rouse::start();
    rouse.agents.behave(|agents| agents.stalls_at = Some("initialize"));
    let run = rouse.thread().send("work");
    rouse.agents.process_sent("initialize");
    rouse.agents.behave(|agents| agents.stalls_at = None);

    rouse.restart(Signal::KILL);
    rouse.agents.turn("work").finish("done");
    assert_eq!(run.await_answer(), "done");
}

#[test]
fn a_turn_that_cannot_be_continued_fails_and_its_parent_is_told() {
    for cause in ["switched off", "cannot resume", "session lost"] {
        let rouse =
            Rouse::with_config(&format!("[recovery]\nafter_restart = {}", cause != "switched off"));
        let lead = rouse.thread();
        let (run, turn) = lead.begin("plan");
        rouse.agents.behave(|agents| agents.cannot_resume = cause == "cannot resume");
        let (task, _) = lead.delegate("review");
        turn.finish("delegated");
        run.await_answer();

        rouse.agents.behave(|agents| agents.fails_to_resume = cause == "session lost");
        rouse.restart(Signal::KILL);
        let failure = task.child().runs()[0].await_failure();
        assert_eq!(failure.class, FailureClass::NotResumable, "{cause}");
        assert!(task.wake().text.ends_with(&format!("[failed]:\n{}", failure.message)), "{cause}");
    }
}

#[test]
fn a_turn_that_was_being_stopped_is_not_continued() {
    let rouse = Rouse::with_config("[limits]\ninterrupt_grace_ms = 600000");
    rouse.agents.behave(|agents| agents.ignores_cancel = true);
    let thread = rouse.thread();
    let (run, _) = thread.begin("drop the tables");
    thread.send("next");
    thread.stop();

    rouse.restart(Signal::KILL);
    run.await_status(Status::Interrupted);
    assert_eq!((thread.held_for(), rouse.agents.prompts().len()), (Some(HoldReason::Stopped), 1));
}

#[test]
fn a_restarted_turn_is_continued_with_its_new_text() {
    let rouse = Rouse::with_config("[limits]\ninterrupt_grace_ms = 600000");
    rouse.agents.behave(|agents| agents.ignores_cancel = true);
    let thread = rouse.thread();
    let (_, turn) = thread.begin("use sqlite");
    thread.dispatch("no, use postgres", rouse_api::DispatchType::RestartActive);

    rouse.restart(Signal::KILL);
    assert!(rouse.agents.turn_after(&turn).text.ends_with("no, use postgres"));
}

#[test]
fn a_crash_expires_requests_and_keeps_a_queued_wake_single() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.ask_to_run("make");
    let request = setup.lead.await_request();

    rouse.restart(Signal::KILL);
    let late = setup.lead.respond(&request.id, Decision::Accept).unwrap_err();
    assert_eq!(late.code, RefusalCode::RequestNotPending);
    setup.b.finish(&rouse.agents.turn_after(&setup.b_turn), "result of B");
    assert_eq!(setup.lead.queue(), [&setup.wake]);
    rouse.agents.turn_after(&setup.busy_turn).finish("done");
    setup.a.wake().finish("noted");
    setup.lead.await_idle();
    setup.origin.assert_cohort(Disposition::Open, 2);
}

#[test]
fn a_result_is_repeated_when_its_turn_was_cut_and_never_once_delivered() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let [(task, child)] = lead.delegate_and_end_turn(["review"]);
    child.finish("two findings");
    task.wake();

    rouse.restart(Signal::KILL);
    task.wake().finish("noted");
    task.await_delivery(DeliveryState::Delivered);
    rouse.restart(Signal::KILL);
    lead.begin("anything new?");
    let prompts = rouse.agents.prompts();
    assert_eq!(prompts.iter().filter(|prompt| prompt.contains("two findings")).count(), 2);
}

#[test]
fn a_resumed_agent_has_working_tools() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    rouse.restart(Signal::KILL);
    let resumed = rouse.agents.turn_after(&setup.busy_turn);
    let status = resumed.tool("task_status", serde_json::json!({"taskId": setup.a.id})).unwrap();
    assert_eq!(status["result"], "result of A");
}

#[test]
fn a_run_that_waited_for_a_slot_still_waits_and_then_starts() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let (_, first) = rouse.thread().begin("first");
    let second = rouse.thread().send("second");

    rouse.restart(Signal::KILL);
    let resumed = rouse.agents.turn_after(&first);
    assert_eq!(second.status(), Status::Queued);
    resumed.finish("done");
    rouse.agents.turn("second");
}

#[test]
fn work_whose_provider_left_the_config_fails_and_names_it() {
    let rouse = Rouse::start();
    let (run, _) = rouse.thread().begin("work");
    rouse.shut_down(Signal::TERM);
    rouse.save("config.toml", "");
    rouse.boot();
    assert!(run.await_failure().message.contains("fake"), "{:#?}", run.get());
}

#[test]
fn a_corrupt_store_is_refused_and_left_untouched() {
    let rouse = Rouse::start();
    rouse.replay("echo").send("hello").await_answer();
    rouse.shut_down(Signal::TERM);
    let store = rouse.files().store();
    let whole = fs::read(&store).unwrap();
    let scribbled = [&whole[..4096], &vec![0xA5; whole.len() - 4096]].concat();

    for damaged in [b"not a database".to_vec(), whole[..5000].to_vec(), scribbled] {
        fs::write(&store, &damaged).unwrap();
        let daemon = rouse.run("serve");
        assert!(daemon.code.is_some_and(|code| code != 0), "{daemon:#?}");
        assert!(
            daemon.stderr.contains("state.redb") && daemon.stderr.contains("backup"),
            "{daemon:#?}"
        );
        assert!(fs::read(&store).unwrap() == damaged, "the file was changed");
    }
    // redb panics on some damage. The daemon catches that, and logs it, which would fail this test.
    fs::remove_file(rouse.files().log()).unwrap();
}
