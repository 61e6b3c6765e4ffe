// Starts only work with a priority above 0 during the quiet hours. Live turns go on.
//
//   [policies]
//   scheduling = "quiet-starts"
//
//   [policies.settings.quiet-starts]
//   from = 9    # hours, on the daemon's clock
//   to = 17

const DAY = 24 * 60;

fn schedule(waiting, running, ctx) {
    let from = ctx.settings.from ?? 9;
    let to = ctx.settings.to ?? 17;
    // Counting from the start of the quiet hours lets them span midnight.
    let passed = (ctx.hour * 60 + ctx.minute - from * 60 + DAY) % DAY;
    let left = ((to - from) * 60 + DAY) % DAY - passed;
    if left <= 0 {
        start(waiting[0].id, "it is outside the quiet hours")
    } else if waiting[0].priority > 0 {
        start(waiting[0].id, "it is urgent")
    } else {
        wait(left * 60_000, `it is quiet until ${to}:00`)
    }
}

fn at(hour, priority) {
    schedule([sample_work("a", #{ priority: priority })], [], sample_ctx(#{ hour: hour }))
}

fn test_plain_work_waits_for_the_evening() {
    assert_eq(at(16, 0).ms, 3_600_000);
    assert_eq([at(8, 0).answer, at(17, 0).answer], ["start", "start"]);
}

fn test_urgent_work_starts_at_any_hour() {
    assert_eq(at(12, 1).answer, "start");
}
