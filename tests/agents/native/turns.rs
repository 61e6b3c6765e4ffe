//! What a turn shows, and what the model is given.

use std::fs;

use rouse_api::{NodeKind, RuntimeMode, Status, Usage};
use serde_json::json;

use super::{Lab, await_file, pick, processes};
use crate::agents::mock::{CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS};

on_both! {
    a_turn_shows_its_thought_command_edit_answer_and_cost,
    a_plan_is_shown,
    with_no_config_the_command_line_just_works,
    a_prompt_reaches_the_model_as_it_was_written,
    a_model_and_instructions_can_be_changed_and_taken_back,
    an_agent_gets_the_login_but_no_session_of_another_and_no_token,
}

fn a_turn_shows_its_thought_command_edit_answer_and_cost(agent: &str) {
    let lab = Lab::start(&[agent]);
    let note = lab.work().join("note.txt");
    let run = lab.thread_in(agent, RuntimeMode::FullAccess).send(&format!(
        "% think let me see\n% run echo one; sleep 0.3; echo two\n% create {} hello\n% say all done",
        note.display()
    ));

    assert_eq!(run.await_answer(), "all done");
    assert_eq!(run.nodes(NodeKind::Reasoning)[0].text.as_deref(), Some("let me see"));
    let [command, edit] = &run.nodes(NodeKind::ToolCall)[..] else { panic!("not two calls") };
    assert_eq!(command.title.as_deref(), Some("echo one; sleep 0.3; echo two"));
    assert_eq!(command.output.as_deref().map(str::trim), Some("one\ntwo"));
    assert!(
        edit.diff.as_ref().unwrap().ends_with("note.txt\n@@ -0,0 +1,1 @@\n+hello\n"),
        "{edit:?}"
    );
    assert_eq!([command.status, edit.status], [Status::Completed; 2]);
    assert_eq!(fs::read_to_string(note).unwrap(), "hello\n");
    let input_tokens = 3 * (INPUT_TOKENS - CACHED_TOKENS);
    let usage = run.get().usage.unwrap();
    let tokens =
        Usage { cached_tokens: 3 * CACHED_TOKENS, ..Usage::new(input_tokens, 3 * OUTPUT_TOKENS) };
    assert_eq!(Usage { cost_usd: None, ..usage }, tokens);
    assert_eq!(usage.cost_usd.is_some(), agent == crate::agents::CLAUDE);
    assert_eq!(run.notices(), [""; 0]);
}

fn a_plan_is_shown(agent: &str) {
    let lab = Lab::start(&[agent]);
    let plan = json!({"plan": [{"step": "write tests", "status": "in_progress"}]});
    let run = lab.thread(agent).send(&pick(
        agent,
        format!("% call update_plan {plan}"),
        [
            r#"% call ToolSearch {"query": "select:TaskCreate,TaskUpdate"}"#,
            r#"% call TaskCreate {"subject": "write tests", "description": "all of them"}"#,
            r#"% call TaskUpdate {"taskId": "1", "status": "in_progress"}"#,
        ]
        .join("\n"),
    ));

    run.await_status(Status::Completed);
    let [plan] = &run.nodes(NodeKind::Plan)[..] else { panic!("not one plan: {}", run.answer()) };
    assert!(plan.text.as_ref().unwrap().contains("write tests"), "{plan:?}");
}

fn with_no_config_the_command_line_just_works(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    assert_eq!(lab.cli(&["run", "% say hello there"]).ok(), "hello there\n");

    let report = lab.run("doctor").ok();
    let version = pick(agent, "0.177.3", "2.1.358");
    assert!(report.lines().any(|line| line.contains(agent) && line.contains(version)), "{report}");
}

fn a_prompt_reaches_the_model_as_it_was_written(agent: &str) {
    let lab = Lab::start(&[agent]);
    fs::write(lab.work().join("private.txt"), "marmalade").unwrap();
    let thread = lab.thread(agent);
    for prompt in ["/tmp is full", "/clear", "!touch x", "--help", "see @private.txt\u{2028}é"] {
        assert_eq!(thread.send(prompt).await_answer(), format!("echo: {prompt}"));
    }
    assert_eq!(thread.send("% knows marmalade").await_answer(), "no");
}

fn a_model_and_instructions_can_be_changed_and_taken_back(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    let model = || lab.model.calls().pop().unwrap()["model"].clone();
    thread.update(|it| it.instructions = Some("Write in French.".into())).unwrap();
    assert_eq!(thread.send("% knows Write in French.").await_answer(), "yes");
    let default = model();

    thread.update(|it| it.instructions = Some("Write in Welsh.".into())).unwrap();
    thread.update(|it| it.model = Some("bigger".into())).unwrap();
    assert_eq!(thread.send("% knows Write in Welsh.").await_answer(), "yes");
    assert_eq!(model(), "bigger");

    thread.update(|it| it.model = Some(String::new())).unwrap();
    thread.send("and now?").await_answer();
    assert_eq!(model(), default);
}

fn an_agent_gets_the_login_but_no_session_of_another_and_no_token(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    for name in ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "CODEX_SANDBOX"] {
        lab.set_env(name, "of-another-session");
    }
    lab.boot();
    let run = lab.thread_in(agent, RuntimeMode::FullAccess).send("% run env > env.txt");
    run.await_status(Status::Completed);

    let processes = processes(&lab);
    let (server, _) = processes.iter().find(|(_, args)| args.ends_with("rouse mcp")).unwrap();
    let environ = fs::read_to_string(format!("/proc/{server}/environ")).unwrap();
    let token = environ.split('\0').find_map(|entry| entry.strip_prefix("ROUSE_TOKEN=")).unwrap();
    let shell = await_file(&lab, "env.txt");
    assert!(!shell.contains("of-another-session") && !shell.contains(token), "{shell}");
    assert!(processes.iter().all(|(_, args)| !args.contains(token)), "{processes:?}");
}
