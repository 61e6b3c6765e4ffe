use super::*;

#[test]
fn a_job_lands_as_one_commit_beside_the_users_edits() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, r#"setup = ["touch", "generated"]"#);
    let (repo, turn) = (&backlog.repo, backlog.begin("fix", &[]));
    turn.folder.write("one", "committed");
    turn.folder.git(&["add", "one"]);
    turn.folder.git(&["commit", "--message", "One"]);
    repo.write("b.txt", "the user's");
    let turn = turn.write(&[("two", "uncommitted"), ("out.log", "ignored")]);

    let job = backlog.await_job("fix", Landed);
    assert_eq!(backlog.landed("main"), ["fix"]);
    assert_eq!(job.commit.unwrap(), repo.git(&["rev-parse", "main"]).trim());
    assert_eq!(
        repo.git(&["log", "--name-only", "--format=%an: %B", "-1"]),
        "Rouse: <job fix>\n\nAll tests pass.\n\nRouse-Job: fix\n\n\none\ntwo\n"
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), " M b.txt\n");
    until("the worktree to go", || !turn.folder.dir.exists());
    assert_eq!(repo.git(&["branch", "--list", "rouse/*"]), "");
    assert_eq!(rouse.run("diff fix --name-only").ok(), "one\ntwo\n");
}

#[test]
fn onto_makes_its_branch_and_leaves_the_checkout_alone() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    rouse.run("job add x --agent fake --onto never --after nothing").fails(3);
    backlog.begin("first", &["--onto", "night"]).write(&[("one", "1")]);
    let second = backlog.begin("second", &["--onto", "night", "--after", "first"]);
    assert_eq!(second.folder.read("one").unwrap(), "1");
    assert_eq!((backlog.landed("night"), backlog.repo.read("one")), (vec!["first".into()], None));
    assert_eq!(backlog.repo.git(&["branch", "--list", "never"]), "");
}

#[test]
fn what_is_in_the_way_waits_for_a_person_and_holds_up_nobody() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    backlog.repo.write("a.txt", "the user's");
    backlog.begin("fix", &[]).write(&[("a.txt", "the agent's")]);
    let job = backlog.await_job("fix", WaitingForReview);
    assert_has(&job.summary, &["a.txt"]);
    assert_eq!(backlog.repo.read("a.txt").unwrap(), "the user's");

    backlog.begin("other", &[]).write(&[("other", "")]);
    backlog.await_job("other", Landed);
    backlog.repo.git(&["stash"]);
    rouse.run("job land fix").ok();
    assert_eq!(backlog.await_job("fix", Landed).fixes, 0);
    assert_eq!(backlog.landed("main"), ["other", "fix"]);
}

#[test]
fn a_target_that_moved_during_the_check_is_checked_again() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(&gated(), "");
    backlog.begin("fix", &[]).write(&[("one", "")]);
    await_checks(&backlog, &["fix one"]);
    backlog.repo.write("user", "");
    backlog.repo.commit("Meanwhile");
    release(&backlog, "fix");
    assert_eq!(backlog.await_job("fix", Landed).fixes, 0);
    assert_eq!((backlog.landed("main").len(), backlog.notes("began").len()), (1, 2));
}

#[test]
fn a_persons_edit_is_checked_and_their_yes_does_not_skip_that() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, r#"land = "ask""#);
    let turn = backlog.begin("fix", &[]).write(&[("one", "")]);
    assert!(backlog.await_job("fix", WaitingForReview).needs_person);
    turn.folder.write("broken", "by a person");
    rouse.run("job land fix").ok();
    let again = turn.next(&backlog);
    fs::remove_file(again.folder.dir.join("broken")).unwrap();
    again.write(&[]);
    backlog.await_job("fix", WaitingForReview);
    rouse.run("job land fix").ok();
    rouse.run("job wait fix").ok();
    assert_eq!(backlog.landed("main"), ["fix"]);
}

#[test]
fn a_branch_keeps_the_checked_commit_and_later_jobs_are_stacked_on_it() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    backlog.begin("api", &["--land", "branch"]).write(&[("api", "v2")]);
    let docs = backlog.begin("docs", &["--after", "api"]);
    assert_eq!(docs.folder.read("api").unwrap(), "v2");
    docs.write(&[("docs", "")]);
    let commit = backlog.await_job("docs", Done).commit.unwrap();
    rouse.run("archive docs").ok();
    assert_eq!(backlog.repo.git(&["rev-parse", "rouse/docs"]).trim(), commit);
    assert_eq!(backlog.landed("rouse/docs"), ["api", "docs"]);
    assert_eq!(backlog.landed("main"), [""; 0]);
}

#[test]
fn a_job_that_changed_nothing_shows_its_last_words_unless_that_is_allowed() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    backlog.begin("unclear", &[]).finish("Which login page?");
    backlog.begin("audit", &["--allow-empty"]).finish("Nothing to fix.");
    assert_has(&backlog.await_job("unclear", WaitingForReview).summary, &["Which login page?"]);
    assert_eq!(backlog.await_job("audit", Done).commit, None);
}

#[test]
fn an_archive_cancels_a_job_and_a_retry_lands_its_work() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(&gated(), "");
    let turn = backlog.begin("fix", &[]).write(&[("one", "")]);
    await_checks(&backlog, &["fix one"]);
    rouse.run("archive fix").ok();
    backlog.await_job("fix", Cancelled);
    until("the worktree to go", || !turn.folder.dir.exists());
    release(&backlog, "fix");
    rouse.run("job retry fix").ok();
    backlog.await_job("fix", Landed);
    assert_eq!(backlog.repo.read("one").unwrap(), "");
}

#[test]
fn threads_and_jobs_get_their_projects_defaults() {
    let rouse = Rouse::unstarted();
    let defaults = "agent = ['fake', 'replay']\nmode = 'full-access'\npolicies.ordering = 'fifo'";
    let backlog = rouse.backlog(CHECK, defaults);
    rouse.run("new --name plain").ok();
    rouse.cli(&["job", "add", "<job job>", "--name", "job"]).ok();
    backlog.take("job");
    for name in ["plain", "job"] {
        let thread = rouse.find(name).view().thread;
        let settings = (thread.model_selection.instance_id, thread.runtime_mode.to_string());
        assert_eq!(settings, ("fake".into(), "full-access".into()));
        assert_eq!(thread.policies.ordering.unwrap(), "fifo");
    }
}
