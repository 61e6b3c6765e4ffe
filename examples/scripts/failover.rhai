// Goes on with another vendor's agent when one can't serve.
//
//   [policies]
//   recovery = "failover"
//
//   [policies.settings.failover]
//   next = { claude = "codex", codex = "claude" }

const OUTAGES = ["usage_limit", "overloaded", "not_logged_in", "not_installed"];

fn recover(failure, ctx) {
    let others = ctx.settings.next ?? #{ claude: "codex", codex: "claude" };
    let next = others[failure.provider];
    if failure.class !in OUTAGES {
        give_up("another vendor would not help")
    } else if next == () || failure.attempt > others.len() {
        give_up("no other vendor is left")
    } else {
        switch_to(next, `${failure.provider} is out: ${failure.class}`)
    }
}

fn on_claude(class, attempt) {
    recover(sample_failure(class, #{ provider: "claude", attempt: attempt }), sample_ctx())
}

fn test_an_outage_moves_the_run() {
    assert_eq(on_claude("usage_limit", 1).provider, "codex");
    assert_eq(on_claude("workspace", 1).answer, "give_up");
}

fn test_it_does_not_go_round_for_ever() {
    assert_eq(on_claude("overloaded", 3).answer, "give_up");
}
