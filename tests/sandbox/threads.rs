//! All that comes from a sandboxed thread or job is confined too.

use serde_json::json;

use super::{Confined, prompt};
use crate::harness::until;

const ESCAPE: &str = "touch ~/escaped 2>/dev/null || echo confined";

#[test]
fn tasks_and_forks_are_confined_and_a_terminal_is_refused() {
    let Some(rouse) = Confined::start("") else { return };
    let delegate = |isolation: &str| {
        // The marks are split, so that the agent does not take them for the end of its own script.
        let task = format!(
            "<s''h>{ESCAPE} >{isolation}; git add {isolation}; git commit -qm {isolation}</s''h>"
        );
        format!("$AGENT tool delegate_task '{}'\n", json!({"task": task, "isolation": isolation}))
    };
    rouse.first("lead", "--sandbox --worktree", &(delegate("shared") + &delegate("worktree")));
    rouse.run("wait lead").ok();
    for (task, file) in [("lead/1", "shared"), ("lead/2", "worktree")] {
        assert_eq!(rouse.record(task)["sandbox"], true);
        let folder = rouse.folder(task);
        until("the task's commit", || folder.git(&["log", "--format=%s"]).contains(file));
        assert_eq!(folder.read(file).unwrap(), "confined\n");
    }
    rouse.run("fork lead --name copy").ok();
    assert_eq!(rouse.next("copy", ESCAPE), "confined");
    assert!(rouse.run("attach lead").stderr.contains("is sandboxed"));
    assert!(!rouse.has("escaped"));
}

#[test]
fn a_thread_that_is_older_than_the_projects_setting_is_confined_from_its_next_turn() {
    let Some(rouse) = Confined::start("") else { return };
    assert_eq!(rouse.first("old", "--worktree", "touch ~/before && echo free"), "free");
    rouse.set_project("sandbox = true");
    rouse.restart(crate::harness::Signal::TERM);
    assert_eq!(rouse.next("old", ESCAPE), "confined");
    assert_eq!(rouse.record("old")["sandbox"], true);
}

#[test]
fn a_jobs_setup_and_check_are_confined_and_its_conflict_is_resolved_inside() {
    let note =
        |step: &str| format!("echo {step} $({ESCAPE}) $(git log -1 --format=%s) >>~/notes/log");
    let [setup, check] = ["setup", "check"].map(|step| json!(["sh", "-c", note(step)]));
    let settings = format!("sandbox_write = ['~/notes']\nsetup = {setup}\ncheck = {check}");
    let Some(rouse) = Confined::start(&settings) else { return };
    let script = "echo mine >a.txt; git commit -qam Mine; touch ~/notes/ready
        until test -e ~/notes/go; do sleep 0.05; done";
    rouse.cli(&["job", "add", &prompt(script), "--name", "fix", "--sandbox", "--fixes", "0"]).ok();
    until("the agent's commit", || rouse.has("notes/ready"));
    let project = rouse.project();
    project.write("a.txt", "theirs\n");
    project.commit("Theirs");
    rouse.put("notes/go", "");
    assert_ne!(rouse.run("job wait").code, Some(0), "a conflict needs a fix");

    let script = "git merge -q main; echo both >a.txt; git commit -qam Both; git status --short";
    rouse.next("fix", script);
    rouse.run("job wait").ok();
    assert_eq!(project.read("a.txt").unwrap(), "both\n");
    let log = rouse.repo_at(rouse.root()).read("notes/log").unwrap();
    assert!(
        log.starts_with("setup confined Start\nsetup confined ")
            && log.contains("\ncheck confined "),
        "{log}"
    );
    assert!(!rouse.has("escaped"));
}

#[test]
fn the_sandbox_is_refused_on_another_host() {
    let rouse = Confined::without_bwrap("[hosts.box]\ncommand = ['sh', '-c', 'touch ~/reached']");
    let output = rouse.cli(&["run", "hello", "--sandbox", "--host", "box"]);
    assert!(output.stderr.contains("works only on this machine"), "{output:#?}");
    assert!(!rouse.has("reached"));
}
