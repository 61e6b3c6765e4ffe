//! Each failure has its class and its cure, and a usage limit is no failure.

use std::fs;

use rouse_api::{FailureClass, HoldReason, Status};

use super::{Lab, delegate, other_than, pick};
use crate::harness::{Signal, until_some};

on_both! {
    a_refusal_by_the_model_has_a_class_and_a_cure,
    with_no_login_the_run_fails_before_its_prompt_is_sent,
    a_usage_limit_holds_the_queue_until_its_reset_across_a_restart,
    a_child_at_its_usage_limit_is_not_finished,
    a_threads_path_finds_an_agent_that_the_daemon_cannot,
}

fn a_refusal_by_the_model_has_a_class_and_a_cure(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    for (refusal, class, cure) in [
        ("login", FailureClass::NotLoggedIn, pick(agent, "`codex login`", "`claude auth login`")),
        ("overload", FailureClass::Overloaded, "try again"),
        ("length", FailureClass::ContextFull, "a new thread"),
    ] {
        let run = thread.send(&format!("% refuse {refusal}"));
        let failure = run.await_failure();
        assert!(failure.class == class && failure.message.contains(cure), "{failure:?}");
        assert_eq!(run.answer(), "");
    }
}

fn with_no_login_the_run_fails_before_its_prompt_is_sent(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    lab.remove_env("CLAUDE_CODE_OAUTH_TOKEN");
    if let Ok(config) = fs::read_to_string(lab.root().join(".codex/config.toml")) {
        let config = config.replace("env_key = \"MOCK_API_KEY\"", "requires_openai_auth = true");
        lab.write(".codex/config.toml", config);
    }
    lab.boot();

    assert_eq!(lab.thread(agent).send("hello").await_failure().class, FailureClass::NotLoggedIn);
    assert_eq!(lab.model.calls().len(), 0);
    let report = lab.run("doctor").stdout;
    assert!(report.contains(pick(agent, "`codex login`", "`claude auth login`")), "{report}");
}

fn a_usage_limit_holds_the_queue_until_its_reset_across_a_restart(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    let runs =
        ["% limit 6\n% say cut", "% say one", "% say two", "% say three"].map(|it| thread.send(it));
    let hold = until_some("a hold", || thread.view().thread.hold);
    assert_eq!(hold.reason, HoldReason::UsageLimit);
    assert!(hold.until.unwrap() >= lab.model.reset(6).into(), "{hold:?}");

    lab.restart(Signal::KILL);
    assert_eq!(runs.each_ref().map(|run| run.await_answer()), ["cut", "one", "two", "three"]);
    assert!(runs.is_sorted_by_key(|run| run.get().completed_at));
    assert_eq!(runs[0].attempts().len(), 2);
}

fn a_child_at_its_usage_limit_is_not_finished(agent: &str) {
    let lab = Lab::start(&[agent, other_than(agent)]);
    let lead = lab.thread(other_than(agent));
    lead.send(&delegate(agent, "% limit 3600\n% say done")).await_answer();
    let task = lead.task(&lead.view().tasks[0].id);

    let hold = until_some("a hold", || task.child().view().thread.hold);
    let late = jiff::Timestamp::from(hold.until.unwrap()).duration_since(lab.model.reset(3600));
    assert!((0..120).contains(&late.as_secs()), "{hold:?}");
    assert_eq!((task.get().status, task.delivery()), (Status::Running, None));
    assert_eq!(lead.held_for(), None);
}

fn a_threads_path_finds_an_agent_that_the_daemon_cannot(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    lab.configure(&format!("[providers.mine]\nplugin = '{agent}'"));
    lab.set_env("PATH", lab.root().join("nowhere"));
    lab.boot();

    let failure = lab.thread("mine").send("hello").await_failure();
    assert_eq!(failure.class, FailureClass::NotInstalled);
    assert!(failure.message.contains(agent) && failure.message.contains("nowhere"), "{failure:?}");

    let thread = lab.thread_with(|thread| {
        thread.model_selection.instance_id = agent.into();
        thread.path = Some(lab.bin().display().to_string());
    });
    assert_eq!(thread.send("hello").await_answer(), "echo: hello");
}
