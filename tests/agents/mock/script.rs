//! What the model does is written in the newest message, one step a line:
//!
//! | Line | The model |
//! |---|---|
//! | `% say TEXT`, `% think TEXT` | streams an answer, or reasoning |
//! | `% run COMMAND` | calls the agent's shell |
//! | `% create PATH TEXT` | writes a file with the agent's edit tool |
//! | `% call NAME JSON` | calls the tool whose name ends in NAME |
//! | `% knows TEXT` | says `yes` or `no`: was TEXT in the system prompt or an earlier message? |
//! | `% wait GATE` | pauses in mid-reply until the test opens that gate |
//! | `% limit SECONDS` | is at its usage limit for that long, counted from the first time |
//! | `% limit-claude SECONDS` | does the same, to Claude Code alone |
//! | `% refuse login`, `overload`, `length` | always fails in that way |
//!
//! In a wake, `{task}` stands for the id of the task whose result the line is in.
//!
//! A script that says nothing after its last call ends with `got: RESULT`, and a message that has no
//! script gets `echo: MESSAGE`. The model keeps no place in a script: it counts the tool results in
//! the request, so a retry or a resumed session picks up where it should.

use serde_json::{Value, json};

use super::api::Refusal;
use super::conversation::{Conversation, Tool};

pub enum Step {
    Emit(Block),
    Wait(String),
    Limit(i64),
    Refuse(Refusal),
}

pub enum Block {
    Text(String),
    Thought(String),
    Call(Tool, Value),
}

/// The steps up to and including the next tool call.
pub fn next_reply(conversation: &Conversation) -> Vec<Step> {
    let say = |text: String| Step::Emit(Block::Text(text));
    if conversation.tools.is_empty() {
        return vec![say("A side errand".into())];
    }
    let message = with_task_ids(&conversation.message);
    let lines = message.lines().filter_map(|line| line.strip_prefix("% "));
    let script: Vec<_> = lines.map(first_word).collect();
    if script.is_empty() {
        return vec![say(format!("echo: {}", conversation.message))];
    }
    let mut replies = script.split_inclusive(|(verb, _)| ["run", "create", "call"].contains(verb));
    let lines = replies.nth(conversation.results.len()).unwrap_or_default();
    let mut steps: Vec<_> = lines
        .iter()
        .map(|(verb, rest)| step(verb, rest, conversation))
        .map(|step| step.unwrap_or_else(|error| say(format!("bad script: {error}"))))
        .collect();
    if !steps.iter().any(|step| matches!(step, Step::Emit(Block::Text(_) | Block::Call(..)))) {
        steps.push(say(format!("got: {}", conversation.results.last().map_or("", String::as_str))));
    }
    steps
}

fn with_task_ids(message: &str) -> String {
    let mut task = "{task}";
    let filled = message.lines().map(|line| {
        task = line.strip_prefix("Delegated task ").map_or(task, |rest| first_word(rest).0);
        line.replace("{task}", task) + "\n"
    });
    filled.collect()
}

fn step(verb: &str, rest: &str, conversation: &Conversation) -> Result<Step, String> {
    Ok(match (verb, rest) {
        ("say", _) => Step::Emit(Block::Text(rest.into())),
        ("think", _) => Step::Emit(Block::Thought(rest.into())),
        ("knows", _) => {
            let earlier = conversation.earlier.replace(&format!("% knows {rest}"), "");
            Step::Emit(Block::Text(if earlier.contains(rest) { "yes" } else { "no" }.into()))
        }
        ("run" | "create" | "call", _) => {
            let call = conversation.tools.iter().find_map(|tool| {
                Some(Block::Call(tool.clone(), arguments(verb, rest, &tool.name)?))
            });
            Step::Emit(call.ok_or(format!("no tool can `{verb} {rest}`"))?)
        }
        ("wait", _) => Step::Wait(rest.into()),
        ("limit", _) => Step::Limit(rest.parse().map_err(|_| "`limit` takes seconds")?),
        ("limit-claude", _) => match conversation.tools.iter().any(|tool| tool.name == "Bash") {
            true => step("limit", rest, conversation)?,
            false => step("think", "no limit", conversation)?,
        },
        ("refuse", "login") => Step::Refuse(Refusal::Login),
        ("refuse", "overload") => Step::Refuse(Refusal::Overload),
        ("refuse", "length") => Step::Refuse(Refusal::Length),
        _ => return Err(format!("what is `{verb} {rest}`?")),
    })
}

/// What to give `tool`, if it is one that can do this step.
fn arguments(verb: &str, rest: &str, tool: &str) -> Option<Value> {
    let (first, more) = first_word(rest);
    let content = format!("{more}\n");
    Some(match (verb, tool) {
        ("call", _) if tool.ends_with(first) => serde_json::from_str(more).ok()?,
        ("run", "exec_command") => json!({"cmd": rest}),
        ("run", "Bash" | "bash" | "run_shell_command") => {
            json!({"command": rest, "description": "A scripted command"})
        }
        ("create", "Write" | "write_file") => json!({"file_path": first, "content": content}),
        ("create", "write") => json!({"filePath": first, "path": first, "content": content}),
        // Codex gives an unknown model no edit tool, but takes this command for one.
        ("create", "exec_command") => {
            let patch = format!("*** Begin Patch\n*** Add File: {first}\n+{content}*** End Patch");
            json!({"cmd": format!("apply_patch <<'END'\n{patch}\nEND")})
        }
        _ => return None,
    })
}

fn first_word(line: &str) -> (&str, &str) {
    line.split_once(' ').unwrap_or((line, ""))
}
