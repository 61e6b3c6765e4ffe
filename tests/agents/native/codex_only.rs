//! What only Codex does: leave its sandbox, ask without waiting, and archive a session.

use rouse_api::{Decision, RequestKind, Status};
use serde_json::json;

use super::{CODEX, Lab, answer_question, subagent};
use crate::harness::{Signal, until};

#[test]
fn leaving_the_sandbox_needs_a_person_even_for_an_allowed_command() {
    let lab = Lab::unstarted(&[CODEX]);
    lab.configure("[policies.settings.rules]\nallow_commands = ['touch']");
    lab.boot();
    let thread = lab.thread(CODEX);
    let call = json!({"cmd": "touch outside", "workdir": lab.root(),
        "sandbox_permissions": "require_escalated", "justification": "It is needed"});
    let run = thread.send(&format!("% call exec_command {call}"));

    let request = thread.await_request();
    assert_eq!(request.title, "Run outside the sandbox: touch outside");
    assert_eq!(request.cwd, Some(lab.root().display().to_string()));
    thread.decide(Decision::Decline);
    run.await_status(Status::Completed);
    assert!(!lab.root().join("outside").exists());
}

#[test]
fn a_real_models_question_keeps_the_run_open_for_its_answer() {
    let lab = Lab::start(&[CODEX]);
    let thread = lab.thread_on(CODEX, Some("gpt-6.3-astra"));
    let questions = json!({"questions": [{"title": "Which colour?", "options": ["red", "blue"]}]});
    let run = thread.send(&format!("% call request_user_input_async {questions}\n% say waiting"));
    until("the turn's last words", || run.answer().ends_with("waiting"));

    let request = answer_question(&thread, "teal");
    assert_eq!(request.kind, RequestKind::Question);
    assert_eq!(request.questions[0].options, ["red", "blue"]);
    let answer = run.await_answer();
    assert!(answer.ends_with("echo: > Which colour?\nteal"), "{answer}");
}

#[test]
fn wait_returns_when_a_subagent_ends_between_turns() {
    let lab = Lab::start(&[CODEX]);
    let thread = lab.thread(CODEX);
    let helper = subagent(CODEX, "% wait helper\n% say helped");
    thread.send(&format!("{helper}\n% say started")).await_answer();
    lab.await_gate("helper");
    assert!(thread.view().thread.subagents_running);

    let (waiting, before) = (lab.cli_in_background(&["wait", &thread.id]), lab.sequence());
    lab.model.open("helper");
    assert_eq!(waiting.finish().ok(), "started\n");
    assert!(lab.sequence() > before, "no event told of the subagent's end");
}

#[test]
fn a_session_that_was_archived_in_codex_is_resumed() {
    let lab = Lab::start(&[CODEX]);
    let thread = lab.thread(CODEX);
    thread.send("the word is quince").await_answer();
    lab.shut_down(Signal::TERM);
    let id = lab.model.calls()[0]["prompt_cache_key"].as_str().unwrap().to_owned();
    let archived = lab.program("codex").args(["archive", &id]).output().unwrap();
    assert!(archived.status.success(), "{archived:?}");
    lab.boot();

    let run = thread.send("% knows quince");
    assert_eq!((&*run.await_answer(), run.notices()), ("yes", Vec::new()));
}
