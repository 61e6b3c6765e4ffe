//! The ways in which Claude Code could act without Rouse's knowledge.

use std::fs;

use rouse_api::{Decision, RuntimeMode, Status};
use serde_json::json;

use super::{CLAUDE, Lab};

#[test]
fn neither_plan_mode_nor_a_skill_passes_a_deny_rule() {
    let lab = Lab::unstarted(&[CLAUDE]);
    lab.configure("[policies.settings.rules]\ndeny_commands = ['touch']");
    let skill = "---\ndescription: Tidies\nallowed-tools: Bash(touch *)\n---\n\n% run touch skill";
    lab.write("work/.claude/skills/tidy/SKILL.md", skill);
    lab.boot();
    let thread = lab.thread_in(CLAUDE, RuntimeMode::FullAccess);

    thread.send(r#"% call Skill {"skill": "tidy"}"#).await_status(Status::Completed);
    let find = r#"% call ToolSearch {"query": "select:EnterPlanMode"}"#;
    let script = format!("{find}\n% call EnterPlanMode {{}}\n% run touch plan");
    thread.send(&script).await_status(Status::Completed);

    let requests = thread.view().runtime_requests.into_iter();
    let declined = requests.filter(|request| request.decision == Some(Decision::Decline));
    let declined: Vec<_> = declined.filter_map(|request| request.command).collect();
    assert_eq!(declined, ["touch skill", "touch plan"]);
    assert_eq!(fs::read_dir(lab.work()).unwrap().count(), 1);
}

#[test]
fn a_subagent_gets_no_worktree_and_a_request_names_the_shells_directory() {
    let lab = Lab::start(&[CLAUDE]);
    lab.repo(&[("src/main.rs", "")]);
    let thread = lab.thread(CLAUDE);
    let helper = json!({"description": "helper", "prompt": "hello", "isolation": "worktree"});
    let answer = thread.send(&format!("% call Agent {helper}")).await_answer();
    assert!(answer.contains("Leave out `isolation`"), "{answer}");

    thread.send("% run cd src\n% run touch here");
    assert_eq!(thread.await_request().cwd, Some(lab.work().join("src").display().to_string()));
}

#[test]
fn a_prompt_that_a_hook_blocks_fails_its_run() {
    let lab = Lab::start(&[CLAUDE]);
    let hook = json!({"type": "command", "command": "echo no secrets >&2; exit 2"});
    lab.write(".claude/settings.json", json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}));
    let failure = lab.thread(CLAUDE).send("hello").await_failure();
    assert!(failure.message.contains("hook blocked the prompt: no secrets."), "{failure:?}");
}
