// Denies a push, however it is spelled in the line. It can't see into a script, an alias or a
// variable that is set elsewhere. To ask a person about any variable, use `might_run`.
//
//   [policies]
//   approval = ["rules", "no-push"]

const PUSHES = ["git push", "git send-pack", "git-push", "git subtree push"];

fn approve(request, ctx) {
    if request.command.appears_to_run(PUSHES) {
        deny("pushing is left to a person")
    } else {
        ask("it does not push")
    }
}

fn answer(line) {
    approve(sample_command(line), sample_ctx()).answer
}

fn test_a_push_is_denied_in_any_spelling() {
    for line in [
        "git push", "make && /usr/bin/git 'push'", "git -C .. push", "bash -lc 'git push'",
        "uv run git push", "git rebase -x 'git push'", "echo 'git push' | sh",
    ] {
        assert(answer(line) == "deny", line);
    }
}

fn test_other_lines_pass() {
    for line in ["$CARGO test", "git -C x stash push", "git commit -m 'about git push'"] {
        assert(answer(line) == "ask", line);
    }
}
