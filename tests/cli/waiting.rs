use insta::assert_snapshot;
use rouse_api::{Event, Status};
use serde_json::Value;

use crate::harness::{Rouse, Signal, normalise, until};

#[test]
fn wait_covers_the_whole_tree() {
    let rouse = Rouse::start();
    let lead = rouse.named("lead");
    let [(review, child)] = lead.delegate_and_end_turn(["review"]);
    assert_snapshot!(rouse.run("wait lead --timeout 0.2"), @"
    $ rouse wait lead --timeout 0.2
    ! error: lead was not done in time
    ! hint: it goes on: `rouse wait lead` waits, `rouse stop lead` ends it
    [exit 124]
    ");

    let waiting = rouse.run_in_background("wait lead");
    child.finish("two findings");
    review.wake().finish("all reviewed");
    assert_eq!(waiting.finish().ok(), "all reviewed\n");
    assert_eq!(rouse.run("wait lead --timeout 0").ok(), "all reviewed\n");
    let end: Value = rouse.run("wait lead --json").json();
    assert_eq!([&end["outcome"], &end["result"]], ["completed", "all reviewed"]);
}

#[test]
fn a_failed_run_exits_with_1_and_its_cause() {
    let rouse = Rouse::start();
    rouse.agents.on_prompt(|turn| turn.fail("the model is on strike"));
    assert_snapshot!(rouse.run("run hello"), @"
    $ rouse run hello
    ! Started hello on fake.
    ! error: hello failed: the model is on strike. Send the message again, or run `rouse doctor` if it keeps failing.
    ! hint: `rouse log hello` shows what happened
    [exit 1]
    ");
}

#[test]
fn run_keeps_waiting_across_a_crash_and_a_restart() {
    for how in [Signal::KILL, Signal::TERM] {
        let rouse = Rouse::start();
        let running = rouse.run_in_background("run hello --name job");
        rouse.agents.turn("hello").say("half");
        until("the first words", || rouse.find("job").runs()[0].answer() == "half");
        rouse.restart(how);
        rouse.agents.turn("hello").finish("the rest");
        assert_eq!(running.finish().ok(), "the rest\n");
    }
}

#[test]
fn a_follower_sees_each_word_once_across_a_restart() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    let (first, turn) = thread.begin("one");
    turn.say("before, ");
    let log = rouse.run_in_background("log -f job");
    let events = rouse.run_in_background("log -f job --json");
    until("the first words", || log.stdout().contains("before, ") && !events.stdout().is_empty());
    turn.finish("and after");
    first.await_status(Status::Completed);

    rouse.restart(Signal::KILL);
    let (second, turn) = thread.begin("two");
    turn.finish("again");
    second.await_status(Status::Completed);
    until("the second turn", || log.stdout().matches("Done").count() == 2);
    assert_eq!(normalise(&log.stdout()), normalise(&rouse.run("log job").ok()));
    assert_snapshot!(rouse.run("log job"), @"
    $ rouse log job
    Turn 1, [TIME]
    › one
    before, and after
    Done in [DURATION]

    Turn 2, [TIME]
    › two
    again
    Done in [DURATION]
    [exit 0]
    ");

    until("its events", || events.stdout().contains("again"));
    thread.delete();
    let sequence = |line| serde_json::from_str::<Event>(line).unwrap().sequence;
    let events = events.finish().ok();
    assert!(events.lines().skip(1).map(sequence).is_sorted_by(|a, b| a < b), "{events}");
    log.finish().ok();
}

#[test]
fn ctrl_c_detaches_and_the_work_goes_on() {
    let rouse = Rouse::start();
    let running = rouse.run_in_background("run hello --name job");
    let turn = rouse.agents.turn("hello");
    until("its first line", || running.stderr().contains("Started job"));
    running.signal(Signal::INT);
    assert_snapshot!(running.finish(), @"
    $ rouse run hello --name job
    ! Started job on fake.
    ! Detached, and the work goes on. Come back with `rouse wait job`, or end it with `rouse stop job`.
    [exit 130]
    ");

    let log = rouse.run_in_background("log -f job");
    until("the prompt", || log.stdout().contains("hello"));
    log.signal(Signal::INT);
    assert_snapshot!(log.finish(), @"
    $ rouse log -f job
    Turn 1, [TIME]
    › hello
    ! Detached, and the work goes on. Come back with `rouse log -f job`, or end it with `rouse stop job`.
    [exit 130]
    ");

    turn.finish("finished anyway");
    assert_eq!(rouse.run("wait job").ok(), "finished anyway\n");
}

#[test]
fn the_demo_delegates_lands_jobs_ends_by_itself_and_leaves_nothing() {
    let rouse = Rouse::unstarted();
    rouse.set_env("TMPDIR", rouse.work());
    // The tasks run at once, so the order of the lines varies.
    let tour = rouse.run("demo").ok();
    for part in [
        "└ login/2",
        "Both tasks have reported",
        "All 42 tests pass.",
        "Sent back: its check failed",
        "3 landed. Nothing needs you.",
    ] {
        assert!(tour.contains(part), "{tour}");
    }
    assert_eq!(rouse.work().read_dir().unwrap().count(), 0);
    assert!(!rouse.files().store().exists());

    let cut_short = rouse.run_in_background("demo");
    until("the tour to begin", || !cut_short.stdout().is_empty());
    cut_short.signal(Signal::INT);
    cut_short.finish().fails(130);
    assert_eq!(rouse.work().read_dir().unwrap().count(), 0);
}
