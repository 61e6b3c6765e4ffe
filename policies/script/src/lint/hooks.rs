//! What the linter knows of the functions that the daemon calls.

use rhai::{Dynamic, Engine};

use super::shape::{Shape, Vocabulary};
use crate::answers::PLAIN_ANSWERS;

/// Whether the built-in `function` makes an answer.
pub fn is_answer(function: &str) -> bool {
    PLAIN_ANSWERS.contains(&function)
        || ["ordered", "retry", "start", "switch_to", "wait"].contains(&function)
}

/// An expression that makes a sample of each hook's parameter, by the parameter's name.
const SAMPLES: &[(&str, &str)] = &[
    ("call", r#"sample_call("a", #{})"#),
    ("change", r#"sample_change(["a"])"#),
    ("failure", r#"sample_failure("crashed")"#),
    ("running", r#"[sample_work("a")]"#),
    ("waiting", r#"[sample_work("a")]"#),
    ("cohort", r#"sample_cohort(["failed"], 0)"#),
    ("ctx", r#"sample_ctx(#{ recent: sample_recent("a", "denied") })"#),
    ("proposed", r#"sample_queue(["a"])"#),
    ("queue", r#"sample_queue(["a"])"#),
    ("request", r#"sample_command("a")"#),
    ("siblings", r#"sample_cohort(["failed"], 0)"#),
];

const VOCABULARY: Vocabulary = &[
    ("call", "name", &["delegate_task", "task_merge"]),
    ("failure", "class", FAILURE_CLASSES),
    ("running", "kind", WORK_KINDS),
    ("waiting", "kind", WORK_KINDS),
    ("ctx", "mode", &["read-only", "approval-required", "auto-accept-edits", "full-access"]),
    ("finished", "status", &["completed", "failed", "interrupted", "cancelled"]),
    ("recent", "kind", REQUEST_KINDS),
    ("recent", "outcome", &["allowed", "denied", "pending", "expired"]),
    ("request", "kind", REQUEST_KINDS),
];

const FAILURE_CLASSES: &[&str] = &[
    "not_installed",
    "not_logged_in",
    "usage_limit",
    "overloaded",
    "context_full",
    "crashed",
    "timed_out",
    "not_resumable",
    "workspace",
    "plugin",
    "agent_error",
];
const WORK_KINDS: &[&str] = &["job", "message", "wake"];
const REQUEST_KINDS: &[&str] = &["command", "edit", "read", "fetch", "tool", "question"];

/// A function that the daemon calls.
pub struct Hook {
    pub name: &'static str,
    pub parameters: Vec<(&'static str, Shape)>,
}

impl Hook {
    pub fn new(engine: &Engine, name: &'static str, parameters: &[&'static str]) -> Self {
        let shape = |parameter| {
            let Some((_, sample)) = SAMPLES.iter().find(|(known, _)| *known == parameter) else {
                return Shape::Unknown;
            };
            let sample: Dynamic =
                engine.eval_expression(sample).expect("the library has each sample");
            Shape::of(&sample, parameter, VOCABULARY)
        };
        Self { name, parameters: parameters.iter().map(|&it| (it, shape(it))).collect() }
    }
}
