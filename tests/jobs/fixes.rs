use super::*;
use crate::daily::Notifier;

#[test]
fn a_failed_check_goes_back_with_the_target_merged_in() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog("test ! -e left -o ! -e right || { echo clash; exit 7; }", "");
    let right = backlog.begin("right", &[]);
    backlog.begin("left", &[]).write(&[("left", "")]);
    backlog.await_job("left", Landed);
    let again = right.write(&[("right", "")]).next(&backlog);
    assert_has(&again.text, &["test ! -e left", "exit status 7", "\nclash"]);
    assert!(again.folder.read("left").is_some());

    fs::remove_file(again.folder.dir.join("left")).unwrap();
    again.write(&[]);
    assert_eq!(backlog.await_job("right", Landed).fixes, 1);
    assert_eq!(backlog.landed("main"), ["left", "right"]);
}

#[test]
fn a_conflict_goes_back_until_its_markers_are_gone() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    let turn = backlog.begin("fix", &[]);
    backlog.repo.write("a.txt", "user\n");
    backlog.repo.commit("Meanwhile");
    let again = turn.write(&[("a.txt", "agent\n")]).next(&backlog);
    assert_has(&again.text, &["a.txt"]);
    assert_has(
        &again.folder.read("a.txt").unwrap(),
        &["<<<<<<< ", "agent\n=======\nuser\n>>>>>>> "],
    );
    let last = again.write(&[]).next(&backlog);
    assert_has(&last.text, &["still have conflict markers", "a.txt"]);
    last.write(&[("a.txt", "both\n")]);
    assert_eq!(backlog.await_job("fix", Landed).fixes, 2);
    assert_eq!(backlog.repo.read("a.txt").unwrap(), "both\n");
}

#[test]
fn an_untouched_conflict_without_markers_needs_a_person() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    let turn = backlog.begin("fix", &[]);
    backlog.repo.git(&["rm", "a.txt"]);
    backlog.repo.commit("Meanwhile");
    turn.write(&[("a.txt", "agent\n")]).next(&backlog).write(&[]);
    assert_has(&backlog.await_job("fix", WaitingForReview).summary, &["a.txt"]);
    rouse.run("job land fix").ok();
    backlog.await_job("fix", Landed);
    assert_eq!(backlog.repo.read("a.txt").unwrap(), "agent\n");
}

#[test]
fn one_fix_too_many_fails_a_job_and_a_retry_goes_on_from_its_work() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "max_fixes = 1");
    let turn = backlog.begin("fix", &[]).write(&[("one", "kept"), ("broken", "")]);
    let turn = turn.next(&backlog).write(&[]);
    backlog.await_job("fix", Failed);
    rouse.run("job retry fix").ok();
    let again = turn.next(&backlog);
    fs::remove_file(again.folder.dir.join("broken")).unwrap();
    again.write(&[]);
    backlog.await_job("fix", Landed);
    assert_eq!(backlog.repo.read("one").unwrap(), "kept");
}

#[test]
fn three_failures_in_a_row_pause_the_project_and_each_end_is_told() {
    let rouse = Rouse::unstarted();
    let notifier = Notifier(&rouse);
    let backlog = rouse.backlog(CHECK, &format!("max_fixes = 0\n{}", notifier.config()));
    for name in ["one", "two", "three"] {
        backlog.begin(name, &[]).write(&[("broken", "")]);
        backlog.await_job(name, Failed);
    }
    backlog.add("four", &[]);
    assert_has(&backlog.await_job("four", Ready).summary, &["paused"]);
    rouse.run("job resume").ok();
    backlog.take("four").write(&[("four", "")]);
    let count = |event: &str| notifier.notices().iter().filter(|it| it["event"] == event).count();
    let events = ["job_failed", "project_paused", "job_landed", "backlog_finished", "finished"];
    until_eq("the notices", [3, 1, 1, 4, 0], || events.map(count));
}
