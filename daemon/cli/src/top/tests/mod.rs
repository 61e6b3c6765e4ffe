//! The view, with the test in place of both the terminal and the daemon.

mod jobs;

use std::time::{Duration, Instant};

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use rouse_api::method::{Projection, ThreadSummary};
use rouse_api::{RuntimeRequest, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::app::App;
use super::message::{Action, Instruction, Update};
use super::start::Choices;
use super::view;
use crate::output::time::clock;

const AT: &str = "2020-01-01T00:00:00Z";

fn record<T: DeserializeOwned>(mut usual: Value, special: Value) -> T {
    usual["createdAt"] = AT.into();
    usual.as_object_mut().unwrap().extend(special.as_object().unwrap().clone());
    serde_json::from_value(usual).unwrap()
}

/// Its id is its name.
fn thread(name: &str, special: Value) -> ThreadSummary {
    let usual = json!({
        "id": name, "name": name, "cwd": "/shop", "projectId": "/shop", "policies": {},
        "parentThreadId": name.rsplit_once('/').map(|(parent, _)| parent),
        "modelSelection": {"instanceId": "claude"}, "runtimeMode": "approval-required",
        "isolation": "worktree", "tokens": 9_000, "state": "idle", "summary": "It is idle.",
        "queued": 0, "unfinishedTasks": 0,
    });
    record(usual, special)
}

fn request(id: &str, thread: &str, special: Value) -> RuntimeRequest {
    let usual = json!({
        "id": id, "threadId": thread, "runId": "r1", "index": 1, "kind": "command",
        "title": "Run the tests", "status": "pending",
    });
    record(usual, special)
}

fn threads() -> Vec<ThreadSummary> {
    let lead = json!({
        "state": "running", "summary": "Turn 1 is running.", "queued": 3, "tokens": 48_200,
        "tokenBudget": 500_000, "last": "I have handed the review and the docs to two others.",
    });
    let asking =
        json!({"state": "waiting_for_approval", "modelSelection": {"instanceId": "codex"}});
    vec![
        thread("docs", json!({"state": "held", "hold": {"reason": "budget"}, "queued": 1})),
        thread("login", lead),
        thread("login/1", asking),
        thread("login/2", json!({"outcome": "failed", "last": "The agent exited."})),
    ]
}

/// `login` in mid-turn, with three messages queued.
fn projection(answer: &str) -> Box<Projection> {
    let message = |id: &str, run: &str, index: u32, text: &str| {
        json!({
            "id": id, "runId": run, "index": index, "text": text, "createdAt": AT,
            "role": if index == 0 { "user" } else { "assistant" },
            "createdBy": "user", "creationSource": "cli",
        })
    };
    let run = |id: &str, ordinal: u32, status: &str| {
        json!({
            "id": id, "ordinal": ordinal, "userMessageId": id, "status": status,
            "queueHeld": false, "createdAt": AT,
        })
    };
    let all = json!({
        "sequence": 1, "thread": threads()[1].thread, "attempts": [], "tasks": [],
        "runtimeRequests": [], "deliveryOrder": ["r2", "r3", "r4"],
        "runs": [
            run("r1", 1, "running"), run("r2", 2, "queued"),
            run("r3", 3, "queued"), run("r4", 4, "queued"),
        ],
        "nodes": [{
            "id": "n1", "runId": "r1", "index": 1, "kind": "tool_call", "status": "completed",
            "title": "Read src/login.rs", "output": "fn login() {}", "createdAt": AT,
        }],
        "messages": [
            message("r1", "r1", 0, "Fix the flaky login test."),
            message("answer", "r1", 2, answer),
            message("r2", "r2", 0, "Also cover the expired-token case"),
            message("r3", "r3", 0, "Update the changelog"),
            message("r4", "r4", 0, "Then open\na pull request"),
        ],
    });
    serde_json::from_value(all).unwrap()
}

struct World {
    app: App,
    size: (u16, u16),
}

impl World {
    /// With `login` selected.
    fn new() -> Self {
        let mut world = Self {
            app: App::new(Instant::now(), Choices::new("/shop".into(), true, None)),
            size: (80, 24),
        };
        world.asking([]);
        let answer = "The test reads the clock twice, and fails when a second passes between the \
            two. I have handed the review and the docs to two others.";
        world.app.apply(Update::Watched(projection(answer)));
        world
    }

    fn asking<const N: usize>(&mut self, requests: [RuntimeRequest; N]) {
        self.app.apply(Update::Listing(threads(), requests.into()));
    }

    fn screen(&mut self) -> String {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        let frame = terminal.draw(|frame| view::draw(frame, &mut self.app)).unwrap();
        let rows = frame.buffer.content.chunks(usize::from(self.size.0).max(1));
        let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        let screen = rows.map(|row| format!("{}\n", row.trim_end())).collect::<String>();
        let at: Timestamp = serde_json::from_value(AT.into()).unwrap();
        screen.replace(&clock(at), "TIME")
    }

    fn press(&mut self, key: impl Into<KeyEvent>) {
        self.screen();
        assert_eq!(self.app.handle_event(Event::Key(key.into())), None);
    }

    fn type_in(&mut self, text: &str) {
        for c in text.chars() {
            self.press(match c {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                c => KeyCode::Char(c),
            });
        }
    }

    fn actions(&mut self) -> Vec<Action> {
        let instructions = self.app.take_instructions().into_iter();
        instructions
            .filter_map(
                |instruction| if let Instruction::Act(it) = instruction { Some(*it) } else { None },
            )
            .collect()
    }

    /// The commands that typing `keys` gives, with no null fields.
    fn commands(&mut self, keys: &str) -> Value {
        self.type_in(keys);
        let plain = |action: Action| {
            let mut command = json!(action.command);
            command.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            command
        };
        self.actions().into_iter().map(plain).collect()
    }
}

fn tests(id: &str, thread: &str) -> RuntimeRequest {
    request(id, thread, json!({"command": "cargo test -p auth"}))
}

fn long_edit() -> RuntimeRequest {
    let lines: String = (1..=20).map(|n| format!("+line {n}\n")).collect();
    let diff = format!("--- a/login.rs\n+++ b/login.rs\n@@ -1 +1,20 @@\n-old\n{lines}");
    let edit = json!({"kind": "edit", "title": "Edit", "paths": ["/shop/login.rs"], "diff": diff});
    request("q2", "login/1", edit)
}

#[test]
fn everything_fits_on_80_by_24() {
    let mut world = World::new();
    world.asking([tests("q1", "login/1"), long_edit()]);
    insta::assert_snapshot!("overview", world.screen());
    world.size = (40, 14);
    insta::assert_snapshot!("smallest", world.screen());
}

#[test]
fn with_no_threads_it_says_how_to_begin() {
    let mut world = World::new();
    world.app.apply(Update::Listing(vec![], vec![]));
    assert!(world.screen().contains("No threads yet"));
    assert_eq!(world.commands("\tadnhxy"), json!([]));
}

#[test]
fn a_long_request_says_so_and_can_be_read_to_its_end() {
    let mut world = World::new();
    world.asking([long_edit()]);
    assert!(world.screen().contains("19 rows below"), "{}", world.screen());
    assert_eq!(world.commands("a"), json!([]), "the first press only makes room for it");
    world.press(KeyCode::End);
    insta::assert_snapshot!("diff", world.screen());
    assert_eq!(world.commands("a")[0]["decision"], "accept");
}

#[test]
fn a_key_answers_the_request_on_the_screen() {
    for (key, decision) in [("a", "accept"), ("A", "acceptForSession"), ("d", "decline")] {
        let mut world = World::new();
        world.asking([tests("q1", "login/1")]);
        world.asking([tests("q0", "login"), tests("q1", "login/1")]);
        let respond = json!({
            "type": "runtime-request.respond", "threadId": "login/1", "requestId": "q1",
            "decision": decision,
        });
        assert_eq!(world.commands(key), json!([respond]));
    }
}

#[test]
fn nothing_is_approved_unseen() {
    let mut world = World::new();
    world.asking([tests("q1", "login/1")]);
    world.asking([tests("q2", "login/1")]);
    assert_eq!(world.commands("a"), json!([]), "it has only just replaced another");
    world.app.now += Duration::from_secs(1);
    world.app.handle_event(Event::Paste("a".into()));
    world.press(KeyEvent::new(KeyCode::Char('a'), KeyModifiers::CONTROL));
    world.size = (20, 5);
    assert_eq!(world.commands("a"), json!([]));
    world.size = (80, 24);
    assert_eq!(world.commands("a")[0]["requestId"], "q2");
}

#[test]
fn questions_are_answered_one_by_one_by_number_or_in_words() {
    let questions = json!([
        {"id": "1", "text": "Which store?", "options": ["redis", "memory"]},
        {"id": "2", "text": "For how many hours?", "options": []},
    ]);
    let mut world = World::new();
    world.asking([request("q1", "login", json!({"kind": "question", "questions": questions}))]);
    assert_eq!(world.commands("a2\n"), json!([]));
    assert!(world.screen().contains("Answer login: For how many hours?"));
    assert_eq!(world.commands("1\n")[0]["answers"], json!(["memory", "1"]));
}

#[test]
fn a_message_can_be_edited_as_it_is_written() {
    let mut world = World::new();
    world.type_in("tquit hé oops");
    world.press(KeyEvent::new(KeyCode::Char('w'), KeyModifiers::CONTROL));
    world.app.handle_event(Event::Paste("two\rlines".into()));
    world.press(KeyCode::Home);
    world.press(KeyCode::Delete);
    world.type_in("Q");
    insta::assert_snapshot!("writing", world.screen());
    let steer = json!({
        "type": "message.dispatch", "threadId": "login", "text": "Quit hé two\nlines",
        "dispatchMode": {"type": "steer_active"},
    });
    assert_eq!(world.commands("\n"), json!([steer]));
}

#[test]
fn a_message_that_was_not_taken_is_given_back() {
    let mut world = World::new();
    world.app.apply(Update::Offline("The daemon went away.".into()));
    assert_eq!(world.commands("sprecious\n"), json!([]));
    assert!(world.screen().contains("not live"));
    world.asking([]);
    world.type_in("\n");
    let action = world.actions().remove(0);
    world.app.apply(Update::Finished(action.into(), Err(anyhow::anyhow!("The queue is full."))));
    assert!(world.screen().contains("The queue is full.\nMessage for login\n› precious\n"));
}

#[test]
fn stopping_asks_first() {
    let mut world = World::new();
    assert_eq!(world.commands("xn"), json!([]));
    assert_eq!(world.commands("xy"), json!([{"type": "thread.stop", "threadId": "login"}]));
    let interrupt = json!({"type": "run.interrupt", "threadId": "login", "runId": "r1"});
    assert_eq!(world.commands("xt"), json!([interrupt]));
}

#[test]
fn queue_entries_move_by_one_and_stop_at_the_ends() {
    let mut world = World::new();
    let moved =
        |run: &str| json!({"type": "queued-run.reorder", "threadId": "login", "runId": run});
    let before = |run: &str, other: &str| {
        let mut command = moved(run);
        command["beforeRunId"] = other.into();
        command
    };
    assert_eq!(world.commands("\tKJ"), json!([before("r2", "r4")]));
    assert_eq!(world.commands("jKJ"), json!([before("r3", "r2"), moved("r3")]));
    insta::assert_snapshot!("queue", world.screen());
    assert_eq!(world.commands("jJ"), json!([]));
    assert_eq!(world.commands("t")[0]["queuedRunId"], "r4");
    assert_eq!(world.commands("e!\n")[0]["text"], "Then open\na pull request!");
    assert_eq!(world.commands("cy")[0]["type"], "queued-run.cancel");
}

#[test]
fn the_transcript_follows_until_the_user_reads_back() {
    let mut world = World::new();
    let stream = |world: &mut World, text: &str| {
        world.app.apply(Update::Streamed { id: "answer".into(), text: text.into() });
    };
    stream(&mut world, &format!("{}newest", "\nfiller".repeat(50)));
    assert!(world.screen().contains("fillernewest"));
    world.press(KeyCode::Home);
    let paused = world.screen();
    assert!(paused.contains("Fix the flaky"), "{paused}");
    stream(&mut world, "\nlater");
    assert_eq!(world.screen(), paused);
    world.press(KeyCode::End);
    assert!(world.screen().contains("later"));
}

#[test]
fn the_selection_stays_with_its_thread() {
    let mut world = World::new();
    world.app.apply(Update::Listing(threads().split_off(1), vec![]));
    assert_eq!(world.commands("h"), json!([{"type": "queue.hold", "threadId": "login"}]));
    world.press(KeyCode::Down);
    world.app.apply(Update::Watched(projection("A late answer for the row before.")));
    assert!(!world.screen().contains("late answer"));
}

#[test]
fn any_keys_on_any_screen_draw_only_harmless_text() {
    use KeyCode::*;
    let nasty = "\x1b]0;title\x07\x1b[2J漢\r\n\t\u{202e}".repeat(9);
    let special = [Up, Down, PageUp, PageDown, Home, End, Tab, Tab, BackTab, Esc, Enter, Left];
    let keys: Vec<_> =
        special.into_iter().chain("aAdnstxyKJecvNDml+漢".chars().map(Char)).collect();
    let (mut world, mut random) = (World::new(), fastrand::Rng::with_seed(3));
    for _ in 0..1_000 {
        match random.usize(..16) {
            0 => world.size = (random.u16(..110), random.u16(..35)),
            1 => world.asking([request("q1", "gone", json!({"command": nasty})), long_edit()]),
            2 => {
                let odd = json!({"last": nasty, "summary": nasty, "name": nasty});
                world.app.apply(Update::Listing(vec![thread("login", odd)], vec![]));
            }
            3 => world.app.apply(Update::Watched(projection(&nasty))),
            5 => world.app.apply(Update::Jobs(vec![jobs::job(&nasty, json!({"hint": nasty}))])),
            6 => world.app.apply(jobs::diff_of_login(&nasty)),
            4 => _ = world.app.handle_event(Event::Paste(nasty.clone())),
            _ => _ = world.app.handle_event(Event::Key(keys[random.usize(..keys.len())].into())),
        }
        let screen = world.screen();
        assert!(!screen.contains(|c: char| c.is_control() && c != '\n'), "{screen}");
    }
}
