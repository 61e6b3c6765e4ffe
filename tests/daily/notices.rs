use rouse_api::Isolation::Shared;
use rouse_api::{Decision, DeliveryState};

use super::*;
use crate::harness::{Signal, Verdict, is_alive, until, until_some};

fn notifying(more: &str) -> Rouse {
    let rouse = Rouse::unstarted();
    rouse.configure(&(Notifier(&rouse).config() + more));
    rouse.boot();
    rouse
}

#[test]
fn the_user_hears_of_a_decision_and_of_the_end_and_of_nothing_else() {
    let rouse = notifying("[policies.settings.rules]\nallow_commands = [\"cargo test\"]");
    let notifier = Notifier(&rouse);
    let lead = named(&rouse, "lead", Shared);
    let [(task, child)] = lead.delegate_and_end_turn(["ship"]);
    assert_eq!(child.ask_to_run("cargo test").verdict(), Verdict::Allowed);
    let ask = child.ask_to_run("git push \"$(touch pwned)\"");
    notifier.await_notices(&["needs_approval lead/1"]);
    task.child().decide(Decision::Decline);
    assert_eq!(ask.verdict(), Verdict::Denied);
    child.finish("not shipped");
    task.wake().finish("It was not shipped.");
    task.await_delivery(DeliveryState::Delivered);
    notifier.await_notices(&["needs_approval lead/1", "finished lead"]);

    let [asked, finished] = &notifier.notices()[..] else { panic!("two notices") };
    assert_eq!(asked["threadId"], task.child().id);
    assert!(asked["summary"].as_str().unwrap().contains("git push \"$(touch pwned)\""), "{asked}");
    assert!(finished["summary"].as_str().unwrap().contains("It was not shipped."), "{finished}");
}

#[test]
fn a_failure_and_a_hold_are_told_once_and_not_again_after_a_restart() {
    let rouse = notifying("");
    let notifier = Notifier(&rouse);
    named(&rouse, "broken", Shared).begin("work").1.fail("out of ideas");
    notifier.await_notices(&["failed broken"]);
    assert!(notifier.notices()[0]["summary"].as_str().unwrap().contains("out of ideas"));

    let costly = named(&rouse, "costly", Shared);
    costly.update(|update| update.token_budget = Some(10)).unwrap();
    let (_, turn) = costly.begin("spend");
    costly.send("more");
    turn.finish_spending("done", 10, 10);
    notifier.await_notices(&["failed broken", "held costly"]);

    rouse.restart(Signal::TERM);
    edit(&named(&rouse, "last", Shared), &[]);
    notifier.await_notices(&["failed broken", "held costly", "finished last"]);
}

#[test]
fn a_notifier_that_hangs_holds_up_nothing_and_is_ended() {
    let rouse = Rouse::unstarted();
    let pids = rouse.root().join("pids");
    let hang = json!(["sh", "-c", r#"echo $$ >>"$0"; exec sleep 600"#, pids]);
    rouse.configure(&format!("[notify]\ncommand = {hang}"));
    rouse.boot();
    let thread = rouse.replay("echo");
    thread.send("one").await_answer();
    let pid = until_some("the notifier", || fs::read_to_string(&pids).ok()?.trim().parse().ok());
    assert_eq!(thread.send("two").await_answer(), "two");
    until("the notifier to be ended", || !is_alive(pid));
}

#[test]
fn a_notifier_that_is_missing_is_named_in_the_log() {
    let rouse = Rouse::with_config("[notify]\ncommand = [\"no-such-notifier\"]");
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");
    until("a line in the log", || rouse.log().contains("no-such-notifier"));
}
