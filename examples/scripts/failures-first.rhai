// Wakes the parent at once when a task fails, and gathers successes into one wake.
//
//   [policies]
//   delivery = "failures-first"
//
//   [policies.settings.failures-first]
//   max_wait_ms = 600000    # from the first result

fn deliver(cohort, ctx) {
    if cohort.finished.some(|task| task.status == "failed") {
        return steer("a task failed");
    }
    if cohort.unfinished == 0 {
        return wake("every task has finished");
    }
    let first = cohort.finished.reduce(|at, task| min(at, task.finished_at), ctx.now);
    let left = (ctx.settings.max_wait_ms ?? 600_000) - (ctx.now - first);
    if left > 0 {
        wait(left, `${cohort.unfinished} still running`)
    } else {
        wake("the first result has waited long enough")
    }
}

fn check(settings) {
    assert(type_of(settings.max_wait_ms ?? 0) == "i64", "`max_wait_ms` must be a whole number");
}

fn test_a_failure_does_not_wait() {
    assert_eq(deliver(sample_cohort(["completed", "failed"], 3), sample_ctx()).answer, "steer");
}

fn test_successes_wait_for_the_rest() {
    assert_eq(deliver(sample_cohort(["completed"], 1), sample_ctx(#{ now: 1000 })).ms, 599_000);
    assert_eq(deliver(sample_cohort(["completed"], 0), sample_ctx()).answer, "wake");
}

fn test_no_result_waits_for_ever() {
    let ctx = sample_ctx(#{ now: 600_000 });
    assert_eq(deliver(sample_cohort(["completed"], 1), ctx).answer, "wake");
}
