//! What a script is given, as Rhai values. Absent text is the empty string, and an absent time is 0.

use rhai::{Array, Dynamic, INT, Map};
use rouse_sdk::LocalTime;
use serde_json::Value;

use crate::error::Error;
use crate::wit::{approval, delivery, gate, ordering, policy, recovery, scheduling};

pub fn map<const N: usize>(fields: [(&str, Dynamic); N]) -> Map {
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn int(number: impl TryInto<INT>) -> Dynamic {
    number.try_into().unwrap_or(INT::MAX).into()
}

pub fn settings(json: &str) -> Result<Dynamic, Error> {
    serde_json::from_str(json).map(value).map_err(Error::Settings)
}

fn value(json: Value) -> Dynamic {
    match json {
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => flag.into(),
        Value::Number(n) => n.as_i64().map_or_else(|| n.as_f64().unwrap_or(0.0).into(), int),
        Value::String(text) => text.into(),
        Value::Array(items) => Dynamic::from_array(items.into_iter().map(value).collect()),
        Value::Object(fields) => {
            Dynamic::from_map(fields.into_iter().map(|(k, v)| (k.into(), value(v))).collect())
        }
    }
}

pub fn context(ctx: policy::Context) -> Result<Map, Error> {
    let local = LocalTime::at(ctx.now, ctx.utc_offset);
    let mut known = rouse_sdk::Context::default();
    known.labels = ctx.labels;
    Ok(map([
        ("now", int(ctx.now)),
        ("utc_offset", int(ctx.utc_offset)),
        ("weekday", int(local.weekday)),
        ("hour", int(local.hour)),
        ("minute", int(local.minute)),
        ("settings", settings(&ctx.settings)?),
        // Rhai reserves the word `thread`.
        ("thread_name", ctx.thread.into()),
        ("cwd", ctx.cwd.into()),
        ("mode", ctx.mode.into()),
        ("busy", ctx.busy.into()),
        ("messages_since_wake", int(ctx.messages_since_wake)),
        ("provider", known.provider().into()),
        ("depth", int(known.depth())),
        ("tokens", int(known.tokens())),
        ("recent", recent(&known).into()),
    ]))
}

pub fn recent(ctx: &rouse_sdk::Context) -> Array {
    let past = |past: rouse_sdk::PastRequest| {
        map([
            ("kind", past.kind.into()),
            ("title", past.title.into()),
            ("command", past.command.unwrap_or_default().into()),
            ("paths", past.paths.into()),
            ("outcome", past.outcome.into()),
        ])
    };
    ctx.recent().into_iter().map(past).map(Dynamic::from_map).collect()
}

pub fn queue(entries: impl IntoIterator<Item = ordering::Entry>) -> Array {
    let entry = |entry: ordering::Entry| {
        map([
            ("id", entry.id.into()),
            ("position", int(entry.position)),
            ("is_wake", entry.is_wake.into()),
            ("text", entry.text.into()),
            ("queued_at", int(entry.queued_at)),
        ])
    };
    entries.into_iter().map(entry).map(Dynamic::from_map).collect()
}

pub fn cohort(cohort: delivery::Cohort) -> Map {
    let task = |task: delivery::Task| {
        map([
            ("id", task.id.into()),
            ("title", task.title.unwrap_or_default().into()),
            ("status", task.status.into()),
            ("finished_at", int(task.finished_at)),
        ])
    };
    let finished: Array = cohort.finished.into_iter().map(task).map(Dynamic::from_map).collect();
    map([("finished", finished.into()), ("unfinished", int(cohort.unfinished))])
}

pub fn tool_call(name: &str, arguments: Dynamic) -> Map {
    map([("name", name.into()), ("arguments", arguments)])
}

/// `cwd` is the thread's directory, which counts unless the request has one of its own.
pub fn request(request: approval::Request, cwd: &str) -> Map {
    let own = request.labels.iter().find(|(key, _)| key == "cwd");
    map([
        ("cwd", own.map_or(cwd, |(_, cwd)| cwd).into()),
        ("kind", request.kind.into()),
        ("title", request.title.into()),
        ("command", request.command.unwrap_or_default().into()),
        ("paths", request.paths.into()),
    ])
}

pub fn work(work: scheduling::Work) -> Map {
    map([
        ("id", work.id.into()),
        ("name", work.name.into()),
        ("kind", work.kind.into()),
        ("priority", int(work.priority)),
        ("provider", work.provider.into()),
        ("project", work.project.into()),
        ("waiting_since", int(work.waiting_since)),
    ])
}

pub fn works(list: Vec<scheduling::Work>) -> Array {
    list.into_iter().map(work).map(Dynamic::from_map).collect()
}

pub fn change(change: gate::Change) -> Map {
    map([
        ("name", change.name.into()),
        ("title", change.title.into()),
        ("project", change.project.into()),
        ("target", change.target.into()),
        ("files", change.files.into()),
        ("deleted", change.deleted.into()),
        ("shortened", change.shortened.into()),
        ("insertions", int(change.insertions)),
        ("deletions", int(change.deletions)),
        ("fixes", int(change.fixes)),
        ("check", change.check.into()),
        ("publish", change.publish.into()),
    ])
}

pub fn failure(failure: recovery::Failure) -> Map {
    map([
        ("class", failure.class.into()),
        ("message", failure.message.into()),
        ("attempt", int(failure.attempt)),
        ("provider", failure.provider.into()),
        ("model", failure.model.unwrap_or_default().into()),
        ("resets_at", int(failure.resets_at.unwrap_or(0))),
        ("fallbacks", failure.fallbacks.into()),
        ("retries", int(failure.retries)),
        ("retried", int(failure.retried)),
    ])
}
