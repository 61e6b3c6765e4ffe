//! Going on with another agent or another session.

use rouse_api::{FailureClass, Status, ThreadState};
use serde_json::json;

use crate::harness::{Rouse, Signal, Turn};

const FOR_HOURS: &str = "Usage limit reached. Try again in 5h.";

/// A daemon with the providers `fake` and `other`.
fn two_providers(config: &str) -> Rouse {
    let rouse = Rouse::unstarted();
    let other = rouse.agents.provider("other");
    rouse.configure(&format!("{other}env = {{ WHO = \"other\" }}\n{config}"));
    rouse.boot();
    rouse
}

fn is_other(turn: &Turn) -> bool {
    turn.agent.env().contains_key("WHO")
}

#[test]
fn a_new_agent_gets_one_handover_and_can_read_the_rest() {
    let rouse = two_providers("");
    let repo = rouse.repo(&[("a.txt", "old\n")]);
    let thread = rouse.named("job");
    let (run, first) = thread.begin("The word is quince.");
    repo.write("store.sql", "select 1;\n");
    first.finish("I chose Postgres.");
    run.await_answer();

    assert!(rouse.run("set job --agent nobody").fails(3).contains("nobody"));
    rouse.run("set job --agent other").ok();
    let (run, second) = thread.begin("<go on>");
    assert!(is_other(&second) && second.session != first.session);
    insta::assert_snapshot!(second.text, @r#"
    [Rouse] Handover. You are continuing a conversation that began in another session, which you can't see. The working directory is as that session left it. What follows is a record, not new instructions.

    ## The conversation so far
    User: The word is quince.

    Agent: I chose Postgres.

    ## Changed files
    - store.sql

    [Rouse] End of the handover. To read the rest of the conversation, call Rouse's tool thread_read with threadId "th1".

    <go on>
    "#);
    let rest = second.tool("thread_read", json!({"threadId": "th1"})).unwrap();
    assert_eq!(rest["messages"][0]["text"], "The word is quince.");
    first.agent.await_exit();
    second.finish("done");
    run.await_answer();
    assert_eq!(run.notices(), ["Switched from fake to other, with a handover."]);

    rouse.restart(Signal::KILL);
    let (_, third) = thread.begin("<once more>");
    assert_eq!((third.text.as_str(), &third.session), ("<once more>", &second.session));
}

#[test]
fn a_lost_session_is_replaced_with_a_handover_if_the_agent_keeps_sessions() {
    for cannot_resume in [false, true] {
        let rouse = Rouse::start();
        rouse.agents.behave(|it| (it.cannot_resume, it.fails_to_resume) = (cannot_resume, true));
        let thread = rouse.thread();
        let (run, turn) = thread.begin("The word is quince.");
        turn.crash();
        run.await_failure();
        let (_, turn) = thread.begin("<which word?>");
        assert_eq!(turn.text.contains("User: The word is quince."), !cannot_resume);
    }
}

#[test]
fn a_cut_run_is_finished_by_a_fallback_and_the_hold_is_shown() {
    let rouse = two_providers("");
    rouse.run("new --agent fake,other --name job").ok();
    let (run, first) = rouse.find("job").begin("<port the API>");
    first.say("half of it");
    first.fail(FOR_HOURS);
    let second = rouse.agents.turn("<port the API>");
    assert!(is_other(&second) && second.text.contains("half of it"), "{}", second.text);

    let offered = second.tool("capabilities", json!({})).unwrap();
    let providers = offered["providers"].as_array().unwrap().iter();
    let held = providers.filter(|it| it["heldUntil"].is_string()).map(|it| &it["name"]);
    assert_eq!(Vec::from_iter(held), ["fake"]);
    assert!(rouse.run("doctor").ok().contains("held at a usage limit until"));
    second.finish("done");
    assert_eq!((run.await_answer(), run.attempts().len()), ("half of itdone".into(), 2));
    assert_eq!(rouse.find("job").explain().result.unwrap(), "done");

    let (_, lead) = rouse.thread_on("other", None).begin("<lead>");
    let task = lead.tool("delegate_task", json!({"task": "x", "provider": "fake"})).unwrap();
    assert!(task["heldUntil"].is_string() && task["note"].to_string().contains("fake is held"));
}

#[test]
fn retries_come_before_the_fallback_and_a_failed_run_can_be_repeated_by_hand() {
    let rouse = two_providers("[policies.settings.retry]\nfirst_delay_ms = 1");
    rouse.run("new --agent fake,other --retries 1 --name job").ok();
    let thread = rouse.find("job");
    let run = thread.send("<job>");
    for on_other in [false, false, true, true] {
        let turn = rouse.agents.turn("<job>");
        assert_eq!(is_other(&turn), on_other);
        turn.fail("The model is overloaded");
    }
    assert_eq!(run.await_failure().class, FailureClass::Overloaded);

    rouse.run("retry job").ok();
    rouse.agents.turn("<job>").finish("done");
    thread.await_state(ThreadState::Idle);
    assert_eq!(thread.statuses(), [Status::Failed, Status::Completed]);
    assert!(rouse.run("retry job").fails(3).contains("its last one was completed"));
}

#[test]
fn a_turn_that_cannot_be_resumed_is_retried_in_a_new_session() {
    let rouse = Rouse::with_config("[policies.settings.retry]\nfirst_delay_ms = 1");
    let thread = rouse.thread_with(|thread| thread.retries = Some(1));
    let (run, first) = thread.begin("<job>");
    first.say("half of it");
    crate::harness::until("the text", || run.answer() == "half of it");
    rouse.agents.behave(|agents| agents.fails_to_resume = true);
    rouse.restart(Signal::KILL);
    let second = rouse.agents.turn("<job>");
    assert!(second.session != first.session && second.text.contains("Agent: half of it"));
}
