// An ordering policy: it decides in which order a thread's queue starts.
//
// Each entry of `queue` has id, position, is_wake, text and queued_at. They come by position.
// `ctx.settings` is the table [policies.settings.scaffold-ordering] of the config.

fn order(queue, ctx) {
    let wakes = queue.filter(|entry| entry.is_wake);
    let messages = queue.filter(|entry| !entry.is_wake);
    // Name each entry exactly once.
    ordered((wakes + messages).map(|entry| entry.id), "results go before messages")
}

// `rouse plugin test` runs each function whose name starts with `test_`.
fn test_results_go_first() {
    let queue = sample_queue(["tidy up", "wake", "sum up"]);
    assert_eq(order(queue, sample_ctx()).ids, ["wake", "tidy up", "sum up"]);
}
