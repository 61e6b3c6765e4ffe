//! Finds the mistakes that Rhai lets pass, or reports only when their branch runs.
//!
//! Rhai has no types, and reads a missing field as `()`. So this follows the inputs' shapes from
//! each hook's parameters, through variables, closures and the script's own functions. A value of
//! unknown shape is never reported.

mod calls;
mod hooks;
mod program;
mod shape;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeSet;

use rhai::{AST, Engine, Position};

use self::hooks::{Hook, is_answer};
use self::program::{Function, Program};
use self::shape::Shape;
use self::walk::Walker;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mistake {
    pub position: Position,
    /// The cause, and the cure.
    pub message: String,
}

/// `ast` must be unoptimised, since the optimiser drops dead branches and unused values.
/// `hooks` has each hook's name and parameters, and `definition` finds a function's line.
pub fn lint(
    engine: &Engine,
    ast: &AST,
    hooks: impl Iterator<Item = (&'static str, &'static [&'static str])>,
    definition: impl Fn(&str) -> Position,
) -> BTreeSet<Mistake> {
    let hooks: Vec<_> =
        hooks.map(|(name, parameters)| Hook::new(engine, name, parameters)).collect();
    let program = Program::new(engine, ast);
    let mut walker = Walker::new(engine, &program);
    walker.top_level();
    let named = || program.functions.iter().filter(|it| !it.is_closure());
    let mut answering = BTreeSet::new();
    for function in named().filter(|it| !it.is_test()) {
        let arity = function.parameters.len();
        let hook = hooks.iter().find(|it| function.name == it.name && it.parameters.len() == arity);
        let shapes = match hook {
            Some(hook) => hook.parameters.iter().map(|(_, shape)| shape.clone()).collect(),
            None => vec![Shape::Unknown; arity],
        };
        if walker.enter(function, shapes) == Shape::Answer {
            answering.insert(&function.name);
        }
    }
    // A test that calls a misnamed hook does not make the daemon call it.
    answering.retain(|&name| !walker.called.contains(name));
    for test in named().filter(|it| it.is_test()) {
        walker.enter(test, vec![Shape::Unknown; test.parameters.len()]);
    }
    for function in named() {
        let (name, answers) = (function.name.as_str(), answering.contains(&function.name));
        if (answers || !walker.called.contains(name))
            && let Some(cure) = intended_hook(&program, &hooks, function, answers)
        {
            walker.report(definition(name), format!("nothing calls `{name}`: {cure}"));
        }
    }
    walker.mistakes
}

/// How to write a function that looks meant for the daemon or for `rouse plugin test`, and is not.
fn intended_hook(
    program: &Program,
    hooks: &[Hook],
    function: &Function,
    answers: bool,
) -> Option<String> {
    let (name, arity) = (function.name.as_str(), function.parameters.len());
    let is_missing = |hook: &&Hook| program.function(hook.name, hook.parameters.len()).is_none();
    if hooks.iter().any(|it| (it.name, it.parameters.len()) == (name, arity)) || function.is_test()
    {
        return None;
    }
    let hook = hooks.iter().filter(is_missing).find(|hook| {
        let extends =
            answers && arity > 1 && arity == hook.parameters.len() && name.starts_with(hook.name);
        extends || closest(name, [hook.name]).is_some()
    });
    if let Some(Hook { name, parameters }) = hook {
        let parameters: Vec<_> = parameters.iter().map(|(name, _)| *name).collect();
        return Some(format!("write it as `fn {name}({})`", parameters.join(", ")));
    }
    let start = name.split('_').next().filter(|_| arity == 0)?;
    (closest(start, ["test"]).is_some() || name.starts_with("test"))
        .then(|| "a test's name begins with `test_`".into())
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = plain(word);
    let distances = candidates.into_iter().map(|it| (strsim::osa_distance(&word, &plain(it)), it));
    let (distance, best) = distances.min()?;
    (distance <= 1 + word.len() / 7).then_some(best)
}

/// The likely meaning of `word`, or else every choice.
fn suggest<'a>(word: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    match closest(word, choices.clone()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of {}", choices.collect::<Vec<_>>().join(", ")),
    }
}
