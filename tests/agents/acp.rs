//! opencode and Gemini CLI, through the Agent Client Protocol. Each takes seconds to start, so a
//! story covers several promises.

use std::fs;

use rouse_api::{Decision, DeliveryState, FailureClass, HoldReason, NodeKind, RuntimeMode, Status};

use serde_json::{Value, json};

use super::{GEMINI, Lab, OPENCODE};
use crate::harness::{Signal, is_alive, until, until_some};

/// Makes each story, a function of the agent's name, a test of both.
macro_rules! on_both {
    ($($story:ident),* $(,)?) => {
        mod opencode {
            $(#[test] fn $story() { super::$story(super::OPENCODE) })*
        }
        mod gemini {
            $(#[test] fn $story() { super::$story(super::GEMINI) })*
        }
    };
}

on_both! {
    a_turn_is_shown_whole_and_nothing_happens_unasked,
    read_only_holds_against_the_agents_own_settings,
    a_lead_delegates_unasked_and_is_woken_with_the_result,
    an_interrupt_ends_the_command_and_the_conversation_survives_a_crash,
    a_failure_has_its_class_and_the_thread_goes_on,
}

/// Gemini is not told to trust the folder, since the plugin must do that.
fn unstarted(agent: &str) -> Lab {
    let lab = Lab::unstarted(&[agent]);
    lab.remove_env("GEMINI_CLI_TRUST_WORKSPACE");
    lab
}

fn start(agent: &str) -> Lab {
    let lab = unstarted(agent);
    lab.boot();
    lab
}

fn settings_file(agent: &str) -> &'static str {
    if agent == GEMINI { ".gemini/settings.json" } else { ".config/opencode/opencode.json" }
}

fn settings(lab: &Lab, agent: &str) -> Value {
    serde_json::from_slice(&fs::read(lab.root().join(settings_file(agent))).unwrap()).unwrap()
}

fn a_turn_is_shown_whole_and_nothing_happens_unasked(agent: &str) {
    let lab = start(agent);
    let (thread, note) = (lab.thread(agent), lab.work().join("note.txt"));
    let run = thread.send(&format!(
        "% think let me see\n% run touch yes; echo made\n% run touch no\n% create {} hello\n% say done",
        note.display()
    ));

    assert_eq!(thread.await_request().command.as_deref(), Some("touch yes; echo made"));
    thread.decide(Decision::Accept);
    assert_eq!(thread.await_request().command.as_deref(), Some("touch no"));
    thread.decide(Decision::Decline);
    assert_eq!(thread.await_request().paths, [note.display().to_string()]);
    thread.decide(Decision::AcceptForSession);

    assert_eq!(run.await_answer(), "done");
    assert_eq!(["yes", "no"].map(|name| lab.work().join(name).exists()), [true, false]);
    assert_eq!(fs::read_to_string(note).unwrap(), "hello\n");
    assert_eq!(run.nodes(NodeKind::Reasoning)[0].text.as_deref(), Some("let me see"));
    let [made, declined, edit] = &run.nodes(NodeKind::ToolCall)[..] else { panic!("not 3 calls") };
    assert_eq!(made.output.as_deref().map(str::trim), Some("made"));
    assert_eq!([made.status, declined.status], [Status::Completed, Status::Failed]);
    assert!(edit.diff.as_ref().unwrap().ends_with("+hello\n"), "{edit:?}");
    assert!(run.get().usage.is_some_and(|usage| usage.output_tokens > 0));

    for prompt in ["/tmp is full", "/help"] {
        let answer = thread.send(prompt).await_answer();
        assert!(answer.starts_with("echo: ") && answer.ends_with(prompt), "{answer}");
    }
}

fn read_only_holds_against_the_agents_own_settings(agent: &str) {
    let lab = unstarted(agent);
    let mut own = settings(&lab, agent);
    if agent == GEMINI {
        own["general"]["defaultApprovalMode"] = "auto_edit".into();
    } else {
        own["$schema"] = "kept".into();
        own["permission"] = json!({"*": "allow", "bash": {"touch *": "allow"}, "edit": "allow"});
    }
    lab.write(settings_file(agent), &own);
    lab.boot();
    let thread = lab.thread_in(agent, RuntimeMode::ReadOnly);

    let edit = thread.send(&format!("% create {}/edited x", lab.work().display()));
    edit.await_status(Status::Completed);
    let command = thread.send("% run touch touched");
    thread.decide(Decision::Decline);
    command.await_status(Status::Completed);

    assert_eq!(fs::read_dir(lab.work()).unwrap().count(), 0);
    assert_eq!(settings(&lab, agent), own);
}

fn a_lead_delegates_unasked_and_is_woken_with_the_result(agent: &str) {
    let lab = start(agent);
    let lead = lab.thread(agent);
    let task = json!({"task": "two findings", "provider": "replay", "model": "echo"});
    lead.send(&format!("% call delegate_task {task}\n% say delegated")).await_answer();

    lead.task(&lead.view().tasks[0].id).await_delivery(DeliveryState::Delivered);
    assert!(lead.runs()[1].answer().ends_with("[completed]:\ntwo findings"));
    assert_eq!(lead.view().runtime_requests, []);
}

fn an_interrupt_ends_the_command_and_the_conversation_survives_a_crash(agent: &str) {
    let lab = start(agent);
    let thread = lab.thread_in(agent, RuntimeMode::FullAccess);
    thread.update(|thread| thread.instructions = Some("Costs $5 in quince.".into())).unwrap();
    assert_eq!(thread.send("marmalade\n% knows Costs $5 in quince").await_answer(), "yes");

    let run = thread.send("% run echo $$ > pid; sleep 600");
    let pid = until_some("the command", || {
        fs::read_to_string(lab.work().join("pid")).ok()?.strip_suffix('\n')?.parse().ok()
    });
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    until("the command to end", || !is_alive(pid));

    thread.update(|thread| thread.instructions = Some("Prefer damson.".into())).unwrap();
    lab.restart(Signal::KILL);
    for known in ["marmalade", "damson"] {
        assert_eq!(thread.send(&format!("% knows {known}")).await_answer(), "yes", "{known}");
    }
}

fn a_failure_has_its_class_and_the_thread_goes_on(agent: &str) {
    let lab = start(agent);
    let thread = lab.thread(agent);
    let failure = thread.send("% refuse login").await_failure();
    assert_eq!(failure.class, FailureClass::NotLoggedIn, "{failure:?}");
    assert!(failure.message.contains(&format!("Log in with `{agent}")), "{failure:?}");

    lab.shut_down(Signal::TERM);
    let sessions = if agent == GEMINI { ".gemini/tmp" } else { ".local/share/opencode" };
    fs::remove_dir_all(lab.root().join(sessions)).unwrap();
    lab.boot();
    let run = thread.send("% say anew");
    assert_eq!(run.await_answer(), "anew");
    assert_eq!(run.notices().len(), 1, "the lost session's");
}

#[test]
fn geminis_usage_limit_holds_the_queue_until_its_reset() {
    let lab = start(GEMINI);
    let thread = lab.thread(GEMINI);
    thread.send("% limit 7200");
    let next = thread.send("% say next");

    until("the hold", || thread.held_for() == Some(HoldReason::UsageLimit));
    let until = thread.view().thread.hold.unwrap().until.unwrap();
    let reset = lab.model.reset(7200).as_millisecond().unsigned_abs();
    assert!(until.0.abs_diff(reset) < 120_000, "{until:?}");
    assert_eq!(next.status(), Status::Queued);
}

#[test]
fn opencode_waits_out_a_usage_limit_by_itself() {
    let lab = start(OPENCODE);
    let thread = lab.thread(OPENCODE);
    assert_eq!(thread.send("% limit 1\n% say after").await_answer(), "after");
}
