//! What a script returns. An answer is a map, such as `#{answer: "wait", ms: 5, reason: "…"}`, so
//! that the script's tests can look into it.

use std::collections::BTreeSet;

use rhai::{Array, Dynamic, Engine, INT, Map};

use crate::error::AnswerError;
use crate::inputs::map;
use crate::wit::{approval, delivery, gate, ordering, recovery, scheduling};

/// The answers that take nothing but a reason.
pub const PLAIN_ANSWERS: [&str; 12] = [
    "require_person",
    "interrupt",
    "allow",
    "deny",
    "ask",
    "wake",
    "steer",
    "keep_siblings",
    "close_cohort",
    "land",
    "send_back",
    "give_up",
];

pub fn register(engine: &mut Engine) {
    let answer =
        |name: &str, reason: &str| map([("answer", name.into()), ("reason", reason.into())]);
    for name in PLAIN_ANSWERS {
        engine.register_fn(name, move |reason: &str| answer(name, reason));
    }
    let answer_with = move |name: &str, key: &str, value: Dynamic, reason: &str| {
        let mut answer = answer(name, reason);
        answer.insert(key.into(), value);
        answer
    };
    for name in ["wait", "retry"] {
        engine.register_fn(name, move |ms: INT, reason: &str| {
            answer_with(name, "ms", ms.into(), reason)
        });
    }
    for (name, key) in [("start", "id"), ("switch_to", "provider")] {
        engine.register_fn(name, move |value: &str, reason: &str| {
            answer_with(name, key, value.into(), reason)
        });
    }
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

fn delay(ms: INT) -> Result<u64, AnswerError> {
    ms.try_into().map_err(|_| AnswerError::NegativeWait(ms))
}

fn wrong_type(answer: &Dynamic, expected: &'static str) -> AnswerError {
    let found = match text(answer, "answer") {
        _ if answer.is_unit() => "nothing".into(),
        name if name.is_empty() => format!("{:.80}", format!("{answer:?}")),
        name => format!("{name:.20}(…)"),
    };
    AnswerError::WrongType { found, expected }
}

/// Reads the result of a function that fails by throwing. Returning `false` also fails.
pub fn parse_unit(answer: Dynamic) -> Result<(), AnswerError> {
    if answer.as_bool() == Ok(false) { Err(AnswerError::False) } else { Ok(()) }
}

/// The daemon checks an order too, but it can't name the line.
pub fn parse_order(answer: Dynamic, given: &[String]) -> Result<ordering::Ordered, AnswerError> {
    let (ids, reason) = match answer.is_map() {
        true => (field(&answer, "ids"), text(&answer, "reason")),
        false => (answer.clone(), "the script's order".into()),
    };
    let ids = ids.into_array().map_err(|_| wrong_type(&answer, "an array of the entries' ids"))?;
    let ids: Vec<String> = (ids.into_iter().map(|id| id.flatten().into_string()))
        .collect::<Result<_, _>>()
        .map_err(AnswerError::IdType)?;
    let mut left: BTreeSet<&String> = given.iter().collect();
    if let Some(id) = ids.iter().find(|id| !left.remove(id)) {
        let error =
            if given.contains(id) { AnswerError::DuplicateId } else { AnswerError::UnknownId };
        return Err(error(id.clone()));
    }
    match left.first() {
        Some(&id) => Err(AnswerError::MissingId(id.clone())),
        None => Ok(ordering::Ordered { ids, reason, labels: Vec::new() }),
    }
}

pub fn parse_move(answer: Dynamic) -> Result<ordering::MoveVerdict, AnswerError> {
    let allowed = match &*text(&answer, "answer") {
        "allow" => true,
        "deny" => false,
        _ => return Err(wrong_type(&answer, "allow(reason) or deny(reason)")),
    };
    Ok(ordering::MoveVerdict { allowed, reason: text(&answer, "reason"), labels: Vec::new() })
}

pub fn parse_delivery(answer: Dynamic) -> Result<delivery::Verdict, AnswerError> {
    let timing = match (&*text(&answer, "answer"), field(&answer, "ms").as_int()) {
        ("wake", _) => delivery::Timing::Wake,
        ("steer", _) => delivery::Timing::Steer,
        ("wait", Ok(ms)) => delivery::Timing::Wait(delay(ms)?),
        _ => return Err(wrong_type(&answer, "wake(reason), steer(reason) or wait(ms, reason)")),
    };
    Ok(delivery::Verdict { timing, reason: text(&answer, "reason"), labels: Vec::new() })
}

pub fn parse_cancel(answer: Dynamic) -> Result<delivery::CancelVerdict, AnswerError> {
    let close_cohort = match &*text(&answer, "answer") {
        "close_cohort" => true,
        "keep_siblings" => false,
        _ => return Err(wrong_type(&answer, "keep_siblings(reason) or close_cohort(reason)")),
    };
    Ok(delivery::CancelVerdict { close_cohort, reason: text(&answer, "reason"), labels: vec![] })
}

pub fn parse_approval(answer: Dynamic) -> Result<approval::Verdict, AnswerError> {
    let ruling = match &*text(&answer, "answer") {
        "allow" => approval::Ruling::Allow,
        "deny" => approval::Ruling::Deny,
        "ask" => approval::Ruling::Ask,
        "require_person" => approval::Ruling::Other(("require-person".into(), "{}".into())),
        "interrupt" => approval::Ruling::Other(("interrupt".into(), "{}".into())),
        _ => return Err(wrong_type(&answer, "allow(reason), deny(reason) or ask(reason)")),
    };
    Ok(approval::Verdict { ruling, reason: text(&answer, "reason"), labels: Vec::new() })
}

/// The daemon checks the id too, but it can't name the line.
pub fn parse_admission(
    answer: Dynamic,
    waiting: &[String],
) -> Result<scheduling::Verdict, AnswerError> {
    let id = text(&answer, "id");
    let admission = match (&*text(&answer, "answer"), field(&answer, "ms").as_int()) {
        ("start", _) if waiting.contains(&id) => scheduling::Admission::Start(id),
        ("start", _) => return Err(AnswerError::NotWaiting(id)),
        ("wait", Ok(ms)) => scheduling::Admission::Wait(delay(ms)?),
        _ => return Err(wrong_type(&answer, "start(id, reason) or wait(ms, reason)")),
    };
    Ok(scheduling::Verdict { admission, reason: text(&answer, "reason"), labels: Vec::new() })
}

pub fn parse_gate(answer: Dynamic) -> Result<gate::Verdict, AnswerError> {
    let ruling = match &*text(&answer, "answer") {
        "land" => gate::Ruling::Land,
        "ask" => gate::Ruling::Ask,
        "send_back" => gate::Ruling::SendBack,
        _ => return Err(wrong_type(&answer, "land(reason), ask(reason) or send_back(reason)")),
    };
    Ok(gate::Verdict { ruling, reason: text(&answer, "reason"), labels: Vec::new() })
}

pub fn parse_remedy(answer: Dynamic) -> Result<recovery::Verdict, AnswerError> {
    let expected = "retry(ms, reason), switch_to(provider, reason) or give_up(reason)";
    let remedy = match (&*text(&answer, "answer"), field(&answer, "ms").as_int()) {
        ("retry", Ok(ms)) => recovery::Remedy::Retry(delay(ms)?),
        ("switch_to", _) => recovery::Remedy::SwitchTo(text(&answer, "provider")),
        ("give_up", _) => recovery::Remedy::GiveUp,
        _ => return Err(wrong_type(&answer, expected)),
    };
    Ok(recovery::Verdict { remedy, reason: text(&answer, "reason"), labels: Vec::new() })
}
