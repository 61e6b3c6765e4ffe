//! Where threads run, and what becomes of them when a host is given up.

use rouse_api::Status;
use serde_json::json;

use super::story::Story;
use crate::model::{Placement, Thread};
use crate::report::Outcome;
use crate::{ThreadNo, ids, input};

/// The project's hosts are `small`, with one slot, and `large`. The config also has `other`.
fn story() -> Story {
    let hosts = [("small", Some(1)), ("large", None), ("other", None)];
    let mut story =
        Story::with(|config| config.hosts = hosts.map(|(name, limit)| (name.into(), limit)).into());
    story.hosts = vec!["small".into(), "large".into()];
    story
}

fn working(story: &mut Story, host: Option<&str>) -> ThreadNo {
    let no = story.thread_with(json!({"isolation": "worktree", "host": host}));
    story.send(no, "work");
    no
}

fn thread(story: &Story, no: ThreadNo) -> Thread {
    story.reader().tables.thread(no).unwrap()
}

fn placement(story: &Story, no: ThreadNo) -> Placement {
    thread(story, no).placement.unwrap()
}

fn summary(story: &Story, no: ThreadNo) -> String {
    let slots = story.core.slots();
    story.reader().with_slots(&slots).explain(&thread(story, no).id).unwrap().summary
}

fn set_away(story: &mut Story, host: &str) {
    story.apply(input::HostAway {
        host: host.into(),
        worktree: None,
        why: Some("no route".into()),
    });
}

#[test]
fn a_thread_goes_to_the_first_host_with_room_and_stays_there() {
    let mut story = story();
    let [first, second] = [(); 2].map(|()| working(&mut story, None));
    assert_eq!([first, second].map(|no| placement(&story, no).host), ["small", "large"]);

    story.finish(first, "done");
    let third = working(&mut story, Some("small"));
    story.send(first, "more");
    assert!(summary(&story, first).contains("1 of 1 slots are in use (hosts.small.max_running)"));
    story.finish(third, "done");
    assert!(story.agent(first).turn.is_some());
    assert_eq!(placement(&story, first).host, "small");
}

#[test]
fn a_host_that_is_away_is_passed_over_and_its_threads_say_so() {
    let mut story = story();
    let first = working(&mut story, None);
    set_away(&mut story, "small");
    assert!(
        summary(&story, first)
            .ends_with("Its host small is away, and Rouse is reconnecting: no route")
    );
    story.finish(first, "done");
    let second = working(&mut story, None);
    assert_eq!(placement(&story, second).host, "large");
}

#[test]
fn a_turn_whose_files_never_came_back_is_done_again_elsewhere() {
    let mut story = story();
    let no = story.thread_with(json!({"isolation": "worktree"}));
    story.submit_only(no, "message.dispatch", json!({"text": "work"})).unwrap();
    story.handle_instruction(no);
    story.begin_turn(no, false, true);
    story.end_turn(no, Outcome::Completed);
    let lost = placement(&story, no);
    set_away(&mut story, "small");
    story.apply(input::HostLost { placement: lost.clone(), reason: "It is gone.".into() });

    story.handle_instruction(no);
    let start = story.agent(no).started.clone().unwrap();
    let now = start.location.placement.clone().unwrap();
    assert_eq!(
        (&*now.host, now.lease, start.needs_handover, start.session),
        ("large", 1, true, None)
    );

    story.begin_turn(no, false, true);
    story.end_turn(no, Outcome::Completed);
    let status = |story: &Story| story.reader().tables.run(no, 1).unwrap().status;
    story.apply(input::FilesReturned { thread: no, run: 1, placement: lost, result: Ok(None) });
    assert_eq!(status(&story), Status::Waiting);
    let result = Err("The pack was refused.".into());
    story.apply(input::FilesReturned { thread: no, run: 1, placement: now, result });
    assert_eq!(status(&story), Status::Failed);
}

#[test]
fn a_task_runs_where_its_parent_does_unless_it_names_one_of_the_projects_hosts() {
    let mut story = story();
    let lead = working(&mut story, Some("large"));
    let mut delegate = |isolation: &str, host: Option<&str>| {
        let task = json!({"task": "work", "isolation": isolation, "host": host});
        let made =
            story.submit_only(lead, "delegated_task.request", task).map_err(|it| it.message)?;
        let Placement { host, owner, .. } =
            placement(&story, ids::parse_run(&made.run_id.unwrap()).unwrap().0);
        Ok::<_, String>((host, owner == lead))
    };
    assert_eq!(delegate("shared", None), Ok(("large".into(), true)));
    assert_eq!(delegate("worktree", None), Ok(("large".into(), false)));
    assert_eq!(delegate("worktree", Some("small")), Ok(("small".into(), false)));
    assert!(delegate("shared", Some("small")).unwrap_err().contains("needs a worktree"));
    for host in ["local", "other"] {
        assert!(delegate("worktree", Some(host)).unwrap_err().contains("can't start a task on"));
    }
}

#[test]
fn a_usage_limit_holds_the_new_threads_of_that_host_alone() {
    let mut story = story();
    let first = working(&mut story, Some("large"));
    story.end_turn(first, Outcome::UsageLimit { resets_at: None, message: "Limit.".into() });
    let [there, elsewhere] = ["large", "other"].map(|host| working(&mut story, Some(host)));
    assert_eq!(story.reader().tables.run(there, 1).unwrap().status, Status::Queued);
    assert!(story.agent(elsewhere).turn.is_some());
}
