//! Jobs, diffs and new threads.

use insta::assert_snapshot;
use rouse_api::Job;
use rouse_api::method::Diff;

use super::*;

/// Its id is its name.
pub fn job(name: &str, special: Value) -> Job {
    let usual = json!({
        "id": name, "name": name, "title": "Document the limit", "projectId": "/shop",
        "state": "ready", "summary": "It waits for a slot.", "needsPerson": false, "stalled": false,
        "priority": 0, "after": [], "target": "main", "land": "auto", "agent": "claude", "fixes": 0,
        "maxFixes": 3, "filesChanged": 0, "insertions": 0, "deletions": 0, "tokens": 0,
        "unpricedTokens": 0, "updatedAt": AT,
    });
    record(usual, special)
}

pub fn diff_of_login(patch: &str) -> Update {
    let diff = record::<Diff>(json!({"patch": patch, "files": ["login.rs"]}), json!({}));
    Update::Diff { thread_id: "login".into(), diff: Ok(diff) }
}

fn with_jobs() -> World {
    let mut world = World::new();
    let asks = json!({
        "state": "waiting_for_review", "summary": "Its check passed, and it waits for your yes.",
        "needsPerson": true, "threadId": "docs", "fixes": 1,
    });
    world.app.apply(Update::Jobs(vec![job("later", json!({})), job("docs", asks)]));
    world
}

#[test]
fn a_job_that_needs_a_person_comes_first_and_lands_after_a_yes() {
    let mut world = with_jobs();
    assert_snapshot!("jobs", world.screen());
    world.press(KeyCode::BackTab);
    assert_eq!(world.app.thread().unwrap().thread.name, "docs");
    assert_eq!(world.commands("ln"), json!([]));
    for keys in ["ly", "my"] {
        let land =
            json!({"type": "job.land", "jobId": "docs", "ifUpdatedAt": "2020-01-01T00:00:00.000Z"});
        assert_eq!(world.commands(keys), json!([land]));
    }
}

#[test]
fn keys_on_a_job_with_no_thread_reach_no_other_thread() {
    let mut world = with_jobs();
    world.press(KeyCode::BackTab);
    assert_eq!(world.commands("jhrxymy"), json!([]));
    assert!(world.screen().contains("Document the limit"));
    let expected = json!([
        {"type": "job.update", "jobId": "later", "priority": 1},
        {"type": "job.cancel", "jobId": "later"},
        {"type": "job.retry", "jobId": "later"},
    ]);
    assert_eq!(world.commands("+cyR"), expected);
}

#[test]
fn a_diff_is_read_to_its_end_and_merged() {
    let mut world = World::new();
    world.type_in("D");
    let lines: String = (1..=40).map(|n| format!("+line {n} {}|\n", "x".repeat(2 * n))).collect();
    world.app.apply(diff_of_login(&lines));
    assert!(world.screen().contains("+line 1 "));
    world.press(KeyCode::End);
    assert!(world.screen().contains("+line 40 "), "{}", world.screen());
    assert_eq!(world.commands("my"), json!([{"type": "thread.merge", "threadId": "login"}]));
    world.press(KeyCode::Esc);
    assert!(world.screen().contains("The test reads the clock twice"));
}

#[test]
fn a_new_thread_gets_the_agent_and_the_place_that_were_chosen() {
    let mut world = World::new();
    world.app.apply(Update::Agents(vec!["claude".into(), "codex".into()]));
    world.type_in("NFix it");
    assert!(world.screen().contains("New thread on the default agent, in a worktree of /shop"));
    world.press(KeyEvent::new(KeyCode::Char('t'), KeyModifiers::CONTROL));
    let create = &world.commands("\t\t\n")[0];
    assert_eq!(create["modelSelection"]["instanceId"], "codex");
    assert_eq!((&create["title"], &create["isolation"]), (&json!("Fix it"), &Value::Null));
}
