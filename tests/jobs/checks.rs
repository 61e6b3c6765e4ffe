use super::*;

/// Starts a process that leaves the check's group, and notes its id.
const LINGERS: &str = "setsid sleep 600 & echo $! >>~/pids; echo waiting; sleep 600";

#[track_caller]
fn await_pid(backlog: &Backlog, count: usize) -> u32 {
    until_some("the check to begin", || backlog.notes("pids").get(count - 1)?.parse().ok())
}

#[test]
fn a_check_runs_after_setup_on_exactly_the_candidate_in_a_warm_worktree() {
    let rouse = Rouse::unstarted();
    rouse.allow_program("ls");
    let check =
        "echo $PWD $ROUSE_JOB $ROUSE_PROJECT $(ls) $(cat deps.log b.txt) >>~/seen; touch cache.log";
    let setup = r#"setup = ["sh", "-c", "cat a.txt >deps.log; touch generated; echo >b.txt"]"#;
    let backlog = rouse.backlog(check, setup);
    for name in ["one", "two"] {
        backlog.begin(name, &[]).write(&[("a.txt", &format!("{name}\n")), ("agent.log", "")]);
        backlog.await_job(name, Landed);
    }
    let seen = backlog.notes("seen");
    let (folder, project) = (seen[0].split(' ').next().unwrap(), backlog.repo.dir.display());
    assert_has(folder, &["/home/checks/work-"]);
    assert_eq!(
        seen,
        [
            format!("{folder} one {project} a.txt b.txt deps.log generated one b"),
            format!("{folder} two {project} a.txt b.txt cache.log deps.log generated two b"),
        ]
    );
    assert_eq!(backlog.landed("main"), ["one", "two"]);
}

#[test]
fn a_setup_that_works_only_in_a_new_worktree_still_works() {
    let rouse = Rouse::unstarted();
    rouse.allow_program("ln");
    let setup = r#"setup = ["sh", "-c", "ln -s ~/shared link.log && mkdir build.log"]"#;
    let backlog = rouse.backlog("test -d link.log -a -d build.log", setup);
    fs::create_dir(backlog.file("shared")).unwrap();
    for name in ["one", "two"] {
        backlog.begin(name, &[]).write(&[(name, "")]);
        assert_eq!(backlog.await_job(name, Landed).fixes, 0);
    }
    assert_eq!(fs::read_dir(backlog.file("shared")).unwrap().count(), 0);
}

#[test]
fn a_timeout_is_a_failure_and_kills_every_process() {
    let rouse = Rouse::unstarted();
    rouse.allow_program("setsid");
    let backlog = rouse.backlog(LINGERS, "check_timeout_ms = 1500");
    let turn = backlog.begin("fix", &[]).write(&[("one", "")]);
    assert_has(&turn.next(&backlog).text, &["timed out after 1.5 s"]);
    assert!(!is_alive(await_pid(&backlog, 1)));
}

#[test]
fn a_check_dies_with_the_daemon_and_with_its_job() {
    let rouse = Rouse::unstarted();
    rouse.allow_program("setsid");
    let backlog = rouse.backlog(LINGERS, "");
    backlog.begin("fix", &[]).write(&[("one", "")]);
    let first = await_pid(&backlog, 1);
    rouse.restart(Signal::KILL);
    let second = await_pid(&backlog, 2);
    until("the first check to die", || !is_alive(first));
    assert_eq!(backlog.await_job("fix", Checking).fixes, 0);
    rouse.run("job cancel fix").ok();
    until("the second check to die", || !is_alive(second));
}

#[test]
fn the_end_of_a_checks_output_is_kept_as_plain_text_without_secrets() {
    let rouse = Rouse::unstarted();
    rouse.allow_program("seq");
    let check = r#"seq 1000000; printf '\033[31m\377red\033[0m %s' "$API_KEY" >&2; exit 1"#;
    let backlog = rouse.backlog(check, "max_fixes = 0");
    rouse.set_env("API_KEY", "made-up-secret");
    backlog.begin("fix", &[]).write(&[("one", "")]);
    backlog.await_job("fix", Failed);
    let output = backlog.details("fix").last_check.unwrap().output;
    assert!(output.ends_with("1000000\n\u{fffd}red $API_KEY") && output.len() < 40_000);
    rouse.assert_never_written("made-up-secret");
}

#[test]
fn a_missing_program_is_not_the_agents_to_fix() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    rouse.configure(&format!("[projects.{:?}]\ncheck = ['npm test']", rouse.work()));
    rouse.restart(Signal::TERM);
    backlog.begin("fix", &[]).write(&[("one", "")]);
    let job = backlog.await_job("fix", WaitingForReview);
    assert_has(&job.summary, &["`npm test` is not on the PATH"]);
    assert_eq!(job.fixes, 0);
}
