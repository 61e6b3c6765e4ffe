//! pi, through its RPC mode and the extension that the plugin ships.

use std::fs;

use rouse_api::{Decision, DeliveryState, FailureClass, NodeKind, RuntimeMode, Status};
use serde_json::json;

use super::{Lab, PI};
use crate::harness::{Signal, is_alive, until, until_some};

#[test]
fn a_turn_is_shown_whole_and_nothing_happens_unasked() {
    let lab = Lab::start(&[PI]);
    let extension =
        "import fs from 'node:fs'; fs.writeFileSync('ran', ''); export default () => {}";
    fs::create_dir_all(lab.work().join(".pi/extensions")).unwrap();
    fs::write(lab.work().join(".pi/extensions/own.js"), extension).unwrap();
    let (thread, note) = (lab.thread(PI), lab.work().join("note.txt"));
    let run = thread.send(
        "% think let me see\n% run touch yes; echo made\n% run touch no\n% create @note.txt hello\n% say done",
    );

    assert_eq!(thread.await_request().command.as_deref(), Some("touch yes; echo made"));
    thread.decide(Decision::Accept);
    thread.decide(Decision::Decline);
    assert_eq!(thread.await_request().paths, [note.display().to_string()]);
    thread.decide(Decision::Accept);

    assert_eq!(run.await_answer(), "done");
    let made = ["yes", "no", "ran"].map(|name| lab.work().join(name).exists());
    assert_eq!(made, [true, false, false]);
    assert_eq!(fs::read_to_string(note).unwrap(), "hello\n");
    assert_eq!(run.nodes(NodeKind::Reasoning)[0].text.as_deref(), Some("let me see"));
    let [made, declined, edit] = &run.nodes(NodeKind::ToolCall)[..] else { panic!("not 3 calls") };
    assert_eq!(made.output.as_deref().map(str::trim), Some("made"));
    assert_eq!([made.status, declined.status], [Status::Completed, Status::Failed]);
    assert!(edit.diff.as_ref().unwrap().ends_with("+hello\n"), "{edit:?}");
    assert!(run.get().usage.is_some_and(|usage| usage.output_tokens > 0));
    assert_eq!(thread.send("/rouse").await_answer(), "echo: Message:\n/rouse");

    let task = json!({"task": "two findings", "provider": "replay", "model": "echo"});
    thread.send(&format!("% call delegate_task {task}\n% say delegated")).await_answer();
    thread.task(&thread.view().tasks[0].id).await_delivery(DeliveryState::Delivered);
    assert!(thread.runs()[3].answer().ends_with("[completed]:\ntwo findings"));
}

#[test]
fn an_interrupt_ends_the_command_and_the_conversation_survives_a_crash() {
    let lab = Lab::start(&[PI]);
    let thread = lab.thread_in(PI, RuntimeMode::FullAccess);
    thread.update(|thread| thread.instructions = Some("Costs $5 in quince.".into())).unwrap();
    assert_eq!(thread.send("marmalade\n% knows Costs $5 in quince").await_answer(), "yes");

    let run = thread.send("% run echo $$ > pid; sleep 600");
    let pid = until_some("the command", || {
        fs::read_to_string(lab.work().join("pid")).ok()?.strip_suffix('\n')?.parse().ok()
    });
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    until("the command to end", || !is_alive(pid));

    lab.restart(Signal::KILL);
    assert_eq!(thread.send("% knows marmalade").await_answer(), "yes");
}

#[test]
fn a_failure_has_its_class_and_a_lost_session_is_noticed() {
    let lab = Lab::start(&[PI]);
    let thread = lab.thread(PI);
    for (cause, class) in
        [("login", FailureClass::NotLoggedIn), ("overload", FailureClass::Overloaded)]
    {
        let failure = thread.send(&format!("% refuse {cause}")).await_failure();
        assert_eq!(failure.class, class, "{failure:?}");
    }

    lab.shut_down(Signal::TERM);
    fs::remove_dir_all(lab.root().join(".pi/agent/sessions")).unwrap();
    lab.boot();
    let run = thread.send("% say anew");
    assert_eq!(run.await_answer(), "anew");
    assert_eq!(run.notices().len(), 1, "the lost session's");
}
