// An approval policy: it answers an agent's permission requests before the thread's mode does.
//
// `request` has kind, title, command, cwd and paths. Answer allow(reason), deny(reason),
// require_person(reason), interrupt(reason), or ask(reason) to leave it to the mode.
// `ctx.settings` is the table [policies.settings.{{name}}] of the config.

fn approve(request, ctx) {
    // `runs` and `only_runs` read the line as a shell does.
    if request.command.runs("git push") {
        deny("pushing is left to a person")
    } else if request.kind == "command" && request.command.only_runs(["git status", "ls"]) {
        allow("it only reads")
    } else {
        ask("no rule covers it")
    }
}

// `rouse plugin test` runs each function whose name starts with `test_`.
fn test_each_part_of_a_line_counts() {
    let lines = ["git status", "git status; make", "ls && git push"];
    let answers = lines.map(|line| approve(sample_command(line), sample_ctx()).answer);
    assert_eq(answers, ["allow", "ask", "deny"]);
}
