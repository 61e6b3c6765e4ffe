// A recovery policy: it decides how a run goes on after a failure.
//
// `failure` has class, message, attempt, provider, model, resets_at, fallbacks, retries and
// retried. Answer retry(ms, reason), switch_to(provider, reason) or give_up(reason).
// `ctx.settings` is the table [policies.settings.{{name}}] of the config.

fn recover(failure, ctx) {
    if failure.class in ["overloaded", "crashed"] && failure.retried < (ctx.settings.retries ?? 2) {
        retry(1000 * failure.attempt, "it may pass")
    } else if !failure.fallbacks.is_empty() {
        switch_to(failure.fallbacks[0], `${failure.provider} can't go on`)
    } else {
        give_up("no fallback is free")
    }
}

// `rouse plugin test` runs each function whose name starts with `test_`.
fn test_a_crash_is_retried_twice() {
    assert_eq(recover(sample_failure("crashed", #{retried: 1}), sample_ctx()).answer, "retry");
    assert_eq(recover(sample_failure("crashed", #{retried: 2}), sample_ctx()).answer, "give_up");
}
