//! How many runs and agents there are at once.

use rouse_api::{Status, ThreadState};

use crate::harness::{Rouse, Verdict, until_eq};

#[test]
fn runs_past_max_running_wait_for_a_slot_in_turn() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let greedy = rouse.thread();
    let (_, turn) = greedy.begin("first");
    let other = rouse.thread();
    let waiting = other.send("second");
    greedy.send("third");
    assert_eq!(other.explain().state, ThreadState::WaitingForSlot);
    assert_eq!((waiting.status(), waiting.get().queue_held), (Status::Queued, false));

    rouse.agents.on_prompt(|turn| turn.finish("done"));
    turn.finish("done");
    greedy.await_idle();
    assert_eq!(rouse.agents.prompts(), ["first", "second", "third"]);
}

#[test]
fn a_priority_from_the_command_line_sets_the_place_in_line() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let (_, turn) = rouse.thread().begin("busy");
    let plain = rouse.named("plain").send("plain");
    rouse.named("late").send("late");
    rouse.run("set late --priority 2").ok();
    let shown = rouse.run("show plain").ok();
    assert!(shown.contains("1 of 1 slots are in use (max_running); this is 2nd"), "{shown}");

    turn.finish("done");
    rouse.agents.turn("late");
    assert_eq!(plain.thread.explain().state, ThreadState::WaitingForSlot);
}

#[test]
fn a_run_that_asks_frees_its_slot_and_is_declined_when_nobody_answers() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let thread = rouse.named("asker");
    let (_, turn) = thread.begin("first");
    rouse.thread().send("second");
    let request = turn.ask_to_run("make");
    rouse.agents.turn("second");

    rouse.run("set asker --decline-after 0.05").ok();
    assert_eq!(request.verdict(), Verdict::Denied);
}

#[test]
fn a_providers_own_limit_holds_up_no_other_provider() {
    let rouse = Rouse::with_config("max_running = 1");
    let (_, turn) = rouse.thread().begin("first");
    let second = rouse.thread().send("second");
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");
    assert_eq!(second.thread.explain().state, ThreadState::WaitingForSlot);
    turn.finish("done");
    rouse.agents.turn("second");
}

#[test]
fn a_lead_that_holds_the_last_slot_still_gets_one_child_at_a_time() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let lead = rouse.thread();
    lead.begin("plan");
    let (_, first) = lead.delegate("A");
    let second = lead.try_delegate("B", |_| {}).unwrap();
    assert_eq!(second.child().explain().state, ThreadState::WaitingForSlot);
    first.finish("done");
    rouse.agents.turn("work on B");
}

#[test]
fn raising_max_running_starts_what_waited() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let (first, _) = rouse.thread().begin("first");
    let [second, third] = ["second", "third"].map(|text| rouse.thread().send(text));
    assert_eq!(second.thread.explain().state, ThreadState::WaitingForSlot);

    rouse.configure("[limits]\nmax_running = 2");
    rouse.agents.turn("second");
    assert_eq!(first.status(), Status::Running);
    assert_eq!(third.thread.explain().state, ThreadState::WaitingForSlot);
}

#[test]
fn idle_agents_past_the_limit_end_and_resume_on_demand() {
    let rouse = Rouse::with_config("[limits]\nmax_idle_agents = 2");
    let threads = [(); 10].map(|()| {
        let (run, turn) = rouse.thread().begin("hello");
        turn.finish("hi");
        run.await_answer();
        (run.thread, turn)
    });
    let alive = || Vec::from_iter((0..10).filter(|&n| threads[n].1.agent.is_alive()));
    until_eq("the live agents", [8, 9], alive);

    let (warm, earlier) = &threads[9];
    assert_eq!(warm.begin("again").1.agent.pid, earlier.agent.pid);
    let (cold, earlier) = &threads[0];
    let (run, turn) = cold.begin("again");
    assert_eq!((turn.session, run.notices()), (earlier.session.clone(), vec![]));
}

#[test]
fn an_agent_that_cannot_resume_is_kept_past_the_limit() {
    let rouse = Rouse::with_config("[limits]\nmax_idle_agents = 0");
    rouse.agents.behave(|agents| agents.cannot_resume = true);
    let thread = rouse.thread();
    let (run, first) = thread.begin("hello");
    first.finish("hi");
    run.await_answer();

    rouse.agents.behave(|agents| agents.cannot_resume = false);
    let (_, other) = rouse.thread().begin("hello");
    other.finish("hi");
    other.agent.await_exit();
    assert_eq!(thread.begin("again").1.agent.pid, first.agent.pid);
}
