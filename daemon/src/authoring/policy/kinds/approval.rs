//! Samples and display for approval policies.

use rouse_api::RequestKind::{self, Command, Edit, Fetch, Question, Read, Tool};
use rouse_cli::text::one_line;
use rouse_core::policy::RequestOutcome::{Allowed, Denied, Expired, Pending};
use rouse_core::policy::{Approve, ApproveTool, PastRequest, PermissionRequest, ToolCall};
use serde_json::json;

use crate::authoring::policy::describe::{Describe, list};
use crate::authoring::policy::sample::{Case, ODD_TEXTS};

pub fn cases() -> Vec<Case> {
    let command = |line: &str| approve(Command, Some(line), &[]);
    let lines = ["ls", "cargo test && git push", "A=1 make >log 2>&1 $(nproc) | tee"];
    let long = format!("cat >notes <<'END'\n{}END", "A line of a long file.\n".repeat(1_000));
    let paths: [&[&str]; 3] =
        [&["/work/src/a.rs"], &["/etc/hosts", "/work/é \n"], &["/work/a"; 200]];
    let bare = [Command, Edit, Read, Fetch, Tool, Question].map(|kind| approve(kind, None, &[]));
    vec![
        Case::new("it answers commands", lines.map(command)),
        Case::new("it answers empty and odd commands", ODD_TEXTS.map(command)),
        Case::new("it answers a long command", [command(&long)]),
        Case::new("it answers edits", paths.map(|paths| approve(Edit, None, paths))),
        Case::new("it answers requests with no command or path", bare),
        Case::new("it answers a request that was made before", [repeated(command("make"))]),
        Case::new("it answers calls of Rouse's tools", tool_calls()),
    ]
}

fn tool_calls() -> [ApproveTool; 3] {
    let whole = json!({"task": "Review it.", "provider": "codex", "isolation": "worktree"});
    let calls = [
        ("delegate_task", json!({"task": "Review it."})),
        ("delegate_task", whole),
        ("task_merge", json!({"taskId": "t1"})),
    ];
    calls.map(|(name, arguments)| ApproveTool {
        call: ToolCall { name: name.into(), arguments },
        recent: Vec::new(),
    })
}

fn approve(kind: RequestKind, command: Option<&str>, paths: &[&str]) -> Approve {
    let request = PermissionRequest {
        kind,
        title: "A step".into(),
        command: command.map(String::from),
        paths: paths.iter().map(|path| path.to_string()).collect(),
        cwd: None,
    };
    Approve { request, recent: Vec::new() }
}

/// The same request after many like it, with each outcome.
fn repeated(mut hook: Approve) -> Approve {
    let past = |outcome| PastRequest { request: hook.request.clone(), outcome };
    hook.recent = [Allowed, Denied, Pending, Expired].repeat(5).into_iter().map(past).collect();
    hook
}

impl Describe for Approve {
    fn describe(&self) -> String {
        let PermissionRequest { kind, title, command, paths, .. } = &self.request;
        let paths = (!paths.is_empty()).then(|| list(paths.iter().cloned()));
        let what = command.as_ref().or(paths.as_ref()).unwrap_or(title);
        format!("{kind} {}", one_line(&what.replace('\n', " ⏎ "), 200))
    }
}

impl Describe for ApproveTool {
    fn describe(&self) -> String {
        format!("{} {}", self.call.name, one_line(&self.call.arguments.to_string(), 200))
    }
}
