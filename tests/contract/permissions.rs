//! Runtime modes, and the requests that reach a person.

use rouse_api::RuntimeMode::{ApprovalRequired, AutoAcceptEdits, FullAccess, ReadOnly};
use rouse_api::{DecidedBy, Decision, RefusalCode, RequestKind, RequestStatus, Status};

use crate::harness::Rouse;
use crate::harness::Verdict::{Allowed, Asked, Denied};

#[test]
fn a_persons_answer_reaches_the_agent_once() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("clean up");
    let answers = [
        (Decision::Accept, "allow_once"),
        (Decision::Decline, "reject_once"),
        (Decision::AcceptForSession, "allow_always"),
    ];
    for (decision, option) in answers {
        let ask = turn.ask_to_run(&format!("make {decision}"));
        let request = thread.await_request();
        assert_eq!((request.kind, run.status()), (RequestKind::Command, Status::Running));
        assert_eq!(request.command.unwrap(), format!("make {decision}"));

        thread.respond(&request.id, decision).unwrap();
        assert_eq!(ask.response()["result"]["outcome"]["optionId"], option);
        let stored = thread.view().runtime_requests.pop().unwrap();
        assert_eq!(stored.status, RequestStatus::Resolved);
        assert_eq!(stored.decided_by, Some(DecidedBy::User));
        let again = thread.respond(&request.id, decision).unwrap_err();
        assert_eq!(again.code, RefusalCode::RequestNotPending);
    }
}

#[test]
fn cancelling_a_request_interrupts_the_turn() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("clean up");
    let ask = turn.ask_to_run("make clean");
    thread.decide(Decision::Cancel);
    assert_ne!(ask.verdict(), Allowed);
    run.await_status(Status::Interrupted);
}

#[test]
fn a_request_expires_with_its_turn_and_the_agent_is_told() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("clean up");
    let ask = turn.ask_to_run("make clean");
    let request = thread.await_request();

    turn.finish("never mind");
    run.await_answer();
    assert_eq!(thread.view().runtime_requests[0].status, RequestStatus::Expired);
    assert_ne!(ask.verdict(), Allowed);
    let late = thread.respond(&request.id, Decision::Accept).unwrap_err();
    assert_eq!(late.code, RefusalCode::RequestNotPending);
}

#[test]
fn each_mode_answers_what_it_should_and_asks_about_the_rest() {
    let rouse = Rouse::start();
    std::os::unix::fs::symlink(rouse.root(), rouse.work().join("link")).unwrap();
    let modes = [
        (ReadOnly, [Asked, Denied, Denied, Denied, Denied]),
        (ApprovalRequired, [Asked; 5]),
        (AutoAcceptEdits, [Asked, Allowed, Asked, Asked, Asked]),
        (FullAccess, [Allowed; 5]),
    ];
    for (mode, wanted) in modes {
        let thread = rouse.thread_with(|thread| thread.runtime_mode = Some(mode));
        let (_, turn) = thread.begin("work");
        let edit = |path| thread.verdict(turn.ask_to_edit(rouse.work().join(path)));
        let verdicts = [
            thread.verdict(turn.ask_to_run("make")),
            edit("src/new.rs"),
            edit("../outside.rs"),
            edit("../work-too/outside.rs"),
            edit("link/outside.rs"),
        ];
        assert_eq!(verdicts, wanted, "{mode}");
    }
}

#[test]
fn a_request_that_the_mode_answers_is_never_pending() {
    let rouse = Rouse::start();
    let thread = rouse.thread_with(|thread| thread.runtime_mode = Some(FullAccess));
    assert_eq!(thread.begin("work").1.ask_to_run("make").verdict(), Allowed);

    let mut events = rouse.events_after(0);
    events.retain(|event| event.r#type == "runtime-request.updated");
    let [event] = &events[..] else { panic!("{events:#?}") };
    assert_eq!([&event.payload["status"], &event.payload["decidedBy"]], ["resolved", "policy"]);
}

#[test]
fn a_childs_mode_is_never_wider_than_its_parents() {
    let rouse = Rouse::start();
    let lead = rouse.thread_with(|thread| thread.runtime_mode = Some(AutoAcceptEdits));
    lead.begin("plan");
    let wider = lead.try_delegate("wide", |task| task.runtime_mode = Some(FullAccess));
    assert_eq!(wider.unwrap_err().code, RefusalCode::ModeTooWide);
    let narrow = lead.delegate_with("narrow", |task| task.runtime_mode = Some(ReadOnly)).0.child();
    let child = lead.delegate("same").0.child();
    let grandchild = child.delegate("deeper").0.child();
    let modes = || [&narrow, &child, &grandchild].map(|thread| thread.view().thread.runtime_mode);
    assert_eq!(modes(), [ReadOnly, AutoAcceptEdits, AutoAcceptEdits]);

    let widened = child.update(|update| update.runtime_mode = Some(FullAccess));
    assert_eq!(widened.unwrap_err().code, RefusalCode::ModeTooWide);
    lead.update(|update| update.runtime_mode = Some(ApprovalRequired)).unwrap();
    assert_eq!(modes(), [ReadOnly, ApprovalRequired, ApprovalRequired]);
    lead.update(|update| update.runtime_mode = Some(FullAccess)).unwrap();
    assert_eq!(modes(), [ReadOnly, ApprovalRequired, ApprovalRequired]);
}
