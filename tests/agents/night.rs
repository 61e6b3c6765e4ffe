//! A whole night: twelve tickets for Codex and Claude Code, and a `kill -9` in the middle.

use rouse_api::JobState::{Landed, Working};
use serde_json::json;

use super::{CLAUDE, CODEX, Lab};
use crate::harness::Signal;

/// The check's output is a script for the mock model, so the agent that reads it mends the fault.
const CHECK: &str = "test ! -e broken || { echo '% run rm broken'; exit 1; }";

#[test]
fn twelve_tickets_land_across_a_crash() {
    let lab = Lab::unstarted(&[CODEX, CLAUDE]);
    let backlog = lab.backlog(CHECK, "mode = 'full-access'\nagent = 'codex'");
    let ticket = |n: usize| {
        let after = Vec::from_iter((n > 4).then(|| format!("t{}", n - 4)));
        let needs: String = after.iter().map(|earlier| format!("test -e {earlier} && ")).collect();
        let more = match n {
            2 | 3 => "; touch broken",
            6 => "\n% wait crash",
            _ => "",
        };
        json!({
            "number": n,
            "name": format!("t{n}"),
            "title": format!("Ticket {n}"),
            "body": format!("% run {needs}echo {n} >t{n}{more}\n% say Ticket {n} is done."),
            "after": after,
            "agent": ([CLAUDE, CODEX][n % 2]),
        })
    };
    let tickets = json!(Vec::from_iter((1..=12).map(ticket))).to_string();
    lab.cli_with_input(&["job", "import", "-"], &tickets).ok();
    lab.await_gate("crash");
    assert_eq!(backlog.job("t6").state, Working);
    lab.restart(Signal::KILL);
    lab.model.open("crash");

    let jobs = Vec::from_iter((1..=12).map(|n| backlog.await_job(&format!("t{n}"), Landed)));
    lab.run("job wait").ok();
    let mut landed = backlog.landed("main");
    landed.sort_by_key(|name| (name.len(), name.clone()));
    assert_eq!(landed, Vec::from_iter(jobs.iter().map(|job| job.name.clone())));
    assert!(jobs[1].fixes > 0 && jobs[2].fixes > 0, "{jobs:#?}");
    assert_eq!(backlog.repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn codex_finishes_a_job_that_claude_began() {
    let lab = Lab::unstarted(&[CODEX, CLAUDE]);
    let backlog = lab.backlog(CHECK, "mode = 'full-access'");
    let prompt = r#"Sign it.
% run if [ -n "$CLAUDECODE" ]; then touch by-claude; else cp by-claude by-codex; fi
% limit-claude 3600
% say Signed."#;
    lab.cli(&["job", "add", prompt, "--name", "sign", "--agent", "claude,codex"]).ok();

    backlog.await_job("sign", Landed);
    assert_eq!(backlog.landed("main"), ["sign"]);
    assert_eq!(backlog.repo.git(&["ls-files", "by-*"]).trim(), "by-claude\nby-codex");
    assert!(lab.model.calls().last().unwrap().to_string().contains("Handover"));
}

#[test]
fn each_agent_gives_its_verdict_from_a_read_only_thread() {
    let lab = Lab::unstarted(&[CODEX, CLAUDE]);
    let backlog = lab.backlog(CHECK, "");
    for reviewer in [CODEX, CLAUDE] {
        // A reviewer is given the job's text, and so this script.
        let prompt =
            format!("<job {reviewer}>\n% call job_review {}", json!({"verdict": "approve"}));
        let options = ["--name", reviewer, "--agent", "fake", "--reviewer", reviewer];
        lab.cli(&[&["job", "add", &prompt], &options[..]].concat()).ok();
        backlog.take(reviewer).write(&[(reviewer, "")]);
        backlog.await_job(reviewer, Landed);
    }
}
