//! From evening to morning, through the command line, with real agents on the mock model.

use super::*;
use crate::agents::{CLAUDE, CODEX, Lab, OPENCODE};

/// A line of the lead's script. The task's answer is a line too, which has the lead merge it.
fn delegate(agent: &str, work: &str) -> String {
    let task = format!("{work}\n% say % call task_merge {}", json!({"taskId": "{task}"}));
    let call = json!({"provider": agent, "title": agent, "isolation": "worktree", "task": task});
    format!("% call delegate_task {call}\n")
}

#[test]
fn a_nights_work_needs_one_decision_and_never_risks_the_users_own() {
    let lab = Lab::unstarted(&[CLAUDE, CODEX, OPENCODE]);
    let notifier = Notifier(&lab);
    lab.save("config.toml", notifier.config());
    let repo = project(&lab);
    repo.write("a.txt", lines(&[(19, "staged")]));
    repo.git(&["add", "a.txt"]);
    repo.write("notes.txt", "untracked\n");
    let users_own = || (git_state(&repo), repo.read("a.txt"), repo.read("notes.txt"));
    let in_the_evening = users_own();

    let plan = [
        delegate(CODEX, "% create api.txt the api"),
        delegate(CLAUDE, "% create docs.txt the docs"),
        delegate(OPENCODE, "% run touch schema.txt"),
        "% say I handed out three tasks.".into(),
    ];
    let options = "--agent claude --name night --worktree --mode auto-accept-edits \
        --budget 500000 --delivery batch";
    let plan = plan.concat();
    lab.cli(&["new", &plan].into_iter().chain(options.split(' ')).collect::<Vec<_>>()).ok();

    notifier.await_notices(&["needs_approval night/3"]);
    assert!(notifier.notices()[0]["summary"].as_str().unwrap().contains("touch schema.txt"));
    lab.run("approve night").ok();
    lab.run("wait night").ok();
    notifier.await_notices(&["needs_approval night/3", "finished night"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "M  a.txt\n?? notes.txt\n");

    let listing = lab.run("ls").ok();
    let rows: Vec<Vec<_>> = listing.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[1][..3], ["night", CLAUDE, "idle"], "{listing}");
    assert_eq!([rows[2][2], rows[3][2], rows[4][2]], [CODEX, CLAUDE, OPENCODE], "{listing}");
    assert!(rows[1][4].ends_with("/500k"), "{listing}");
    let spent = |name| lab.find(name).view().thread.tokens;
    let tasks = ["night/1", "night/2", "night/3"].map(spent);
    assert!(!tasks.contains(&0) && spent("night") > tasks.iter().sum(), "{listing}");

    let all_three = "api.txt\ndocs.txt\nschema.txt\n";
    assert!(lab.run("diff night").ok().contains("\n+the api\n"));
    assert_eq!(lab.run("diff night --name-only").ok(), all_three);
    lab.cli(&["send", "night", "% create regret.txt a bad idea", "--wait"]).ok();
    assert_eq!(lab.run("rollback night").ok(), "regret.txt\n");
    assert_eq!(lab.run("merge night").ok(), all_three);
    assert_eq!(repo.read("docs.txt").unwrap(), "the docs\n");
    assert_eq!(users_own(), in_the_evening);
}
