//! The user's commands that run in the project's folder.

use rouse_api::method::ListSchedules;
use rouse_api::{FiringOutcome, Job, PublishState};

use super::*;

#[test]
fn a_failed_publish_undoes_nothing_and_can_be_retried() {
    let rouse = Rouse::unstarted();
    let script =
        "echo $PWD $WHO >>~/runs; cat >~/job; test -e ~/online || { echo offline; exit 1; }";
    let backlog = rouse.backlog(CHECK, &format!("publish = ['sh', '-c', '{script}']"));
    rouse.set_env("WHO", "adder");
    backlog.begin("fix", &[]).write(&[("one", "")]);
    until_eq("publish", Some(PublishState::Failed), || backlog.job("fix").publish);
    assert_has(&rouse.run("job show fix").ok(), &["offline"]);

    fs::write(backlog.file("online"), "").unwrap();
    rouse.run("job retry fix").ok();
    until_eq("publish", Some(PublishState::Published), || backlog.job("fix").publish);
    let given: Job = serde_json::from_str(&backlog.notes("job")[0]).unwrap();
    assert_eq!((given.state, given.commit), (Landed, backlog.job("fix").commit));
    assert_eq!(backlog.notes("runs"), vec![format!("{} adder", backlog.repo.dir.display()); 2]);
    assert_eq!(backlog.landed("main"), ["fix"]);
}

#[test]
fn a_schedule_imports_what_its_command_prints_if_its_condition_holds() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    rouse.set_env("TICKETS", "tickets.log");
    let what = ["--if", "test -e $TICKETS", "--import", "echo noise >&2; sh $TICKETS"];
    rouse
        .cli(
            &[&["schedule", "add", "poll", "--every", "1h", "--agent", "fake"], &what[..]].concat(),
        )
        .ok();
    rouse.remove_env("TICKETS");
    rouse.restart(Signal::KILL);
    let fire = || {
        rouse.run("schedule run poll").ok();
        let last = || rouse.call(&ListSchedules {}).schedules.remove(0).last;
        until_some("the firing", || last().filter(|it| it.outcome != FiringOutcome::Running))
    };
    assert_eq!(fire().outcome, FiringOutcome::Skipped);

    for (script, cause) in [("echo '- Half'; exit 4", "exit status 4"), ("echo '[{'", "ine ")] {
        backlog.repo.write("tickets.log", script);
        let firing = fire();
        assert_eq!((firing.outcome, backlog.jobs()), (FiringOutcome::Failed, vec![]));
        assert_has(&firing.summary, &[cause]);
    }
    backlog.repo.write("tickets.log", r#"echo '[{"number": 7, "title": "<job seven>"}]'"#);
    assert_eq!(fire().outcome, FiringOutcome::Fired);
    backlog.take("seven");
}
