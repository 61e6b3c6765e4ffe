//! The reads that a board needs, and a yes that is tied to what was shown.

use rouse_api::method::{GetBoard, GetReport, ListProjects};
use rouse_api::{Command, RefusalCode};

use super::*;

#[test]
fn a_column_counts_all_of_its_jobs_and_gives_a_page_in_order() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    rouse.run("job pause").ok();
    for (name, priority) in [("low", "0"), ("high", "5"), ("middle", "2")] {
        backlog.add(name, &["--priority", priority]);
    }
    let page = |offset| {
        let states = Some(vec![Ready]);
        let column = rouse.call(&GetBoard { states, offset, limit: Some(2) }).columns.remove(0);
        (column.total, Vec::from_iter(column.jobs.into_iter().map(|job| job.name)).join(" "))
    };
    assert_eq!([page(None), page(Some(2))], [(3, "high middle".into()), (3, "low".into())]);

    let project = vec![backlog.job("low").project_id];
    assert_eq!(rouse.call(&GetBoard::default()).paused, project);
    assert_eq!(rouse.call(&ListProjects {}).projects, project);
    let brief = rouse.call(&GetReport { only_needs_person: Some(true), ..GetReport::default() });
    assert_eq!((brief.needs_person.len(), brief.jobs.len()), (1, 0));
    assert_eq!(brief.needs_person, rouse.call(&GetReport::default()).needs_person);
}

#[test]
fn a_yes_to_work_that_has_since_changed_is_refused() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    let first = backlog.begin("fix", &["--land", "ask"]).write(&[("one", "")]);
    let seen = backlog.await_job("fix", WaitingForReview).updated_at;
    rouse.cli(&["send", "fix", "more"]).ok();
    first.next(&backlog).write(&[("two", "")]);
    let latest = backlog.await_job("fix", WaitingForReview).updated_at;

    let land = |at| Command::LandJob { job_id: "fix".into(), if_updated_at: Some(at) };
    assert_eq!(rouse.refusal(land(seen)).code, RefusalCode::WrongJobState);
    rouse.command(land(latest));
    backlog.await_job("fix", Landed);
}
