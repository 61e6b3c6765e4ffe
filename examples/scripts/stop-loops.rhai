// Ends the turn of an agent that asks for the same command again and again, with nothing between.
//
//   [policies]
//   approval = ["rules", "stop-loops"]
//
//   [policies.settings.stop-loops]
//   repeats = 5    # at most 20

fn approve(request, ctx) {
    let repeats = 0;
    for past in ctx.recent {
        repeats = if past.command == request.command { repeats + 1 } else { 0 };
    }
    if request.kind == "command" && repeats >= (ctx.settings.repeats ?? 5) {
        interrupt(`it has asked for this command ${repeats} times in a row`)
    } else {
        ask("it is not in a loop")
    }
}

fn after(lines) {
    approve(sample_command("make"), sample_ctx(#{ recent: sample_recent(lines, "allowed") })).answer
}

fn test_the_sixth_time_ends_the_turn() {
    assert_eq(after(["make", "make", "make", "make"]), "ask");
    assert_eq(after(["make", "make", "make", "make", "make"]), "interrupt");
}

fn test_other_work_in_between_is_no_loop() {
    assert_eq(after(["make", "make", "make", "ls", "make", "make"]), "ask");
}
