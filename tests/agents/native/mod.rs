//! Codex and Claude Code, each through its own protocol.

/// Makes each story, a function of the agent's name, a test of both.
macro_rules! on_both {
    ($($story:ident),* $(,)?) => {
        mod codex {
            $(#[test] fn $story() { super::$story(crate::agents::CODEX) })*
        }
        mod claude {
            $(#[test] fn $story() { super::$story(crate::agents::CLAUDE) })*
        }
    };
}

mod claude_only;
mod codex_only;
mod control;
mod delegation;
mod failures;
mod features;
mod permissions;
mod sessions;
mod turns;

use std::fs;

use rouse_api::{Command, Decision, RuntimeRequest};
use serde_json::json;

use super::{CLAUDE, CODEX, Lab};
use crate::harness::{Thread, until_some};

/// Picks the value for this agent, where the two differ.
fn pick<T>(agent: &str, codex: T, claude: T) -> T {
    if agent == CODEX { codex } else { claude }
}

/// A line of script that starts one of the agent's own subagents, and does not wait for it.
fn subagent(agent: &str, script: &str) -> String {
    pick(
        agent,
        format!("% call spawn_agent {}", json!({"message": script})),
        format!("% call Agent {}", json!({"description": "helper", "prompt": script})),
    )
}

/// A line of script that delegates through Rouse.
fn delegate(provider: &str, script: &str) -> String {
    format!("% call delegate_task {}", json!({"task": script, "provider": provider}))
}

fn other_than(agent: &str) -> &'static str {
    pick(agent, CLAUDE, CODEX)
}

/// Waits for a request that has one question, and answers it.
#[track_caller]
fn answer_question(thread: &Thread, words: &str) -> RuntimeRequest {
    let request = thread.await_request();
    let answers = json!({&request.questions[0].id: [words]});
    thread.rouse.command(Command::Respond {
        thread_id: thread.id(),
        request_id: request.id.clone(),
        decision: Decision::Accept,
        answers: serde_json::from_value(answers).unwrap(),
    });
    request
}

/// Waits for a command to write `name`, and returns its line.
#[track_caller]
fn await_file(lab: &Lab, name: &str) -> String {
    until_some(&format!("the file {name}"), || {
        Some(fs::read_to_string(lab.work().join(name)).ok()?.strip_suffix('\n')?.to_owned())
    })
}

/// The daemon's descendants: their ids and command lines.
fn processes(lab: &Lab) -> Vec<(u32, String)> {
    let listing = lab.program("ps").args(["-A", "-ww", "-o", "pid=,ppid=,args="]).output().unwrap();
    let mut all = Vec::new();
    for line in String::from_utf8_lossy(&listing.stdout).lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        all.push((words[0].parse().unwrap(), words[1].parse().unwrap(), words[2..].join(" ")));
    }
    let mut found = vec![(lab.pid(), String::new())];
    let mut next = 0;
    while let Some(&(parent, _)) = found.get(next) {
        next += 1;
        let children = all.extract_if(.., |(_, ppid, _): &mut (u32, u32, _)| *ppid == parent);
        found.extend(children.map(|(pid, _, args)| (pid, args)));
    }
    found.split_off(1)
}
