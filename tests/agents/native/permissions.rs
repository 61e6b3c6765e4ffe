//! Requests, questions, and what each mode enforces.

use std::fs;

use rouse_api::{DecidedBy, Decision, RequestKind, RuntimeMode, Status};
use serde_json::json;

use super::{CLAUDE, Lab, answer_question, pick};

on_both! {
    each_decision_does_what_it_says,
    an_edit_asks_with_its_path_and_diff,
    a_question_is_answered_by_a_person,
    read_only_reads_and_changes_nothing,
    the_wider_modes_accept_but_a_rule_still_denies,
    the_users_own_server_works_and_their_config_is_left_alone,
}

fn each_decision_does_what_it_says(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    for (decision, status, is_made) in [
        (Decision::Decline, Status::Completed, false),
        (Decision::Cancel, Status::Interrupted, false),
        (Decision::Accept, Status::Completed, true),
        (Decision::AcceptForSession, Status::Completed, true),
    ] {
        let run = thread.send("% run touch 'a file'\n% say over");
        assert_eq!(thread.await_request().command.as_deref(), Some("touch 'a file'"));
        thread.decide(decision);
        run.await_status(status);
        assert_eq!(fs::remove_file(lab.work().join("a file")).is_ok(), is_made, "{decision}");
    }

    thread.send("% run touch 'a file'\n% say over").await_status(Status::Completed);
    assert_eq!(thread.view().runtime_requests.len(), 4);
    assert_eq!(fs::read_dir(lab.work()).unwrap().count(), 1, "a rule was saved in the project");
}

fn an_edit_asks_with_its_path_and_diff(agent: &str) {
    let lab = Lab::start(&[agent]);
    let (thread, note) = (lab.thread(agent), lab.work().join("note.txt").display().to_string());
    let run = thread.send(&format!("% create {note} one\n% create {note} two\n% say over"));

    let request = thread.await_request();
    assert_eq!((request.kind, &request.paths[..]), (RequestKind::Edit, &[note.clone()][..]));
    assert!(request.diff.unwrap().ends_with("\n+one\n"));
    thread.decide(Decision::AcceptForSession);
    run.await_status(Status::Completed);
    assert_eq!(fs::read_to_string(note).unwrap(), "two\n");
}

fn a_question_is_answered_by_a_person(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread_in(agent, RuntimeMode::FullAccess);
    let options = ["red", "blue"].map(|label| json!({"label": label, "description": "a colour"}));
    let mut question = json!({"header": "Colour", "question": "Which colour?", "options": options});
    question[pick(agent, "id", "multiSelect")] = pick(agent, json!("colour"), json!(false));
    let tool = pick(agent, "request_user_input", "AskUserQuestion");
    let run = thread.send(&format!("% call {tool} {}", json!({"questions": [question]})));

    let request = answer_question(&thread, "teal");
    assert_eq!((request.kind, &*request.title), (RequestKind::Question, "Which colour?"));
    assert_eq!(request.questions[0].options, ["red", "blue"]);
    assert!(run.await_answer().contains("teal"), "{}", run.answer());
}

fn read_only_reads_and_changes_nothing(agent: &str) {
    let lab = Lab::start(&[agent]);
    let allow = ["Write", "Edit", "Bash(touch *)", "Bash(cat:*)"];
    lab.write(".claude/settings.json", json!({"permissions": {"allow": allow}}));
    fs::write(lab.work().join("notes"), "marmalade").unwrap();
    let thread = lab.thread_in(agent, RuntimeMode::ReadOnly);

    assert!(thread.send("% run cat notes").await_answer().contains("marmalade"));
    let edit = format!("% create {} text", lab.work().join("edited").display());
    for script in ["% run touch touched", "% run echo text > written", &edit] {
        thread.send(script).await_status(Status::Completed);
    }
    assert_eq!(fs::read_dir(lab.work()).unwrap().count(), 1);
}

fn the_wider_modes_accept_but_a_rule_still_denies(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    lab.configure("[policies.settings.rules]\ndeny_commands = ['mkdir']\ndeny_edits = ['*.key']");
    lab.boot();
    let thread = lab.thread_in(agent, RuntimeMode::AutoAcceptEdits);
    let create = |name| format!("% create {} text\n", lab.work().join(name).display());
    let run = thread.send(&(create("note") + &create("my.key") + "% run touch asked"));
    assert_eq!(thread.await_request().command.as_deref(), Some("touch asked"));
    thread.decide(Decision::Decline);
    run.await_status(Status::Completed);

    thread.update(|it| it.runtime_mode = Some(RuntimeMode::FullAccess)).unwrap();
    thread.send("% run mkdir denied\n% run touch ../outside").await_status(Status::Completed);

    let made: Vec<_> =
        fs::read_dir(lab.work()).unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(made, ["note"]);
    assert!(lab.root().join("outside").exists());
    let requests = thread.view().runtime_requests;
    assert_eq!(requests.iter().filter(|it| it.decided_by == Some(DecidedBy::User)).count(), 1);
}

fn the_users_own_server_works_and_their_config_is_left_alone(agent: &str) {
    let lab = Lab::start(&[agent]);
    lab.repo(&[("README", "A project that no agent has been told to trust.")]);
    lab.write("server.mjs", include_str!("server.mjs"));
    let server = lab.root().join("server.mjs");
    let config = lab.root().join(pick(agent, ".codex/config.toml", ".claude/settings.json"));
    if agent == CLAUDE {
        let mine = json!({"command": "node", "args": [server], "alwaysLoad": true});
        lab.write(".claude.json", json!({"mcpServers": {"mine": mine}}));
        lab.write(".claude/settings.json", "{}");
    } else {
        let mine = format!("command = 'node'\nargs = [{server:?}]\nomit_tools_from = ['deferred']");
        let rest = fs::read_to_string(&config).unwrap();
        fs::write(&config, format!("{rest}\n[mcp_servers.mine]\nrequired = true\n{mine}")).unwrap();
    }
    let before = fs::read_to_string(&config).unwrap();
    let thread = lab.thread(agent);

    let run = thread.send("% call capabilities {}\n% call lookup {}\n% call lookup {}");
    let request = thread.await_request();
    assert_eq!((request.kind, &*request.title), (RequestKind::Tool, "mine: lookup {}"));
    thread.decide(Decision::AcceptForSession);
    assert!(run.await_answer().contains("found it"), "{}", run.answer());

    thread.update(|it| it.runtime_mode = Some(RuntimeMode::FullAccess)).unwrap();
    let run = thread.send("% call deploy {}");
    assert_eq!(answer_question(&thread, "2").title, "mine: How many?");
    assert!(run.await_answer().contains("deployed 3"), "{}", run.answer());
    assert_eq!(fs::read_to_string(config).unwrap(), before);
}
