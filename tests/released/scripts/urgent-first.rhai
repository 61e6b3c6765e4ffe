// Starts urgent messages first, then the results of delegated tasks, then the rest.
//
//   [policies]
//   ordering = "urgent-first"
//
//   [policies.settings.urgent-first]
//   marker = "urgent"    # how an urgent message starts, in any case

fn order(queue, ctx) {
    let marker = (ctx.settings.marker ?? "urgent").to_lower();
    let urgent = [];
    let results = [];
    let rest = [];
    for entry in queue {
        // A wake's text is an agent's, so it can't make itself urgent.
        if entry.is_wake {
            results.push(entry.id);
        } else if entry.text.sub_string(0, marker.len).to_lower() == marker {
            urgent.push(entry.id);
        } else {
            rest.push(entry.id);
        }
    }
    ordered(urgent + results + rest, `${urgent.len} urgent, then results, then the rest`)
}

fn check(settings) {
    let marker = settings.marker ?? "urgent";
    assert(type_of(marker) == "string" && marker != "", "`marker` must be some text");
}

fn test_urgent_messages_pass_results_and_keep_their_order() {
    let queue = sample_queue(["not urgent", "wake", "URGENT: prod is down", "urgent too"]);
    let expected = ["URGENT: prod is down", "urgent too", "wake", "not urgent"];
    assert_eq(order(queue, sample_ctx()).ids, expected);
}

fn test_the_marker_is_a_setting() {
    let ctx = sample_ctx(#{ settings: #{ marker: "!" } });
    assert_eq(order(sample_queue(["urgent", "! now"]), ctx).ids, ["! now", "urgent"]);
}
