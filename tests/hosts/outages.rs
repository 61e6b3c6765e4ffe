use super::*;

#[test]
fn a_turn_outlives_its_link_and_a_crash_of_the_daemon() {
    let rouse = Rouse::unstarted();
    let (host, _) = (rouse.host("box"), rouse.repo(&[("a.txt", "a\n")]));
    rouse.configure(&host.table(PATIENT));
    rouse.boot();
    let thread = far(&rouse, "far");
    let (run, turn) = thread.begin("<work>");
    turn.say("one, ");
    host.cut();
    until("show to tell of the outage", || rouse.run("show far").ok().contains("No route"));
    assert_has(&rouse.run("host ls").ok(), "away");
    turn.say("two, ");
    rouse.restart(Signal::KILL);
    rouse.repo_at(turn.cwd()).write("new.txt", "new\n");
    turn.finish("three");
    host.mend();
    assert_eq!(run.await_answer(), "one, two, three");
    assert_eq!((run.attempts().len(), rouse.agents.prompts().len()), (1, 1));
    assert_eq!(rouse.run("diff far --name-only").ok(), "new.txt\n");
}

#[test]
fn a_lost_host_is_left_for_another_and_its_late_work_is_only_saved() {
    let rouse = Rouse::unstarted();
    let (first, second) = (rouse.host("first"), rouse.host("second"));
    let tables = first.table(500) + &second.table(PATIENT);
    let backlog =
        rouse.backlog("true", &format!("hosts = ['first', 'second']\nland = 'ask'\n{tables}"));
    let turn = backlog.begin("job", &[]).write(&[("kept.txt", "kept\n")]);
    backlog.await_job("job", JobState::WaitingForReview);
    let thread = rouse.find("job");
    let (run, lost) = thread.begin("<more>");
    turn.folder.write("late.txt", "late\n");
    first.cut();
    lost.finish("too late");

    let again = rouse.agents.turn("<more>");
    let there = rouse.repo_at(again.cwd());
    assert!(there.dir.starts_with(&second.home));
    assert_has(&again.text, "<job job>");
    assert_eq!((there.read("kept.txt"), there.read("late.txt")), (Some("kept\n".into()), None));
    until("the host to end its agent", || !lost.agent.is_alive());

    first.mend();
    let saved = until_some("the late work to be saved", || {
        let mut notices = run.notices().into_iter();
        notices
            .find_map(|it| Some(it.split_once("is saved as ")?.1.trim_end_matches('.').to_owned()))
    });
    assert_eq!(backlog.repo.git(&["show", &format!("{saved}:late.txt")]), "late\n");
    again.finish("in time");
    assert_eq!(run.await_answer(), "in time");
    backlog.await_job("job", JobState::WaitingForReview);
    rouse.run("job land job").ok();
    backlog.await_job("job", JobState::Landed);
    assert_eq!(
        (backlog.repo.read("kept.txt").is_some(), backlog.repo.read("late.txt")),
        (true, None)
    );
}

#[test]
fn a_new_thread_passes_over_a_host_that_is_down_or_waits_for_its_only_one() {
    let rouse = Rouse::unstarted();
    let (host, repo) = (rouse.host("box"), rouse.repo(&[("a.txt", "a\n")]));
    rouse.configure(&format!(
        "[projects.{}]\nhosts = ['box', 'local']\n{}",
        json!(repo.dir),
        host.table(PATIENT)
    ));
    host.cut();
    rouse.boot();
    rouse.run("new <any> --agent fake --name any").ok();
    assert_eq!(rouse.agents.turn("<any>").cwd(), rouse.find("any").cwd());

    let run = far(&rouse, "far").send("<only>");
    until("a notice", || run.notices().concat().contains("can't be reached: No route"));
    host.mend();
    assert!(rouse.agents.turn("<only>").cwd().starts_with(&host.home));
}

#[test]
fn a_thread_that_is_archived_while_its_host_is_away_is_cleared_when_that_returns() {
    let rouse = Rouse::unstarted();
    let (host, repo) = (rouse.host("box"), rouse.repo(&[("a.txt", "a\n")]));
    rouse.configure(&host.table(PATIENT));
    rouse.boot();
    let (_, turn) = far(&rouse, "far").begin("<work>");
    let there = rouse.repo_at(turn.cwd());
    there.write("late.txt", "late\n");
    host.cut();
    rouse.run("archive far").ok();
    host.mend();
    until("the copy to go", || !there.dir.exists());
    assert!(!turn.agent.is_alive());
    let saved = repo.git(&["for-each-ref", "--format=%(refname)", "refs/rouse/*/lost/*"]);
    assert_eq!(repo.git(&["show", &format!("{}:late.txt", saved.trim())]), "late\n");
}
