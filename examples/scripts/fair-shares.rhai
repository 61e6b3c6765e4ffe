// Gives the next slot to the project that has the fewest, so that one backlog can't take them all.
//
//   [policies]
//   scheduling = "fair-shares"

fn schedule(waiting, running, ctx) {
    let slots = #{};
    for work in running {
        slots[work.project] = (slots[work.project] ?? 0) + 1;
    }
    // `waiting` comes by priority, then age, so that order settles a tie.
    let next = waiting[0];
    for work in waiting {
        if (slots[work.project] ?? 0) < (slots[next.project] ?? 0) {
            next = work;
        }
    }
    start(next.id, `${next.project} has ${slots[next.project] ?? 0} running`)
}

fn of(project, id) {
    sample_work(id, #{ project: project })
}

fn test_the_project_with_the_fewest_slots_goes_first() {
    let running = [of("/shop", "a"), of("/shop", "b"), of("/blog", "c")];
    assert_eq(schedule([of("/shop", "d"), of("/blog", "e")], running, sample_ctx()).id, "e");
}

fn test_a_tie_goes_to_the_first_in_line() {
    assert_eq(schedule([of("/shop", "a"), of("/blog", "b")], [], sample_ctx()).id, "a");
}
