//! The real agents in the sandbox, on the mock model.

use rouse_api::JobState::Landed;

use super::allow_bwrap;
use crate::agents::{CLAUDE, CODEX, GEMINI, Lab, OPENCODE, PI};
use crate::harness::Signal;

/// The agent commits, fails to leave the sandbox, and calls a tool, across a restart of the daemon.
fn lands_a_job(agent: &str, settings: &str) {
    let lab = Lab::unstarted(&[agent]);
    let Some(()) = allow_bwrap(&lab) else { return };
    let before = lab.repo_at(lab.root()).read(settings);
    let backlog = lab.backlog("", "mode = 'full-access'\nsandbox = true");
    let prompt = format!(
        "% run echo x >>~/{settings} || echo x >~/escaped || echo confined >made; git add made; \
         git -c user.name=A -c user.email=a@example.com commit -m Made && echo yes >committed\n\
         % wait restart\n% call capabilities {{}}\n% say Done."
    );
    let check = "test -e committed && ! touch ~/escaped";
    lab.cli(&["job", "add", &prompt, "--name", "one", "--agent", agent, "--check", check]).ok();
    lab.await_gate("restart");
    lab.run("daemon restart").ok();
    lab.model.open("restart");
    backlog.await_job("one", Landed);
    assert_eq!(backlog.repo.read("made").unwrap(), "confined\n");
    assert_eq!(lab.repo_at(lab.root()).read(settings), before);
    assert!(lab.run("log one --json").ok().contains("canDelegate"));
}

#[test]
fn codex_lands_a_job() {
    lands_a_job(CODEX, ".codex/config.toml");
}

#[test]
fn claude_lands_a_job() {
    lands_a_job(CLAUDE, ".claude/settings.json");
}

/// Returns whether the first turn could write to its directory.
fn resumes(agent: &str, mode: &str) -> Option<bool> {
    let lab = Lab::unstarted(&[agent]);
    allow_bwrap(&lab)?;
    lab.boot();
    let prompt = "% run echo $((6 * 7))-ran; touch made || true";
    let answer = lab
        .cli(&["run", prompt, "--name", "one", "--agent", agent, "--sandbox", "--mode", mode])
        .ok();
    assert!(answer.contains("42-ran"), "{answer}");
    let session = || {
        lab.run("show one --json").ok().parse::<serde_json::Value>().unwrap()["sessionId"].take()
    };
    let first = session();
    lab.restart(Signal::TERM);
    assert_eq!(lab.cli(&["send", "one", "% say Second.", "--wait"]).ok().trim(), "Second.");
    assert!(first.is_string() || agent == PI, "{agent}");
    let log = lab.run("log one").ok();
    assert!(!log.contains("conversation"), "{agent} began anew: {log}");
    assert_eq!(session(), first, "{agent}");
    Some(lab.work().join("made").exists())
}

#[test]
fn codexs_own_sandbox_works_inside() {
    assert_ne!(resumes(CODEX, "read-only"), Some(true));
}

#[test]
fn each_other_agent_keeps_its_session() {
    for agent in [CLAUDE, OPENCODE, GEMINI, PI] {
        assert_ne!(resumes(agent, "full-access"), Some(false), "{agent}");
    }
}
