// Tries a run again after 1, 2, 4, 8 and 16 seconds, if its failure may pass. After that, or at a
// usage limit, it takes a fallback.
//
//   [policies]
//   recovery = "backoff"
//
//   [policies.settings.backoff]
//   first_ms = 1000
//   retries = 5

fn recover(failure, ctx) {
    let retries = ctx.settings.retries ?? 5;
    let may_pass = failure.class in ["overloaded", "crashed", "timed_out"];
    if may_pass && failure.retried < retries {
        let delay = (ctx.settings.first_ms ?? 1000) << min(failure.retried, 10);
        retry(delay, `retry ${failure.retried + 1} of ${retries}`)
    } else if (may_pass || failure.class == "usage_limit") && failure.fallbacks.len() > 0 {
        switch_to(failure.fallbacks[0], `${failure.provider} can't go on`)
    } else {
        give_up(`another try would not mend ${failure.class}`)
    }
}

fn after(retried, fallbacks) {
    recover(sample_failure("overloaded", #{ retried: retried, fallbacks: fallbacks }), sample_ctx())
}

fn test_the_delay_doubles() {
    assert_eq([0, 1, 4].map(|n| after(n, ["codex"]).ms), [1000, 2000, 16_000]);
}

fn test_it_falls_back_or_gives_up() {
    assert_eq(after(5, ["codex"]).provider, "codex");
    assert_eq(after(5, []).answer, "give_up");
    assert_eq(recover(sample_failure("not_logged_in"), sample_ctx()).answer, "give_up");
}
