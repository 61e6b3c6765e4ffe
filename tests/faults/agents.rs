//! Agents that exit, hang or forget.

use rouse_api::AttemptReason::{Initial, Retry};
use rouse_api::{Decision, FailureClass, RefusalCode, RequestStatus, Status};

use crate::harness::{Rouse, Verdict, until};

#[test]
fn an_agent_that_exits_in_mid_turn_fails_the_run_and_the_next_one_resumes() {
    let rouse = Rouse::start();
    rouse.agents.on_start("echo 'out of memory' >&2");
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    turn.say("half of it");
    turn.ask_to_run("make");
    let request = thread.await_request();
    turn.agent.exit();

    let failure = run.await_failure();
    assert_eq!((failure.class, run.attempts().len()), (FailureClass::Crashed, 1));
    assert!(failure.message.contains("out of memory"), "{failure:?}");
    assert_eq!(run.answer(), "half of it");
    assert_eq!(thread.view().runtime_requests[0].status, RequestStatus::Expired);
    let late = thread.respond(&request.id, Decision::Accept).unwrap_err();
    assert_eq!(late.code, RefusalCode::RequestNotPending);
    assert_eq!(thread.begin("again").1.session, turn.session);
}

#[test]
fn an_agent_that_has_called_a_tool_is_not_given_its_prompt_again() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("job");
    turn.tool("capabilities", serde_json::json!({})).unwrap();
    turn.agent.exit();
    assert_eq!((run.await_failure().class, run.attempts().len()), (FailureClass::Crashed, 1));
}

#[test]
fn an_agent_that_exits_with_no_sign_of_the_prompt_gets_three_attempts() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let lucky = thread.send("third time lucky");
    (0..2).for_each(|_| rouse.agents.turn("lucky").agent.exit());
    let third = rouse.agents.turn("lucky");
    assert_eq!(third.text, "third time lucky");
    third.finish("done");
    lucky.await_answer();

    rouse.agents.on_prompt(|turn| turn.agent.exit());
    let doomed = thread.send("doomed");
    assert_eq!(doomed.await_failure().class, FailureClass::Crashed);
    for run in [lucky, doomed] {
        let reasons: Vec<_> = run.attempts().iter().map(|attempt| attempt.reason).collect();
        assert_eq!(reasons, [Initial, Retry, Retry]);
    }
}

#[test]
fn an_agent_that_cannot_start_fails_the_run_with_its_last_words() {
    let rouse = Rouse::start();
    rouse.agents.on_start("echo 'unknown flag --acp' >&2; exit 2");
    let run = rouse.thread().send("work");
    assert!(run.await_failure().message.contains("unknown flag --acp"), "{:#?}", run.get());
    assert!(run.attempts().len() <= 3);
}

#[test]
fn an_idle_agent_that_exits_fails_nothing() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, first) = thread.begin("work");
    first.finish("its last words");
    first.agent.exit();
    assert_eq!(run.await_answer(), "its last words");
    first.agent.await_exit();

    let (run, second) = thread.begin("more");
    second.finish("done");
    run.await_answer();
    assert_eq!(second.session, first.session);
}

#[test]
fn a_handshake_that_hangs_fails_the_run_with_the_end_of_stderr() {
    let rouse = Rouse::start();
    // Compiling the plugin is no part of the handshake, but would be slow enough to matter here.
    rouse.thread().begin("warm up");
    rouse.agents.on_start("echo 'waiting for a browser login' >&2");
    rouse.agents.behave(|agents| agents.stalls_at = Some("initialize"));
    rouse.configure("[limits]\nstart_timeout_ms = 1500");
    rouse.restart(crate::harness::Signal::TERM);

    let failure = rouse.thread().send("work").await_failure();
    assert_eq!(failure.class, FailureClass::TimedOut);
    assert!(failure.message.contains("waiting for a browser login"), "{failure:?}");
    rouse.agents.processes().iter().for_each(|agent| agent.await_exit());
}

#[test]
fn after_a_stop_during_the_handshake_the_prompt_is_never_sent() {
    let rouse = Rouse::start();
    rouse.agents.behave(|agents| agents.stalls_at = Some("session/new"));
    let thread = rouse.thread();
    let run = thread.send("drop the tables");
    let agent = rouse.agents.process_sent("session/new");
    assert_eq!(run.status(), Status::Starting);

    thread.stop();
    run.await_status(Status::Interrupted);
    rouse.agents.behave(|agents| agents.stalls_at = None);
    agent.unstall();
    thread.begin("list the tables");
    assert_eq!(rouse.agents.prompts(), ["list the tables"]);
}

#[test]
fn an_agent_that_ignores_an_interrupt_is_killed_and_the_queue_goes_on() {
    let rouse = Rouse::with_config("[limits]\ninterrupt_grace_ms = 100");
    rouse.agents.behave(|agents| agents.ignores_cancel = true);
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    thread.send("next");
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    turn.agent.await_exit();
    assert_eq!(rouse.agents.turn_after(&turn).text, "next");
}

#[test]
fn a_silent_turn_fails_but_not_while_it_waits_for_a_person() {
    let rouse = Rouse::with_config("[limits]\nmax_silence_ms = 1000");
    let asking = rouse.thread();
    let waiting = asking.send("ask first");
    let turn = rouse.agents.turn("ask first");
    let ask = turn.ask_to_run("make");
    asking.await_request();

    // This one began later, so the first has been quiet for longer.
    assert_eq!(rouse.thread().send("hang").await_failure().class, FailureClass::TimedOut);
    assert_eq!(waiting.status(), Status::Running);
    asking.decide(Decision::Accept);
    assert_eq!(ask.verdict(), Verdict::Allowed);
    assert_eq!(waiting.await_failure().class, FailureClass::TimedOut);
    turn.agent.await_exit();
}

#[test]
fn an_agent_that_reads_nothing_holds_up_nobody() {
    let rouse = Rouse::with_config("[limits]\ninterrupt_grace_ms = 100");
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    // The agent reads nothing until this handler returns.
    let (release, stuck) = std::sync::mpsc::channel::<()>();
    let stuck = std::sync::Mutex::new(stuck);
    rouse.agents.on_prompt(move |turn| {
        turn.finish("done");
        let _ = stuck.lock().unwrap().recv();
    });
    turn.finish("done");
    run.await_answer();
    thread.send("get stuck").await_answer();

    let large = thread.send(&"x".repeat(1 << 20));
    large.await_status(Status::Running);
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");
    large.interrupt().unwrap();
    large.await_status(Status::Interrupted);
    drop(release);
}

#[test]
fn a_deleted_directory_fails_the_run_and_is_named() {
    let rouse = Rouse::start();
    let folder = rouse.work().join("gone");
    std::fs::create_dir(&folder).unwrap();
    let new = || rouse.thread_with(|thread| thread.cwd = folder.display().to_string());
    let (cold, warm) = (new(), new());
    let (run, turn) = warm.begin("hello");
    turn.finish("hi");
    run.await_answer();

    std::fs::remove_dir(&folder).unwrap();
    for thread in [cold, warm] {
        let failure = thread.send("work").await_failure();
        assert_eq!(failure.class, FailureClass::Workspace);
        assert!(failure.message.contains(folder.to_str().unwrap()), "{failure:?}");
    }
}

#[test]
fn a_session_that_cannot_be_resumed_is_replaced_with_a_notice() {
    for cannot_resume in [false, true] {
        let rouse = Rouse::start();
        rouse.agents.behave(|agents| agents.cannot_resume = cannot_resume);
        rouse.agents.behave(|agents| agents.fails_to_resume = true);
        let thread = rouse.thread();
        let (run, first) = thread.begin("remember this");
        first.crash();
        run.await_failure();
        assert_eq!(run.notices(), [""; 0]);

        let (run, second) = thread.begin("what was it?");
        assert_ne!(second.session, first.session);
        until("a notice", || !run.notices().is_empty());
        assert_eq!(run.notices().len(), 1);
    }
}

#[test]
fn an_agents_error_gets_a_class_and_a_cure() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let errors = [
        ("Authentication required", FailureClass::NotLoggedIn),
        ("The model is overloaded", FailureClass::Overloaded),
        ("prompt is too long", FailureClass::ContextFull),
        ("something odd", FailureClass::Agent),
    ];
    for (error, class) in errors {
        let (run, turn) = thread.begin("work");
        turn.fail(error);
        let failure = run.await_failure();
        assert_eq!(failure.class, class);
        assert!(failure.message.contains(error) && failure.message.len() > error.len() + 10);
        assert_eq!(thread.explain().result.unwrap(), failure.message);
    }
}
