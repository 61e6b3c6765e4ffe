//! What the approval rules read: command lines, globs and paths.

use std::sync::LazyLock;

use rouse_sdk::shell::{CommandLine, Prefix};

use rouse_policy_rules::paths::{FilePath, Glob};

#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    " ", "ok ", "no", "git push", "bash -c ", "eval ", "env ", "a=", ";", "&&", "|", "&", "\n", "'",
    "\"", "\\", "#", "$", "$(", "${", "((", "(", ")", "{ ", "}", "[[ ", "]]", "`", "<", ">", "<<",
    "if ", "then ", "fi", "case ", "é", "*", "/", "..", "work/",
];

static OK: LazyLock<[Prefix; 1]> = LazyLock::new(|| ["ok".parse().unwrap()]);
static PUSH: LazyLock<Prefix> = LazyLock::new(|| "git push".parse().unwrap());

pub fn check(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let line = CommandLine::parse(text);
    assert!(line.might_run(&PUSH) || !line.runs(&PUSH));
    assert!(line.runs(&OK[0]) || line.only_runs(&*OK).is_err());
    if let Ok(prefix) = text.parse::<Prefix>() {
        assert!(line.runs(&prefix), "a rule does not match its own words");
    }

    // Nothing that follows a command can hide it.
    let after_a_push = CommandLine::parse(&format!("git push\n{text}"));
    assert!(after_a_push.might_run(&PUSH) && after_a_push.only_runs(&*OK).is_err());

    let (glob, path) = text.split_once(' ').unwrap_or(("**", text));
    let file = FilePath::new(&format!("/work/{path}"), "/work");
    let climbs = |path: &str| path.split('/').any(|segment| segment == "..");
    assert!(!file.inside || !(climbs(path) || file.to_string().starts_with('/')));
    if let Ok(glob) = Glob::try_from(glob.to_owned()) {
        let matches = glob.matches(&file);
        assert!(matches || glob.to_string() != "**" || !file.inside);
    }
}
