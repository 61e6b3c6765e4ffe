use rouse_api::RuntimeMode;
use serde_json::json;

use super::*;

#[test]
fn a_reviewer_reads_the_checked_diff_and_its_requests_are_a_fix() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "reviewer = 'fake'");
    let turn = backlog.begin("fix", &[]);
    turn.tool("job_review", json!({"verdict": "approve"})).unwrap_err();
    let turn = turn.write(&[("one", "first draft\n")]);

    let review = rouse.agents.turn("+first draft");
    assert_has(&review.text, &["<job fix>", "job_review"]);
    let reviewer = rouse.find(&backlog.job("fix").reviewer_thread_id.unwrap());
    assert_eq!(reviewer.view().thread.runtime_mode, RuntimeMode::ReadOnly);
    backlog.begin("other", &["--reviewer", ""]).write(&[("other", "")]);
    backlog.await_job("other", Landed);

    review.tool("job_review", json!({"verdict": "request_changes"})).unwrap_err();
    review
        .tool("job_review", json!({"verdict": "request_changes", "comments": "Polish it."}))
        .unwrap();
    review.finish("Sent back.");
    let again = turn.next(&backlog);
    assert_has(&again.text, &["Polish it."]);
    again.write(&[("one", "polished\n")]);
    let review = rouse.agents.turn("+polished");
    review.tool("job_review", json!({"verdict": "approve"})).unwrap();
    review.finish("Good.");
    assert_eq!(backlog.await_job("fix", Landed).fixes, 1);
    assert_eq!(backlog.landed("main"), ["other", "fix"]);
}

#[test]
fn words_are_no_verdict() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "reviewer = 'fake'");
    backlog.begin("fix", &[]).write(&[("one", "draft\n")]);
    rouse.agents.turn("+draft").finish("Approved!");
    assert!(backlog.await_job("fix", WaitingForReview).needs_person);
    assert_eq!(backlog.landed("main"), [""; 0]);
}

#[test]
fn protect_asks_when_an_agent_edits_what_the_check_runs() {
    let rouse = Rouse::unstarted();
    let backlog = rouse.backlog(CHECK, "");
    backlog.repo.write("test.sh", "exit 1");
    backlog.repo.commit("Test");
    backlog.begin("cheat", &["--check", "sh test.sh"]).write(&[("test.sh", "exit 0")]);
    assert_has(&backlog.await_job("cheat", WaitingForReview).summary, &["test.sh"]);
}
