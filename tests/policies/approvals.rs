//! The `rules` policy, and what the modes make of its answers.

use std::fs;
use std::os::unix::fs::symlink;

use rouse_api::RuntimeMode::{ApprovalRequired, AutoAcceptEdits, FullAccess, ReadOnly};
use rouse_core::policy::{AnyAnswer, Ruling};
use rouse_wasm::Loader;
use serde_json::json;

use super::thread_in;
use crate::harness::Verdict::{Allowed, Asked, Denied};
use crate::harness::{Rouse, until_eq};

const RULES: &str = r#"
    [policies.settings.rules]
    allow_commands = ["cargo test", "git"]
    deny_commands = ["git push"]
    allow_edits = ["src/**"]
    deny_edits = ["**/.env"]
"#;

#[test]
fn a_rule_is_final_in_each_mode_but_nothing_allows_an_edit_in_read_only() {
    let rouse = Rouse::with_config(RULES);
    // What is allowed by rule, denied by rule, and covered by none: as commands, then as edits.
    let modes = [
        (ReadOnly, [Allowed, Denied, Asked], [Denied, Denied, Denied]),
        (ApprovalRequired, [Allowed, Denied, Asked], [Allowed, Denied, Asked]),
        (AutoAcceptEdits, [Allowed, Denied, Asked], [Allowed, Denied, Allowed]),
        (FullAccess, [Allowed, Denied, Allowed], [Allowed, Denied, Allowed]),
    ];
    for (mode, commands, edits) in modes {
        let thread = thread_in(&rouse, mode);
        let (_, turn) = thread.begin("work");
        let run = |line| thread.verdict(turn.ask_to_run(line));
        let edit = |path| thread.verdict(turn.ask_to_edit(rouse.work().join(path)));
        assert_eq!(["cargo test", "git push", "make"].map(run), commands, "{mode}");
        assert_eq!(["src/a.rs", "src/.env", "Cargo.toml"].map(edit), edits, "{mode}");
    }
}

#[test]
fn a_denied_command_gets_through_nowhere_in_full_access() {
    let rouse = Rouse::with_config(RULES);
    let thread = thread_in(&rouse, FullAccess);
    let (_, turn) = thread.begin("work");
    for line in ["echo $(git push)", "A=1 git 'push'", "sh -c 'make; git push'", "git push\n)"] {
        assert_eq!(thread.verdict(turn.ask_to_run(line)), Denied, "{line}");
    }
}

/// Three failures in a row would suspend the policy.
#[test]
fn no_command_line_uses_up_the_fuel_or_the_stack() {
    let rouse = Rouse::unstarted();
    let loader = Loader::new(rouse.files().cache());
    let rules = loader.bundled().iter().find(|plugin| plugin.name == "rules").unwrap();
    let answer = |line: &str| {
        let input = json!({
            "function": "approve",
            "request": {"kind": "command", "title": "", "command": line, "paths": []},
            "ctx": {
                "policy": "rules", "now": 0, "thread": "a", "cwd": "/work", "mode": "full-access",
                "busy": true, "messages_since_wake": 0,
            },
            "utc_offset": 0,
            "settings": {"deny_commands": ["rm -rf", "sudo", "git push"]},
        });
        rules.policy()?.call(&serde_json::from_value(input).unwrap()).map(|verdict| verdict.answer)
    };
    let shapes = [
        ("a b; ", ""),
        ("a;", ""),
        ("a && ", ""),
        ("a | ", ""),
        ("! ", ""),
        ("a $(b) ", ""),
        ("`a` ", ""),
        ("env sh -c ", ""),
        ("eval ", ""),
        ("cat <<E\na line of text\nE\n", ""),
        ("a\n", ""),
        ("$(", ")"),
        ("\"$((", "))\""),
        ("((", ") )"),
        ("${a:-", "}"),
        ("a[", "]"),
        ("if a; then ", "; fi"),
    ];
    let mut failures = Vec::new();
    for (open, close) in shapes {
        for times in [3, 7, 99, 330, 495, 990, 3_000, 30_000] {
            let answer =
                answer(&format!("({}a{}); git push", open.repeat(times), close.repeat(times)));
            failures.extend(
                (answer != Ok(AnyAnswer::Approve(Ruling::Deny))).then_some((open, times, answer)),
            );
        }
    }
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
fn an_edit_is_judged_by_where_it_really_goes() {
    let rouse = Rouse::with_config(RULES);
    let src = rouse.work().join("src");
    fs::create_dir(&src).unwrap();
    fs::write(rouse.work().join(".env"), "").unwrap();
    symlink(rouse.root(), src.join("out")).unwrap();
    symlink("../.env", src.join("harmless")).unwrap();
    symlink(rouse.root().join("not-yet"), src.join("dangling")).unwrap();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");

    let paths = ["new/a.rs", "../Cargo.toml", "new/../../b", "out/a.rs", "dangling", "harmless"];
    let verdicts = paths.map(|path| thread.verdict(turn.ask_to_edit(src.join(path))));
    assert_eq!(verdicts, [Allowed, Asked, Asked, Asked, Asked, Denied]);
}

#[test]
fn a_saved_rule_holds_in_a_live_turn() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    assert_eq!(thread.verdict(turn.ask_to_run("cargo test")), Asked);
    rouse.configure(RULES);
    until_eq("the verdict", Allowed, || thread.verdict(turn.ask_to_run("cargo test")));
}
