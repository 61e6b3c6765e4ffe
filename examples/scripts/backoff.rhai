// Tries a run again after 1, 2, 4, 8 and 16 seconds, if its failure may pass.
//
//   [policies]
//   recovery = "backoff"
//
//   [policies.settings.backoff]
//   first_ms = 1000
//   retries = 5

fn recover(failure, ctx) {
    let retries = ctx.settings.retries ?? 5;
    if failure.class !in ["overloaded", "crashed", "timed_out"] {
        give_up(`another try would not mend ${failure.class}`)
    } else if failure.retried >= retries {
        give_up(`it has been retried ${retries} times`)
    } else {
        let delay = (ctx.settings.first_ms ?? 1000) << min(failure.retried, 10);
        retry(delay, `retry ${failure.retried + 1} of ${retries}`)
    }
}

fn after(retried) {
    recover(sample_failure("overloaded", #{ retried: retried }), sample_ctx())
}

fn test_the_delay_doubles() {
    assert_eq([after(0).ms, after(1).ms, after(4).ms], [1000, 2000, 16_000]);
}

fn test_it_gives_up() {
    assert_eq(after(5).answer, "give_up");
    assert_eq(recover(sample_failure("not_logged_in"), sample_ctx()).answer, "give_up");
}
