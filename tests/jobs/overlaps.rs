use super::*;

#[test]
fn a_candidate_is_checked_on_top_of_those_ahead_and_only_once() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(&gated(), "");
    backlog.begin("one", &[]).write(&[("1", "")]);
    await_checks(&backlog, &["one 1"]);
    backlog.begin("two", &[]).write(&[("2", "")]);
    await_checks(&backlog, &["one 1", "two 1 2"]);
    release(&backlog, "two");
    until("the second check to pass", || backlog.details("two").last_check.is_some());
    assert_eq!(backlog.landed("main"), [""; 0]);

    release(&backlog, "one");
    backlog.await_job("two", Landed);
    assert_eq!(backlog.landed("main"), ["one", "two"]);
    assert_eq!(backlog.notes("began").len(), 2);
}

#[test]
fn a_failure_ahead_costs_those_behind_no_fix() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(&gated(), "");
    backlog.begin("bad", &[]).write(&[("broken", "")]);
    await_checks(&backlog, &["bad broken"]);
    release(&backlog, "good");
    backlog.begin("good", &[]).write(&[("good", "")]);
    until("its check to fail", || backlog.details("good").last_check.is_some());
    release(&backlog, "bad");
    assert_eq!(backlog.await_job("good", Landed).fixes, 0);
    assert_eq!(backlog.notes("began"), ["bad broken", "good broken good", "good good"]);
}

#[test]
fn a_conflict_with_a_candidate_that_leaves_costs_no_fix() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(&gated(), "");
    backlog.begin("ahead", &[]).write(&[("a.txt", "ahead")]);
    await_checks(&backlog, &["ahead a.txt"]);
    release(&backlog, "behind");
    backlog.begin("behind", &[]).write(&[("a.txt", "behind")]);
    until("it to wait", || backlog.job("behind").summary.contains("ahead"));
    rouse.run("job cancel ahead").ok();
    assert_eq!(backlog.await_job("behind", Landed).fixes, 0);
    assert_eq!(backlog.landed("main"), ["behind"]);
}

#[test]
fn a_message_takes_a_job_out_of_the_queue() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(&gated(), "");
    let turn = backlog.begin("fix", &[]).write(&[("1", "")]);
    await_checks(&backlog, &["fix 1"]);
    rouse.run("send fix more").ok();
    let again = turn.next(&backlog);
    release(&backlog, "fix");
    again.write(&[("2", "")]);
    assert_eq!(backlog.await_job("fix", Landed).files_changed, 2);
    assert_eq!(backlog.landed("main"), ["fix"]);
}
