//! Samples and display for approval policies.

use rouse_api::RequestKind::{self, Command, Edit, Fetch, Question, Read, Tool};
use rouse_cli::text::one_line;
use rouse_core::policy::{Approve, PermissionRequest};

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
    ]
}

fn approve(kind: RequestKind, command: Option<&str>, paths: &[&str]) -> Approve {
    let request = PermissionRequest {
        kind,
        title: "A step".into(),
        command: command.map(String::from),
        paths: paths.iter().map(|path| path.to_string()).collect(),
    };
    Approve { request }
}

impl Describe for Approve {
    fn describe(&self) -> String {
        let PermissionRequest { kind, title, command, paths } = &self.request;
        let paths = (!paths.is_empty()).then(|| list(paths.iter().cloned()));
        let what = command.as_ref().or(paths.as_ref()).unwrap_or(title);
        format!("{kind} {}", one_line(&what.replace('\n', " ⏎ "), 200))
    }
}
