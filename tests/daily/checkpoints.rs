use insta::assert_snapshot;
use rouse_api::Isolation::Shared;
use rouse_api::{Command, RefusalCode};

use super::*;
use crate::harness::{Signal, until};

#[test]
fn a_rollback_spares_the_users_edits_and_the_agent_is_told_once() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    repo.write("staged.txt", "staged\n");
    repo.git(&["add", "staged.txt"]);
    let before = git_state(&repo);
    let fix = named(&rouse, "fix", Shared);
    edit(&fix, &[("a.txt", &lines(&[(0, "one")]))]);
    edit(&fix, &[("a.txt", &lines(&[(0, "two")])), ("made/new.txt", "new\n")]);
    repo.write("a.txt", lines(&[(0, "two"), (10, "user")]));
    repo.write("made/keys.log", "ignored\n");
    edit(&fix, &[("a.txt", &lines(&[(0, "two"), (10, "user"), (19, "three")]))]);
    assert_snapshot!(rouse.run("diff fix --turn 2"), @"
    $ rouse diff fix --turn 2
    diff --git a/a.txt b/a.txt
    index 4b7bc49..df2cd2a 100644
    --- a/a.txt
    +++ b/a.txt
    @@ -1,4 +1,4 @@
    -one
    +two
     line 1
     line 2
     line 3
    diff --git a/made/new.txt b/made/new.txt
    new file mode 100644
    index 0000000..3e75765
    --- /dev/null
    +++ b/made/new.txt
    @@ -0,0 +1 @@
    +new
    [exit 0]
    ");

    assert_eq!(rouse.run("rollback fix --turn 2").ok(), "a.txt\nmade/new.txt\n");
    assert_eq!(repo.read("a.txt").unwrap(), lines(&[(0, "one"), (10, "user")]));
    assert_eq!(repo.read("made/keys.log").unwrap(), "ignored\n");
    assert_eq!(git_state(&repo), before);

    rouse.restart(Signal::KILL);
    let (run, turn) = fix.begin("try again");
    assert!(turn.text.contains("rolled back") && turn.text.ends_with("try again"), "{}", turn.text);
    turn.finish("done");
    run.await_status(Status::Completed);
    assert_eq!(fix.begin("and more").1.text, "and more");
}

#[test]
fn a_rollback_that_conflicts_or_meets_a_busy_thread_changes_nothing() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Shared);
    let run = edit(&fix, &[("a.txt", "agent\n"), ("new.txt", "new\n")]);
    let rollback = Command::Rollback { thread_id: fix.id(), run_id: run.id };
    repo.write("a.txt", "user\n");
    assert_eq!(rouse.refusal(rollback.clone()).code, RefusalCode::MergeConflict);
    assert_eq!(fix.begin("go on").1.text, "go on");
    assert_eq!(rouse.refusal(rollback).code, RefusalCode::ThreadBusy);
    assert_eq!([repo.read("a.txt").unwrap(), repo.read("new.txt").unwrap()], ["user\n", "new\n"]);
}

#[test]
fn a_turn_is_reversed_in_the_order_that_it_ran_not_the_order_that_it_was_sent() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Shared);
    fix.hold();
    let (first, second) = (fix.send("first.txt"), fix.send("second.txt"));
    second.move_before(Some(&first)).unwrap();
    fix.resume();
    for name in ["second.txt", "first.txt"] {
        let turn = rouse.agents.turn(name);
        repo.write(name, "new\n");
        turn.finish("done");
    }
    fix.await_idle();
    let done = rouse.command(Command::Rollback { thread_id: fix.id(), run_id: first.id });
    assert_eq!(done.files.unwrap(), ["first.txt"]);
}

#[test]
fn a_turn_that_failed_or_was_cut_by_a_crash_is_rolled_back_whole() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Shared);
    let (run, turn) = fix.begin("work");
    repo.write("before.txt", "new\n");
    rouse.restart(Signal::KILL);
    let turn = rouse.agents.turn_after(&turn);
    repo.write("after.txt", "new\n");
    turn.fail("out of ideas");
    run.await_failure();
    repo.write("mine.txt", "the user's, from after the turn\n");
    assert_eq!(rouse.run("rollback fix").ok(), "after.txt\nbefore.txt\n");
}

#[test]
fn there_are_none_outside_a_repository_or_where_the_project_says_so() {
    let rouse = Rouse::unstarted();
    rouse.configure(&settings(&rouse, "checkpoints = false"));
    rouse.boot();
    let outside = edit(&named(&rouse, "outside", Shared), &[]);
    assert!(outside.notices().is_empty());
    assert_snapshot!(rouse.run("diff outside"), @"
    $ rouse diff outside
    ! error: [ROOT]/work is not in a git repository.
    ! hint: worktrees and checkpoints need one: run `git init` there and make a commit
    [exit 3]
    ");

    let repo = project(&rouse);
    edit(&named(&rouse, "fix", Shared), &[("new.txt", "new\n")]);
    assert_eq!(repo.git(&["for-each-ref", "refs/rouse"]), "");
    assert_snapshot!(rouse.run("rollback fix"), @"
    $ rouse rollback fix
    ! error: Turn 1 of fix has no checkpoint.
    ! hint: one is taken as a turn starts, unless the project sets `checkpoints = false` or git fails
    [exit 3]
    ");
}

#[test]
fn a_git_that_fails_leaves_a_notice_and_the_run_completes() {
    let rouse = Rouse::start();
    project(&rouse);
    rouse.fake_program("git", "echo 'fatal: disk on fire' >&2; exit 128");
    let notices = edit(&rouse.thread(), &[]).notices();
    assert!(notices.iter().any(|notice| notice.contains("disk on fire")), "{notices:?}");
}

#[test]
fn a_git_that_hangs_holds_up_no_other_thread() {
    let rouse = Rouse::start();
    project(&rouse);
    let (hung, go) = (rouse.root().join("hung"), rouse.root().join("go"));
    let wait = format!(
        "touch {0}; until [ -e {1} ] || [ ! -e {0} ]; do sleep 0.05; done",
        hung.display(),
        go.display()
    );
    rouse.fake_program("git", &format!("{wait}; exit 128"));
    let slow = rouse.replay("echo").send("slow");
    until("git to hang", || hung.exists());
    let elsewhere = rouse.thread_with(|thread| thread.cwd = rouse.home().display().to_string());
    edit(&elsewhere, &[]);
    assert_eq!(slow.status(), Status::Starting);
    fs::write(go, "").unwrap();
    assert_eq!(slow.await_answer(), "slow");
}
