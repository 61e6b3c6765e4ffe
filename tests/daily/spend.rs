use insta::assert_snapshot;
use rouse_api::HoldReason;

use super::*;

#[test]
fn usage_shows_what_is_priced_and_what_is_unknown() {
    let rouse = Rouse::unstarted();
    let other = rouse.agents.provider("other");
    rouse.configure(&format!("{other}[prices.fake]\ninput = 3\noutput = 15.0"));
    rouse.boot();
    for (agent, input) in [("fake", 1_000_000), ("other", 200_000)] {
        let thread = rouse.thread_on(agent, None);
        let (run, turn) = thread.begin(&format!("<{agent}>"));
        turn.finish_spending("done", input, 100_000);
        run.await_answer();
    }
    assert_snapshot!(rouse.run("usage"), @"
    $ rouse usage
    AGENT  INPUT  CACHED  OUTPUT  COST
    fake   1M     0       100k    $4.50    ████████████████████
    other  200k   0       100k    unknown  ██████
    [exit 0]
    ");
    let by_project: Value = rouse.run("usage --by project --json").json();
    let row = &by_project["rows"][0];
    assert_eq!([&row["costUsd"], &row["unpricedTokens"]], [&json!(4.5), &json!(300_000)]);
    let by_day: Value = rouse.run("usage --by day --since 1h --json").json();
    assert!(by_day["rows"][0]["key"].as_str().unwrap().parse::<jiff::civil::Date>().is_ok());
}

#[test]
fn a_hard_budget_interrupts_every_live_turn_of_the_tree() {
    let rouse = Rouse::start();
    rouse.run("new --agent fake --name lead --max-cost 2 --hard-budget").ok();
    let lead = rouse.find("lead");
    let (run, turn) = lead.begin("<plan>");
    let (_, child) = lead.delegate("review");
    let cost = json!({"amount": 2.5, "currency": "USD"});
    child.update(json!({"sessionUpdate": "usage_update", "used": 10, "size": 99, "cost": cost}));
    [turn, child].iter().for_each(|turn| turn.await_cancel());
    run.await_status(Status::Interrupted);
    assert_eq!(lead.held_for(), Some(HoldReason::Budget));
    assert!(rouse.run("show lead").ok().contains("$2.50 of $2.00"));
    rouse.run("set lead --max-cost=-1").fails(2);
}
