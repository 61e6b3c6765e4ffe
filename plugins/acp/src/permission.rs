//! Permission requests, and the answers to them.

use rouse_sdk::provider::{Decision, Lenient, Request, RequestKind};
use serde_json::{Value, json};

use crate::call::{diff, diffs};
use crate::known::Agent;

/// The fields of a tool's input that may name a file.
const PATH_FIELDS: [&str; 7] =
    ["filePath", "filepath", "file_path", "path", "source", "destination", "newPath"];

/// Those that may name a command's directory.
const CWD_FIELDS: [&str; 3] = ["cwd", "workdir", "dir_path"];

/// A request that waits for its answer.
pub struct PendingRequest {
    pub id: String,
    pub rpc_id: Value,
    pub options: Value,
}

pub fn request(id: &str, call: &Value, agent: Agent) -> Request {
    let kind = match call["kind"].as_str().unwrap_or_default() {
        "execute" => RequestKind::Command,
        "edit" | "delete" | "move" => RequestKind::Edit,
        "read" | "search" => RequestKind::Read,
        "fetch" => RequestKind::Fetch,
        _ if diffs(&call["content"]).next().is_some() => RequestKind::Edit,
        _ => RequestKind::Tool,
    };
    let title = call["title"].as_str();
    let command = (kind == RequestKind::Command).then(|| {
        // Another agent's title may be prose, which no rule about commands should match.
        let title = title.filter(|_| agent == Agent::Gemini).map(String::from);
        command_line(&call["rawInput"]["command"]).or(title)
    });
    let command = command.flatten();
    let title = title.or(command.as_deref()).unwrap_or("Use a tool").to_owned();
    let (paths, diff) = (paths(call), diff(&call["content"]));
    let cwd = command.as_ref().and(CWD_FIELDS.iter().find_map(|&it| call["rawInput"][it].as_str()));
    Request { command, paths, diff, ..Request::new(id, kind, title) }.with_cwd(cwd)
}

/// The result that tells the agent of a decision. It never picks an option that the agent stores.
pub fn reply(options: &Value, decision: Decision) -> Value {
    let kinds: &[&str] = match decision {
        Decision::Accept => &["allow_once", "allow_always"],
        Decision::AcceptForSession => &["allow_always", "allow_once"],
        Decision::Decline => &["reject_once", "reject_always"],
        Decision::Cancel => &[],
    };
    let pick = |&kind: &&str| {
        let ids = options.list().iter().filter(|option| option["kind"] == kind);
        let mut ids = ids.filter_map(|option| option["optionId"].as_str());
        // Gemini offers a whole server before one tool, and last an option that edits its config.
        if kind == "allow_always" { ids.rfind(|id| !id.ends_with("_and_save")) } else { ids.next() }
    };
    match kinds.iter().find_map(pick) {
        Some(id) => json!({"outcome": {"outcome": "selected", "optionId": id}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}

fn paths(call: &Value) -> Vec<String> {
    let located = call["locations"].list().iter().chain(diffs(&call["content"]));
    let mut paths: Vec<_> = located.filter_map(|item| item["path"].as_str()).collect();
    // opencode's input joins the names of a patch's files, which its locations list one by one.
    if paths.is_empty() || call["kind"] == "move" {
        paths.extend(PATH_FIELDS.iter().filter_map(|&field| call["rawInput"][field].as_str()));
    }
    paths.sort_unstable();
    paths.dedup();
    paths.into_iter().map(String::from).collect()
}

/// A command is a shell's line, or a list of words.
fn command_line(command: &Value) -> Option<String> {
    let Value::Array(words) = command else { return command.as_str().map(String::from) };
    let words: Vec<_> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
    let is_shell = |program: &str| {
        let name = ["/usr/bin/", "/bin/", ""].iter().find_map(|dir| program.strip_prefix(dir));
        matches!(name, Some("sh" | "bash" | "zsh"))
    };
    Some(match words[..] {
        [program, "-c" | "-lc", line] if is_shell(program) => line.into(),
        _ => words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
    })
}

fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,+@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
