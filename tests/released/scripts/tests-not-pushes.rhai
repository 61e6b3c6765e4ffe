// Lets agents run tests, and never lets them push. The rest is left to the thread's mode.
//
//   [policies]
//   approval = "tests-not-pushes"

const TESTS = ["cargo test", "cargo nextest run", "go test", "make test", "npm test", "pytest"];

fn approve(request, ctx) {
    // These read the line as a shell does. `starts_with` would allow `cargo test; rm -r ~`.
    if request.command.might_run("git push") {
        deny("it might push, which is left to a person")
    } else if request.kind == "command" && request.command.only_runs(TESTS) {
        allow("it only runs tests")
    } else {
        ask("it is not just a test")
    }
}

fn answer(line) {
    approve(sample_command(line), sample_ctx()).answer
}

fn test_tests_are_allowed() {
    assert_eq(answer("cargo test -p auth && npm test"), "allow");
}

fn test_a_push_is_denied_wherever_it_stands() {
    for line in ["git push", "cargo test && git push", "bash -lc 'git push'", "git -C .. push"] {
        assert_eq(answer(line), "deny");
    }
}

fn test_anything_more_is_asked() {
    for line in ["cargo test; make clean", "cargo test > Cargo.toml", "git stash push"] {
        assert_eq(answer(line), "ask");
    }
    assert_eq(approve(sample_edit(["/work/a.rs"]), sample_ctx()).answer, "ask");
}
