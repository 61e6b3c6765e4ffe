// Lets at most three agents work at once, and starts urgent work first.
//
//   [policies]
//   scheduling = "three-agents"
//
//   [policies.settings.three-agents]
//   max_agents = 3

fn schedule(waiting, running, ctx) {
    if running.len() >= (ctx.settings.max_agents ?? 3) {
        // It is asked again as soon as a run ends.
        return wait(3_600_000, `${running.len()} agents are at work`);
    }
    // `waiting` comes by priority, then age. A name can make work urgent too.
    let next = waiting.find(|work| work.name.starts_with("urgent")) ?? waiting[0];
    start(next.id, "it is the most urgent")
}

fn test_urgent_work_goes_first() {
    let waiting = [sample_work("docs"), sample_work("urgent-fix")];
    assert_eq(schedule(waiting, [], sample_ctx()).id, "urgent-fix");
}

fn test_a_fourth_agent_waits() {
    let other = sample_work("other");
    assert_eq(schedule([sample_work("a")], [other, other], sample_ctx()).id, "a");
    assert_eq(schedule([sample_work("a")], [other, other, other], sample_ctx()).answer, "wait");
}
