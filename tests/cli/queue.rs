use insta::assert_snapshot;
use rouse_api::{Accepted, Delivery, Status};

use super::ECHO;
use crate::harness::{Rouse, until};

fn texts(rouse: &Rouse) -> Vec<String> {
    let listing = rouse.run("queue job").ok();
    listing.lines().skip(1).map(|row| row.rsplit("  ").next().unwrap().into()).collect()
}

#[test]
fn entries_are_named_by_place_or_id() {
    let rouse = Rouse::start();
    rouse.run(&format!("new --name job {ECHO}")).ok();
    rouse.run("hold job").ok();
    let thread = rouse.find("job");
    let [_, _, _, peach] = ["apple", "lemon", "mango", "peach"].map(|text| thread.send(text));

    rouse.run("queue job move 1 3").ok();
    assert_eq!(texts(&rouse), ["lemon", "mango", "apple", "peach"]);
    rouse.run(&format!("queue job move {} first", peach.id)).ok();
    rouse.run("queue job move 2 last").ok();
    assert_eq!(texts(&rouse), ["peach", "mango", "apple", "lemon"]);
    rouse.run("queue job edit 2 melon").ok();
    assert_snapshot!(rouse.run("queue job cancel 1 5"), @"
    $ rouse queue job cancel 1 5
    ! error: The queue of job has no entry `5`.
    ! hint: `rouse queue job` lists it
    [exit 3]
    ");
    assert_snapshot!(rouse.run("queue job edit 1"), @"
    $ rouse queue job edit 1
    ! error: there is no terminal for an editor
    ! hint: give the new text, or `-` to read it from standard input
    [exit 2]
    ");
    rouse.run("queue job cancel 3 4").ok();
    assert_eq!(texts(&rouse), ["peach", "melon"]);

    assert_snapshot!(rouse.run("wait job"), @"
    $ rouse wait job
    ! job is held: its queue was put on hold.
    ! hint: rouse resume job
    [exit 4]
    ");
    rouse.run("resume job").ok();
    assert_eq!(rouse.run("wait job").ok(), "melon\n");
}

#[test]
fn a_key_makes_a_repeat_harmless_in_its_own_thread() {
    let rouse = Rouse::start();
    let [job, other] = ["job", "other"].map(|name| rouse.named(name));
    job.hold();
    let first: Accepted = rouse.run("send job report --key monday --json").json();
    let again = rouse.run("send job report --key monday");
    assert!(again.stderr.contains(&first.run_id.unwrap()), "{again:?}");
    assert_snapshot!(again, @"
    $ rouse send job report --key monday
    ! It was sent to job before, as r1-1. Nothing was added.
    [exit 0]
    ");
    assert_snapshot!(rouse.run("send job different --key monday"), @"
    $ rouse send job different --key monday
    ! error: Another message was sent to job with this key.
    ! hint: give each message a key of its own
    [exit 3]
    ");
    assert_eq!(texts(&rouse), ["report"]);

    rouse.run("send other report --key monday").ok();
    assert_eq!(other.runs().len(), 1);
}

#[test]
fn send_says_what_became_of_a_steer_or_a_restart() {
    let rouse = Rouse::start();
    let (run, _) = rouse.named("job").begin("first");
    assert_snapshot!(rouse.run("send job nudge --steer"), @"
    $ rouse send job nudge --steer
    ! Queued as r1-2, since job can't be steered now.
    [exit 0]
    ");
    assert_snapshot!(rouse.run("queue job steer 1"), @"
    $ rouse queue job steer 1
    ! job can't be steered now, so it stays queued.
    [exit 0]
    ");

    let sent: Accepted = rouse.run("send job afresh --restart --json").json();
    assert_eq!(sent.delivery, Some(Delivery::Restarted));
    rouse.agents.turn("afresh").finish("done");
    run.await_status(Status::Completed);

    let waiting = rouse.run_in_background("send job last --wait");
    until("the message", || texts(&rouse) == ["last"]);
    rouse.agents.turn("nudge").finish("nudged");
    rouse.agents.turn("last").finish("the last word");
    assert_eq!(waiting.finish().ok(), "the last word\n");
}
