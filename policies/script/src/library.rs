//! The functions that a script has beside Rhai's own.

use rhai::{Array, Dynamic, Engine, EvalAltResult, INT, Map};
use rouse_sdk::shell::{CommandLine, Prefix};

use crate::wit::{approval, delivery, ordering, policy};
use crate::{answers, inputs, patterns};

pub type RhaiResult<T> = Result<T, Box<EvalAltResult>>;

pub fn register(engine: &mut Engine) {
    engine.on_print(rouse_sdk::log).on_debug(|text, _, _| rouse_sdk::log(text));
    engine.register_fn("sleep", |_: INT| no_sleep()).register_fn("sleep", |_: f64| no_sleep());
    answers::register(engine);
    shell(engine);
    patterns::register(engine);
    assertions(engine);
    samples(engine);
    crate::samples::register(engine);
}

fn no_sleep() -> RhaiResult<()> {
    Err("a policy can't sleep: return wait(ms, reason)".into())
}

/// Reads one string, or an array of them.
pub fn strings(value: Dynamic) -> RhaiResult<Vec<String>> {
    let items = if value.is_array() { value.into_array()? } else { vec![value] };
    let string = |item: Dynamic| item.flatten().into_string();
    let strings: Result<_, _> = items.into_iter().map(string).collect();
    Ok(strings.map_err(|found| format!("expected a string or an array of strings, not {found}"))?)
}

fn shell(engine: &mut Engine) {
    type Predicate = fn(&CommandLine, &[Prefix]) -> bool;
    let predicates: [(&str, Predicate); 4] = [
        ("appears_to_run", |line, prefixes| prefixes.iter().any(|it| line.appears_to_run(it))),
        ("runs", |line, prefixes| prefixes.iter().any(|prefix| line.runs(prefix))),
        ("might_run", |line, prefixes| prefixes.iter().any(|prefix| line.might_run(prefix))),
        ("only_runs", |line, prefixes| line.only_runs(prefixes).is_ok()),
    ];
    for (name, predicate) in predicates {
        engine.register_fn(name, move |line: &str, prefixes: Dynamic| -> RhaiResult<bool> {
            let prefixes: Result<Vec<_>, _> =
                strings(prefixes)?.iter().map(|prefix| prefix.parse()).collect();
            Ok(predicate(&CommandLine::parse(line), &prefixes?))
        });
    }
}

fn assertions(engine: &mut Engine) {
    fn assert(holds: bool, message: &str) -> RhaiResult<()> {
        if holds { Ok(()) } else { Err(message.into()) }
    }
    engine.register_fn("assert", assert);
    engine.register_fn("assert", |holds| assert(holds, "the assertion failed"));
    engine.register_fn("assert_eq", |actual: Dynamic, expected: Dynamic| {
        let (actual, expected) = (format!("{actual:?}"), format!("{expected:?}"));
        assert(actual == expected, &format!("expected {expected}, got {actual}"))
    });
}

/// Registers inputs for a script's tests, built by the same code as the real ones.
fn samples(engine: &mut Engine) {
    engine.register_fn("sample_queue", sample_queue);
    engine.register_fn("sample_cohort", sample_cohort);
    engine.register_fn("sample_command", |line: &str| request("command", Some(line), Vec::new()));
    engine.register_fn("sample_edit", |paths: Dynamic| -> RhaiResult<Map> {
        Ok(request("edit", None, strings(paths)?))
    });
    engine.register_fn("sample_call", |name: &str, arguments: Map| {
        inputs::tool_call(name, arguments.into())
    });
    engine.register_fn("sample_recent", |lines: Dynamic, outcome: &str| -> RhaiResult<Array> {
        let lines = strings(lines)?;
        Ok(inputs::recent(&rouse_sdk::testing::after(lines.iter().map(|it| (&**it, outcome)))))
    });
    engine.register_fn("sample_ctx", || sample_ctx(Map::new()));
    engine.register_fn("sample_ctx", sample_ctx);
}

/// Each text is its entry's id too. One that starts with `wake` is a wake.
fn sample_queue(texts: Array) -> RhaiResult<Array> {
    let entry = |(text, position): (String, u32)| ordering::Entry {
        id: text.clone(),
        position,
        is_wake: text.starts_with("wake"),
        text,
        queued_at: 0,
        labels: Vec::new(),
    };
    Ok(inputs::queue(strings(texts.into())?.into_iter().zip(1..).map(entry)))
}

fn sample_cohort(statuses: Array, unfinished: INT) -> RhaiResult<Map> {
    let task = |(status, n): (String, u32)| delivery::Task {
        id: format!("t{n}"),
        title: None,
        status,
        finished_at: 0,
        labels: Vec::new(),
    };
    Ok(inputs::cohort(delivery::Cohort {
        finished: strings(statuses.into())?.into_iter().zip(1..).map(task).collect(),
        unfinished: unfinished.try_into().map_err(|_| "`unfinished` must be 0 or more")?,
        labels: Vec::new(),
    }))
}

fn request(kind: &str, command: Option<&str>, paths: Vec<String>) -> Map {
    inputs::request(
        approval::Request {
            kind: kind.into(),
            title: command.unwrap_or("Edit").into(),
            command: command.map(String::from),
            paths,
            labels: Vec::new(),
        },
        "/work",
    )
}

pub fn default_context() -> policy::Context {
    let rouse_sdk::Context { now, utc_offset, thread, cwd, mode, busy, labels, .. } =
        rouse_sdk::Context::default();
    let (settings, messages_since_wake) = ("{}".into(), 0);
    policy::Context {
        now,
        utc_offset,
        settings,
        thread,
        cwd,
        mode,
        busy,
        messages_since_wake,
        labels,
    }
}

fn sample_ctx(changes: Map) -> RhaiResult<Map> {
    changed("ctx", inputs::context(default_context()).map_err(String::from)?, changes)
}

/// `sample` with some of its fields replaced.
pub fn changed(what: &str, mut sample: Map, changes: Map) -> RhaiResult<Map> {
    for (name, value) in changes {
        *sample.get_mut(&name).ok_or_else(|| format!("`{what}` has no `{name}`"))? = value;
    }
    Ok(sample)
}
