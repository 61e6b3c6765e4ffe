//! Plugins that were built for a released WIT go on working.
//!
//! `1.0.0/` is a copy of that release, and must never change. The two crates beside it use that
//! copy and no SDK, as a plugin in another language would.

mod extensions;
pub mod fixtures;

use rouse_api::method::ListPlugins;
use rouse_api::{DeliveryState, Disposition, PluginKind};

use self::fixtures::{POLICY, PROVIDER, governed_by, held_queue, install, queued};
use crate::harness::{Rouse, Verdict};

fn with_policy() -> Rouse {
    let rouse = Rouse::start();
    install(&rouse, "policies/old.wasm", &*POLICY);
    rouse
}

#[test]
fn a_component_is_listed_once_for_each_kind_that_it_exports() {
    let plugins = with_policy().call(&ListPlugins {}).plugins.into_iter();
    let kinds: Vec<_> = plugins.filter(|it| it.name == "old").filter_map(|it| it.kind).collect();
    assert_eq!(kinds, [PluginKind::Ordering, PluginKind::Delivery, PluginKind::Approval]);
}

#[test]
fn an_old_ordering_policy_orders_and_refuses_a_move_on_a_fresh_instance_each_time() {
    let rouse = with_policy();
    let thread = held_queue(&rouse, "old", &["a", "b", "c"]);
    assert_eq!(queued(&thread), ["c", "b", "a"]);
    assert_eq!(thread.queue()[0].move_before(None).unwrap_err().message, "Frozen.");
    assert_eq!(queued(&thread), ["c", "b", "a"]);
}

#[test]
fn an_old_delivery_policy_waits_wakes_and_closes_a_cohort() {
    let rouse = with_policy();
    let lead = governed_by(&rouse, "old");
    let (run, _busy) = lead.begin("plan");
    let ((a, a_turn), (b, b_turn)) = (lead.delegate("a"), lead.delegate("b"));
    a_turn.finish("done");
    a.await_delivery(DeliveryState::Pending);
    b_turn.finish("done");
    b.await_delivery(DeliveryState::Claimed);

    let _late = lead.delegate("c");
    lead.queue()[0].cancel().unwrap();
    assert_eq!(run.cohort().disposition, Disposition::Disposed);
}

#[test]
fn an_old_approval_policy_allows_and_denies() {
    let rouse = with_policy();
    let thread = governed_by(&rouse, "old");
    let (_, turn) = thread.begin("work");
    let verdicts = ["make", "rm"].map(|command| thread.verdict(turn.ask_to_run(command)));
    assert_eq!(verdicts, [Verdict::Allowed, Verdict::Denied]);
}

#[test]
fn a_provider_that_repeats_each_cancelled_request_is_ended_and_the_thread_goes_on() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/old.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    assert_eq!(thread.send("nag").await_answer(), "edition A heard nag");
    assert_eq!(thread.send("two").await_answer(), "edition A heard nag two");
    assert!(rouse.log().contains("it made too many requests"), "{}", rouse.log());
}

#[test]
fn an_old_provider_offers_its_agent_and_resumes_after_a_restart() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/old.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    assert_eq!(thread.send("one").await_answer(), "edition A heard one");
    rouse.restart(crate::harness::Signal::KILL);
    assert_eq!(thread.send("two").await_answer(), "edition A heard one two");
}
