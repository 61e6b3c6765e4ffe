//! What a script returns. An answer is a map, such as `#{answer: "wait", ms: 5, reason: "…"}`, so
//! that the script's tests can look into it. Each error here follows the function's name.

use std::collections::BTreeSet;

use rhai::{Array, Dynamic, Engine, INT, Map};

use crate::inputs::map;
use crate::wit::{approval, delivery, ordering};

pub fn register(engine: &mut Engine) {
    let answer =
        |name: &str, reason: &str| map([("answer", name.into()), ("reason", reason.into())]);
    for name in ["allow", "deny", "ask", "wake", "steer", "keep_siblings", "close_cohort"] {
        engine.register_fn(name, move |reason: &str| answer(name, reason));
    }
    engine.register_fn("wait", move |ms: INT, reason: &str| {
        let mut wait = answer("wait", reason);
        wait.insert("ms".into(), ms.into());
        wait
    });
    engine.register_fn("ordered", |ids: Array, reason: &str| {
        map([("ids", ids.into()), ("reason", reason.into())])
    });
}

fn field(answer: &Dynamic, name: &str) -> Dynamic {
    let map = answer.read_lock::<Map>();
    map.and_then(|map| map.get(name).map(Dynamic::flatten_clone)).unwrap_or_default()
}

fn text(answer: &Dynamic, name: &str) -> String {
    field(answer, name).into_string().unwrap_or_default()
}

fn wrong(answer: &Dynamic, wanted: &str) -> String {
    let given = match text(answer, "answer") {
        _ if answer.is_unit() => "nothing".into(),
        name if name.is_empty() => format!("{:.80}", format!("{answer:?}")),
        name => format!("{name:.20}(…)"),
    };
    format!("returned {given}, not {wanted}")
}

/// For a function that fails by throwing. `false` is taken for a failure that was meant.
pub fn nothing(answer: Dynamic) -> Result<(), String> {
    if answer.as_bool() == Ok(false) { Err("returned false".into()) } else { Ok(()) }
}

/// The daemon checks an order too, but it can't name the line.
pub fn order(answer: Dynamic, given: &[String]) -> Result<ordering::Ordered, String> {
    let (ids, reason) = match answer.is_map() {
        true => (field(&answer, "ids"), text(&answer, "reason")),
        false => (answer.clone(), "the script's order".into()),
    };
    let ids = ids.into_array().map_err(|_| wrong(&answer, "an array of the entries' ids"))?;
    let ids: Vec<String> = (ids.into_iter().map(|id| id.flatten().into_string()))
        .collect::<Result<_, _>>()
        .map_err(|found| format!("returned a {found} for an id: end with `.map(|e| e.id)`"))?;
    let mut left: BTreeSet<&String> = given.iter().collect();
    if let Some(id) = ids.iter().find(|id| !left.remove(id)) {
        let fault = if given.contains(id) { " twice" } else { ", which is not in the queue" };
        return Err(format!("returned the run {id:.40}{fault}"));
    }
    match left.first() {
        Some(id) => Err(format!("left out the run {id}")),
        None => Ok(ordering::Ordered { ids, reason, labels: Vec::new() }),
    }
}

pub fn moving(answer: Dynamic) -> Result<ordering::MoveVerdict, String> {
    let allowed = match &*text(&answer, "answer") {
        "allow" => true,
        "deny" => false,
        _ => return Err(wrong(&answer, "allow(reason) or deny(reason)")),
    };
    Ok(ordering::MoveVerdict { allowed, reason: text(&answer, "reason"), labels: Vec::new() })
}

pub fn timing(answer: Dynamic) -> Result<delivery::Verdict, String> {
    let timing = match (&*text(&answer, "answer"), field(&answer, "ms").as_int()) {
        ("wake", _) => delivery::Timing::Wake,
        ("steer", _) => delivery::Timing::Steer,
        ("wait", Ok(ms)) => delivery::Timing::Wait(
            ms.try_into().map_err(|_| format!("returned a wait of {ms} ms, which is negative"))?,
        ),
        _ => return Err(wrong(&answer, "wake(reason), steer(reason) or wait(ms, reason)")),
    };
    Ok(delivery::Verdict { timing, reason: text(&answer, "reason"), labels: Vec::new() })
}

pub fn cancelling(answer: Dynamic) -> Result<delivery::CancelVerdict, String> {
    let close_cohort = match &*text(&answer, "answer") {
        "close_cohort" => true,
        "keep_siblings" => false,
        _ => return Err(wrong(&answer, "keep_siblings(reason) or close_cohort(reason)")),
    };
    Ok(delivery::CancelVerdict { close_cohort, reason: text(&answer, "reason"), labels: vec![] })
}

pub fn ruling(answer: Dynamic) -> Result<approval::Verdict, String> {
    let ruling = match &*text(&answer, "answer") {
        "allow" => approval::Ruling::Allow,
        "deny" => approval::Ruling::Deny,
        "ask" => approval::Ruling::Ask,
        _ => return Err(wrong(&answer, "allow(reason), deny(reason) or ask(reason)")),
    };
    Ok(approval::Verdict { ruling, reason: text(&answer, "reason"), labels: Vec::new() })
}
