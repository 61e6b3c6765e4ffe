//! What holds for every command, and the ways to send a message.

use rouse_api::RefusalCode::*;
use rouse_api::Status::{Completed, Interrupted, Running};
use rouse_api::{
    AttemptReason, ClientError, Command, Decision, Delivery, DispatchMessage, DispatchType,
    ModelSelection,
};
use serde_json::json;

use crate::harness::{FAKE, Rouse, Signal, Thread};

#[test]
fn a_repeated_command_returns_its_first_result_also_after_a_crash() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let send = |text| rouse.client().command("once", thread.message(text, DispatchType::default()));
    let first = send("hello").unwrap();
    thread.await_idle();
    assert_eq!(send("hello").unwrap(), first);

    rouse.restart(Signal::KILL);
    let before = rouse.sequence();
    assert_eq!(send("hello").unwrap(), first);
    assert!(matches!(send("other"), Err(ClientError::Refused(r)) if r.code == CommandIdConflict));
    assert_eq!((rouse.sequence(), thread.statuses()), (before, vec![Completed]));
}

#[test]
fn a_repeat_is_known_by_its_content_and_not_by_its_spelling() {
    let rouse = Rouse::start();
    let id = rouse.thread().id();
    let mut connection = rouse.raw();
    let mut send = |params: String| {
        let method = r#""jsonrpc": "2.0", "id": 1, "method": "orchestration.dispatchCommand""#;
        connection.write(format!("{{{method}, \"params\": {params}}}\n"));
        connection.read()["result"]["sequence"].as_u64().expect("a result")
    };
    assert_eq!(
        send(format!(r#"{{"commandId":"c","type":"queue.hold","threadId":"{id}"}}"#)),
        send(format!(r#"{{ "threadId": "{id}", "type": "queue.\u0068old", "commandId": "c" }}"#)),
    );
}

#[test]
fn clients_that_race_with_one_command_id_make_one_run() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let send = || rouse.client().command("once", thread.message("hi", DispatchType::default()));
    let results = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(send)).map(|client| client.join().unwrap().unwrap())
    });
    assert!(results.iter().all(|result| *result == results[0]), "{results:#?}");
    assert_eq!(thread.runs().len(), 1);
}

#[test]
fn a_refusal_stores_nothing_so_its_id_can_be_used_again() {
    let rouse = Rouse::start();
    let hold = || rouse.client().command("hold", Command::Hold { thread_id: "mine".into() });
    hold().unwrap_err();
    assert_eq!(rouse.sequence(), 0);

    let thread = rouse.thread_with(|thread| thread.thread_id = Some("mine".into()));
    hold().unwrap();
    assert!(thread.held_for().is_some());
}

#[test]
fn a_command_that_changes_nothing_is_remembered_too() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let resume = || rouse.client().command("resume", Command::Resume { thread_id: thread.id() });
    let before = rouse.sequence();
    assert_eq!(resume().unwrap().sequence, before);

    thread.hold();
    rouse.restart(Signal::KILL);
    assert_eq!(resume().unwrap().sequence, before);
    assert!(thread.held_for().is_some());
}

#[test]
fn an_unknown_id_and_another_threads_id_are_not_found() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.ask_to_run("make");
    let request = setup.lead.await_request();
    let other = rouse.thread();
    let before = rouse.sequence();

    let nobody = Thread { rouse: &rouse, id: "missing".into() };
    assert_eq!(nobody.update(|_| {}).unwrap_err().code, ThreadNotFound);
    assert_eq!(nobody.try_delegate("review", |_| {}).unwrap_err().code, ThreadNotFound);
    for [run, task, request] in [["missing"; 3], [&setup.wake.id, &setup.b.id, &request.id]] {
        assert_eq!(other.run(run).cancel().unwrap_err().code, RunNotFound);
        assert_eq!(other.run(run).interrupt().unwrap_err().code, RunNotFound);
        assert_eq!(other.task(task).cancel().unwrap_err().code, TaskNotFound);
        assert_eq!(other.respond(request, Decision::Accept).unwrap_err().code, RequestNotFound);
    }
    assert_eq!(rouse.sequence(), before);
}

#[test]
fn a_message_keeps_its_id_and_author_and_reaches_the_agent_unchanged() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let text = " the disk is full\r\n\t\"$(x)\" \u{1b}[31m\u{0}\u{2028}🦀 \n";
    let accepted = rouse.command(Command::Dispatch(DispatchMessage {
        thread_id: thread.id(),
        text: text.into(),
        message_id: Some("message:1".into()),
        created_by: Some("user".into()),
        creation_source: Some("web".into()),
        model_selection: Some(ModelSelection { instance_id: FAKE.into(), model: None }),
        attachments: Some(vec![]),
        effort: None,
        command: None,
        dispatch_mode: None,
    }));
    assert_eq!(rouse.agents.turn("is full").text, text);
    let message = thread.run(accepted.run_id.unwrap()).prompt();
    assert_eq!([message.id, message.creation_source, message.text], ["message:1", "web", text]);
}

#[test]
fn a_prompt_that_starts_with_a_slash_cannot_be_taken_for_a_command() {
    let rouse = Rouse::start();
    let (_, turn) = rouse.thread().begin("/tmp is full");
    assert!(turn.text.ends_with("/tmp is full") && !turn.text.starts_with('/'), "{}", turn.text);
}

#[test]
fn what_cannot_be_honoured_is_refused_and_never_dropped() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let plain =
        || DispatchMessage { thread_id: thread.id(), text: "hi".into(), ..Default::default() };
    let replay = ModelSelection { instance_id: "replay".into(), model: None };
    for message in [
        DispatchMessage { attachments: Some(vec![json!({"type": "image"})]), ..plain() },
        DispatchMessage { model_selection: Some(replay), ..plain() },
    ] {
        assert_eq!(rouse.refusal(Command::Dispatch(message)).code, Unsupported);
    }
    assert_eq!(thread.statuses(), []);
}

#[test]
fn on_an_idle_thread_every_dispatch_type_starts_a_run() {
    use DispatchType::*;
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    for mode in [QueueAfterActive, StartImmediately, SteerActive, RestartActive] {
        let accepted = thread.dispatch(mode.as_str(), mode);
        assert_eq!(accepted.delivery, Some(Delivery::Started));
        assert_eq!(thread.run(accepted.run_id.unwrap()).await_answer(), mode.as_str());
    }
}

#[test]
fn where_the_agent_cannot_be_steered_a_steer_queues_in_order() {
    use DispatchType::*;
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    let modes = [QueueAfterActive, SteerActive, StartImmediately];
    for mode in modes {
        assert_eq!(thread.dispatch(mode.as_str(), mode).delivery, Some(Delivery::Queued));
    }
    let queue = thread.queue();
    assert_eq!(queue[2].promote().unwrap().delivery, Some(Delivery::Queued));
    assert_eq!(thread.queue(), queue);

    rouse.agents.on_prompt(|turn| turn.finish("done"));
    turn.finish("done");
    thread.await_idle();
    assert_eq!(rouse.agents.prompts()[1..], modes.map(DispatchType::as_str));
    assert!(!turn.was_cancelled());
}

#[test]
fn a_restart_interrupts_the_turn_and_begins_a_new_attempt() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, first) = thread.begin("use sqlite");
    let queued = thread.send("then the docs");

    let accepted = thread.dispatch("no, use postgres", DispatchType::RestartActive);
    assert_eq!(accepted.delivery, Some(Delivery::Restarted));
    assert_eq!(accepted.run_id.unwrap(), run.id);
    let second = rouse.agents.turn_after(&first);
    assert_eq!((&*second.text, first.was_cancelled()), ("no, use postgres", true));
    assert_eq!(thread.queue(), [queued]);
    second.finish("done");
    run.await_answer();
    let attempts: Vec<_> = run.attempts().iter().map(|a| (a.reason, a.status)).collect();
    assert_eq!(
        attempts,
        [(AttemptReason::Initial, Interrupted), (AttemptReason::Restart, Completed)]
    );
}

#[test]
fn after_an_interrupt_the_queue_waits_until_the_turn_has_really_ended() {
    let rouse = Rouse::with_config("[limits]\ninterrupt_grace_ms = 600000");
    rouse.agents.behave(|agents| agents.ignores_cancel = true);
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    let next = thread.send("next");

    run.interrupt().unwrap();
    turn.await_cancel();
    assert_eq!((run.status(), thread.queue()), (Running, vec![next]));
    turn.end(json!({"stopReason": "cancelled"}));
    assert_eq!(rouse.agents.turn_after(&turn).text, "next");
    assert_eq!((run.status(), thread.held_for()), (Interrupted, None));
}
