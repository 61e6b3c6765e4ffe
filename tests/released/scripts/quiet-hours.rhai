// Keeps results waiting during some hours of the day, so that no wake starts a turn then.
//
//   [policies]
//   delivery = "quiet-hours"
//
//   [policies.settings.quiet-hours]
//   from = 22    # hours, on the daemon's clock
//   to = 7
//
//   [limits]
//   max_wake_delay_ms = 36000000    # by default no result waits for more than an hour

const DAY = 24 * 60;

fn deliver(cohort, ctx) {
    let from = ctx.settings.from ?? 22;
    let to = ctx.settings.to ?? 7;
    // Counting from the start of the quiet hours lets them span midnight.
    let passed = (ctx.hour * 60 + ctx.minute - from * 60 + DAY) % DAY;
    let left = ((to - from) * 60 + DAY) % DAY - passed;
    if left > 0 {
        wait(left * 60_000, `it is quiet until ${to}:00`)
    } else {
        wake("these are no quiet hours")
    }
}

fn check(settings) {
    for name in settings.keys() {
        assert(name in ["from", "to"], `there is no setting ${name}: use from and to`);
        let hour = settings[name];
        assert(type_of(hour) == "i64" && hour in 0..24, `${name} must be an hour, from 0 to 23`);
    }
}

fn at(hour, minute, settings) {
    deliver(sample_cohort(["completed"], 0), sample_ctx(#{ hour: hour, minute: minute, settings: settings }))
}

fn test_a_result_at_night_waits_for_the_morning() {
    assert_eq(at(22, 0, #{}).ms, 9 * 3_600_000);
    assert_eq(at(6, 59, #{}).ms, 60_000);
}

fn test_a_result_by_day_wakes_at_once() {
    assert_eq([at(7, 0, #{}).answer, at(21, 59, #{}).answer], ["wake", "wake"]);
}

fn test_the_hours_need_not_span_midnight() {
    let lunch = #{ from: 12, to: 13 };
    assert_eq([11, 12, 13].map(|hour| at(hour, 30, lunch).answer), ["wake", "wait", "wake"]);
}
