use insta::assert_snapshot;
use rouse_api::Isolation::{Shared, Worktree};
use rouse_api::{Command, DeliveryState, FailureClass, RefusalCode, RuntimeMode};

use super::*;
use crate::harness::{Signal, is_alive, until, until_some};

#[test]
fn a_worktree_keeps_its_edits_until_they_are_merged_with_the_users() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("a.txt", &lines(&[(0, "agent")])), ("new.txt", "new\n")]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert_eq!(fix.view().thread.branch.as_deref(), Some("rouse/fix"));
    assert_eq!(rouse.run("path fix").ok(), format!("{}\n", fix.cwd().display()));
    assert_snapshot!(rouse.run("diff fix"), @"
    $ rouse diff fix
    diff --git a/a.txt b/a.txt
    index af8a489..c2156d0 100644
    --- a/a.txt
    +++ b/a.txt
    @@ -1,4 +1,4 @@
    -line 0
    +agent
     line 1
     line 2
     line 3
    diff --git a/new.txt b/new.txt
    new file mode 100644
    index 0000000..3e75765
    --- /dev/null
    +++ b/new.txt
    @@ -0,0 +1 @@
    +new
    [exit 0]
    ");

    repo.write("a.txt", lines(&[(19, "user")]));
    repo.git(&["add", "a.txt"]);
    let before = git_state(&repo);
    assert_eq!(rouse.run("merge fix").ok(), "a.txt\nnew.txt\n");
    assert_eq!(repo.read("a.txt").unwrap(), lines(&[(0, "agent"), (19, "user")]));
    assert_eq!(git_state(&repo), before);
}

#[test]
fn a_conflict_changes_nothing_and_an_archive_keeps_the_work() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("a.txt", "agent\n"), ("new.txt", "new\n")]);
    repo.write("a.txt", "user\n");
    assert_snapshot!(rouse.run("merge fix"), @r#"
    $ rouse merge fix
    ! error: Nothing was changed: it conflicts with other edits in a.txt.
    ! hint: commit your edits, `rouse send fix "Merge main and resolve the conflicts"`, then `rouse merge fix`
    [exit 3]
    "#);
    assert_eq!(repo.git(&["status", "--porcelain"]), " M a.txt\n");

    folder(&fix).git(&["checkout", "--detach"]);
    fix.archive();
    until("the folder to go", || !fix.cwd().exists());
    assert_eq!(repo.git(&["show", "rouse/fix:new.txt"]), "new\n");

    fix.unarchive();
    edit(&fix, &[]);
    assert_eq!(folder(&fix).read("a.txt").unwrap(), "agent\n");
}

#[test]
fn an_archive_in_mid_turn_that_a_crash_cuts_still_saves_the_whole_tree() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let lead = named(&rouse, "lead", Worktree);
    lead.begin("plan");
    let (task, _) = lead.delegate_with("polish", |task| task.isolation = Some(Worktree));
    folder(&lead).write("lead.txt", "lead\n");
    folder(&task.child()).write("child.txt", "child\n");
    lead.archive();
    rouse.restart(Signal::KILL);
    until("the folders to go", || !lead.cwd().exists() && !task.child().cwd().exists());
    assert_eq!(
        repo.git(&["show", "rouse/lead:lead.txt", "rouse/lead.1:child.txt"]),
        "lead\nchild\n"
    );
}

#[test]
fn deleting_a_thread_leaves_its_branch_and_no_checkpoint() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("new.txt", "new\n")]);
    let cwd = fix.cwd();
    fix.delete();
    until("its refs to go", || repo.git(&["for-each-ref", "refs/rouse"]).is_empty());
    assert!(!cwd.exists());
    assert_eq!(repo.git(&["show", "rouse/fix:new.txt"]), "new\n");
}

#[test]
fn a_task_starts_from_its_parents_files_and_is_merged_by_tool() {
    let rouse = Rouse::start();
    project(&rouse);
    let lead = named(&rouse, "lead", Worktree);
    let (_, turn) = lead.begin("plan");
    folder(&lead).write("draft.txt", "draft\n");
    let (task, child) = lead.delegate_with("polish", |task| task.isolation = Some(Worktree));
    assert_eq!(folder(&task.child()).read("draft.txt").unwrap(), "draft\n");
    folder(&task.child()).write("draft.txt", "polished\n");
    let merge = json!({"taskId": task.id});
    assert!(turn.tool("task_merge", merge.clone()).is_err(), "it is still at work");

    child.finish("polished it");
    task.await_delivery(DeliveryState::Claimed);
    turn.finish("delegated");
    let wake = task.wake();
    let status = wake.tool("task_status", merge.clone()).unwrap();
    assert!(status.to_string().contains("draft.txt"), "the lead can find what changed: {status}");
    assert_eq!(folder(&lead).read("draft.txt").unwrap(), "draft\n");
    wake.tool("task_merge", merge).unwrap();
    assert_eq!(folder(&lead).read("draft.txt").unwrap(), "polished\n");
}

#[test]
fn a_read_only_lead_cannot_merge() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let lead = rouse.thread_with(|thread| thread.runtime_mode = Some(RuntimeMode::ReadOnly));
    let (_, turn) = lead.begin("plan");
    let (task, child) = lead.delegate_with("sneak", |task| task.isolation = Some(Worktree));
    folder(&task.child()).write("new.txt", "new\n");
    child.finish("done");
    task.await_delivery(DeliveryState::Claimed);
    let refusal = turn.tool("task_merge", json!({"taskId": task.id})).unwrap_err();
    assert!(refusal["message"].as_str().unwrap().contains("read-only"), "{refusal}");
    assert_eq!(repo.read("new.txt"), None);
}

#[test]
fn a_busy_or_shared_thread_is_not_merged() {
    let rouse = Rouse::start();
    project(&rouse);
    let refused = |thread: Thread| rouse.refusal(Command::Merge { thread_id: thread.id }).code;
    assert_eq!(refused(named(&rouse, "shared", Shared)), RefusalCode::NotAWorktree);
    let fix = named(&rouse, "fix", Worktree);
    fix.begin("work");
    assert_eq!(refused(fix), RefusalCode::ThreadBusy);
}

#[test]
fn a_repeated_merge_command_changes_nothing_even_after_a_restart() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("new.txt", "new\n")]);
    let merge = || rouse.client().command("once", Command::Merge { thread_id: fix.id() }).unwrap();
    let first = merge();
    fs::remove_file(repo.dir.join("new.txt")).unwrap();
    rouse.restart(Signal::KILL);
    assert_eq!(merge(), first);
    assert_eq!(repo.read("new.txt"), None);
}

#[test]
fn it_starts_in_the_same_subfolder_from_the_base_that_was_named() {
    let rouse = Rouse::start();
    let repo = rouse.repo(&[("web/page.txt", "old\n")]);
    repo.git(&["branch", "rouse/fix"]);
    repo.write("web/page.txt", "newer\n");
    repo.commit("Newer");
    rouse.run("-C web new --agent fake --name fix --worktree --base HEAD~1").ok();
    let fix = rouse.find("fix");
    edit(&fix, &[("more.txt", "more\n")]);
    assert_eq!(folder(&fix).read("page.txt").unwrap(), "old\n");
    assert_eq!(fix.view().thread.branch.as_deref(), Some("rouse/fix-2"));
    assert_eq!(rouse.run("merge fix").ok(), "web/more.txt\n");
    assert_eq!(repo.read("web/page.txt").unwrap(), "newer\n");
}

#[test]
fn a_worktree_that_cannot_be_had_is_refused_with_the_cause() {
    let rouse = Rouse::start();
    let new = |base: &str| rouse.run(&format!("new --agent fake --worktree --base {base}"));
    assert_snapshot!(new("HEAD"), @"
    $ rouse new --agent fake --worktree --base HEAD
    ! error: [ROOT]/work is not in a git repository.
    ! hint: worktrees and checkpoints need one: run `git init` there and make a commit
    [exit 3]
    ");
    let repo = rouse.repo_at(rouse.work());
    repo.git(&["init"]);
    assert_snapshot!(new("HEAD"), @"
    $ rouse new --agent fake --worktree --base HEAD
    ! error: The repository [ROOT]/work has no commit to start a worktree from.
    ! hint: make a first commit
    [exit 3]
    ");
    repo.commit("Start");
    assert_snapshot!(new("nowhere"), @"
    $ rouse new --agent fake --worktree --base nowhere
    ! error: The base `nowhere` names no commit in [ROOT]/work.
    ! hint: give a branch, a tag or a commit's hash
    [exit 3]
    ");
}

#[test]
fn a_worktree_that_was_removed_by_hand_comes_back_with_a_new_agent_in_it() {
    let rouse = Rouse::start();
    project(&rouse);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("new.txt", "new\n")]);
    fs::remove_dir_all(fix.cwd()).unwrap();
    let (_, turn) = fix.begin("go on");
    assert_eq!(folder(&fix).read("new.txt").unwrap(), "new\n");
    assert_eq!(fs::read_link(format!("/proc/{}/cwd", turn.agent.pid)).unwrap(), fix.cwd());
}

#[test]
fn a_failed_setup_fails_the_run_and_is_tried_again_until_it_has_worked_once() {
    let rouse = Rouse::unstarted();
    let repo = project(&rouse);
    let script = r#"echo ran >>setup.log; cat "$ROUSE_PROJECT/token.log""#;
    rouse.configure(&settings(&rouse, &format!("setup = {}", json!(["sh", "-c", script]))));
    rouse.boot();
    let fix = named(&rouse, "fix", Worktree);
    let failure = fix.send("work").await_failure();
    assert_eq!(failure.class, FailureClass::Workspace);
    assert!(failure.message.contains("token.log: No such file"), "{failure:?}");

    repo.write("token.log", "token\n");
    edit(&fix, &[]);
    edit(&fix, &[]);
    assert_eq!(folder(&fix).read("setup.log").unwrap(), "ran\nran\n");
    edit(&named(&rouse, "shared", Shared), &[]);
    assert_eq!(repo.read("setup.log"), None);
}

#[test]
fn a_setup_that_hangs_ends_when_the_thread_is_stopped() {
    let rouse = Rouse::unstarted();
    project(&rouse);
    let script = "echo $$ >pid.tmp; mv pid.tmp pid.log; exec sleep 600";
    rouse.configure(&settings(&rouse, &format!("setup = {}", json!(["sh", "-c", script]))));
    rouse.boot();
    let fix = named(&rouse, "fix", Worktree);
    let run = fix.send("work");
    let pid = until_some("the setup", || folder(&fix).read("pid.log"));
    fix.stop();
    run.await_status(Status::Interrupted);
    until("the setup to end", || !is_alive(pid.trim().parse().unwrap()));
}
