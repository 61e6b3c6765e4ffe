// A delivery policy: it decides when finished tasks wake their parent.
//
// `cohort.finished` has the undelivered tasks, each with id, title, status and finished_at, and
// `cohort.unfinished` counts the others. Answer wake(reason), steer(reason) or wait(ms, reason).
// `ctx.settings` is the table [policies.settings.{{name}}] of the config.

fn deliver(cohort, ctx) {
    if cohort.unfinished >= (ctx.settings.wait_while_unfinished ?? 4) {
        // It is asked again as soon as another task finishes.
        wait(60_000, `${cohort.unfinished} more results are to come`)
    } else {
        wake("few tasks are left")
    }
}

// `rouse plugin test` runs each function whose name starts with `test_`.
fn test_it_waits_while_many_tasks_are_running() {
    assert_eq(deliver(sample_cohort(["completed"], 4), sample_ctx()).answer, "wait");
    assert_eq(deliver(sample_cohort(["completed"], 3), sample_ctx()).answer, "wake");
}
