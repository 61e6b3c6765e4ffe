// A gate policy: it decides whether a job that has passed its check and its review may land.
//
// `change` has name, title, project, target, files, deleted, shortened, insertions, deletions,
// fixes, check and publish. Answer land(reason), ask(reason) or send_back(reason).
// `ctx.settings` is the table [policies.settings.{{name}}] of the config.

fn gate(change, ctx) {
    let lines = change.insertions + change.deletions;
    if lines > (ctx.settings.max_lines ?? 500) {
        ask(`it changes ${lines} lines`)
    } else {
        land("it is small")
    }
}

// `rouse plugin test` runs each function whose name starts with `test_`.
fn test_a_large_change_needs_a_person() {
    assert_eq(gate(sample_change(["a.rs"], #{insertions: 501}), sample_ctx()).answer, "ask");
    assert_eq(gate(sample_change(["a.rs"], #{insertions: 500}), sample_ctx()).answer, "land");
}
