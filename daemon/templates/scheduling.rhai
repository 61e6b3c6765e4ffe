// A scheduling policy: it decides which waiting work gets the next slot.
//
// `waiting` has the work that the limits would let start, the most urgent first. Each entry, there
// and in `running`, has id, name, kind ("job", "message" or "wake"), priority, provider, project
// and waiting_since. Answer start(id, reason) or wait(ms, reason).
// `ctx.settings` is the table [policies.settings.{{name}}] of the config.

fn schedule(waiting, running, ctx) {
    if running.len() < (ctx.settings.max_agents ?? 3) {
        start(waiting[0].id, "it is first in line")
    } else {
        // It is asked again as soon as a run ends.
        wait(60_000, `${running.len()} agents are at work`)
    }
}

// `rouse plugin test` runs each function whose name starts with `test_`.
fn test_at_most_three_agents_work() {
    let other = sample_work("other");
    assert_eq(schedule([sample_work("a")], [other, other], sample_ctx()).id, "a");
    assert_eq(schedule([sample_work("a")], [other, other, other], sample_ctx()).answer, "wait");
}
