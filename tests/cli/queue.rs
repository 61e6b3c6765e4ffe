use rouse_protocol::{Accepted, Delivery, Status};

use super::{ECHO, assert_has};
use crate::harness::{Rouse, until};

fn texts(rouse: &Rouse) -> Vec<String> {
    let listing = rouse.typed("queue job").ok();
    listing.lines().skip(1).map(|row| row.rsplit("  ").next().unwrap().into()).collect()
}

#[test]
fn entries_are_named_by_place_or_id() {
    let rouse = Rouse::start();
    rouse.typed(&format!("new --name job {ECHO}")).ok();
    rouse.typed("hold job").ok();
    let thread = rouse.find("job");
    let [_, _, _, peach] = ["apple", "lemon", "mango", "peach"].map(|text| thread.send(text));

    rouse.typed("queue job move 1 3").ok();
    assert_eq!(texts(&rouse), ["lemon", "mango", "apple", "peach"]);
    rouse.typed(&format!("queue job move {} first", peach.id)).ok();
    rouse.typed("queue job move 2 last").ok();
    assert_eq!(texts(&rouse), ["peach", "mango", "apple", "lemon"]);
    rouse.typed("queue job edit 2 melon").ok();
    assert_has(&rouse.typed("queue job cancel 1 5").fails(3), &["no entry `5`"]);
    assert_has(&rouse.typed("queue job edit 1").fails(2), &["no terminal"]);
    rouse.typed("queue job cancel 3 4").ok();
    assert_eq!(texts(&rouse), ["peach", "melon"]);

    assert_has(&rouse.typed("wait job").fails(4), &["rouse resume job"]);
    rouse.typed("resume job").ok();
    assert_eq!(rouse.typed("wait job").ok(), "melon\n");
}

#[test]
fn a_key_makes_a_repeat_harmless_in_its_own_thread() {
    let rouse = Rouse::start();
    let [job, other] = ["job", "other"].map(|name| rouse.named(name));
    job.hold();
    let first: Accepted = rouse.typed("send job report --key monday --json").json();
    let again = rouse.typed("send job report --key monday");
    assert_has(&again.fails(0), &[&first.run_id.unwrap(), "Nothing was added"]);
    assert_has(&rouse.typed("send job different --key monday").fails(3), &["key"]);
    assert_eq!(texts(&rouse), ["report"]);

    rouse.typed("send other report --key monday").ok();
    assert_eq!(other.runs().len(), 1);
}

#[test]
fn send_says_what_became_of_a_steer_or_a_restart() {
    let rouse = Rouse::start();
    let (run, _) = rouse.named("job").begin("first");
    assert_has(&rouse.typed("send job nudge --steer").fails(0), &["can't be steered"]);
    assert_has(&rouse.typed("queue job steer 1").fails(0), &["stays queued"]);

    let sent: Accepted = rouse.typed("send job afresh --restart --json").json();
    assert_eq!(sent.delivery, Some(Delivery::Restarted));
    rouse.stage.turn("afresh").finish("done");
    run.await_status(Status::Completed);

    let waiting = rouse.typed_in_background("send job last --wait");
    until("the message", || texts(&rouse) == ["last"]);
    rouse.stage.turn("nudge").finish("nudged");
    rouse.stage.turn("last").finish("the last word");
    assert_eq!(waiting.finish().ok(), "the last word\n");
}
