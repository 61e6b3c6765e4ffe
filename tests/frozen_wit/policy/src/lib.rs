//! All three kinds of policy in one: newest first, wait for the whole cohort, and deny `rm`.
#![cfg(target_arch = "wasm32")]

#[path = "../../mischief.rs"]
mod mischief;

use std::sync::atomic::{AtomicBool, Ordering};

use exports::rouse::plugin::policy::{self, Context};
use exports::rouse::plugin::{approval, delivery, ordering};
use rouse::plugin::host::log;

wit_bindgen::generate!({
    path: "../1.0.0",
    inline: "package tests:frozen; world all {
        include rouse:plugin/ordering-policy@1.0.0;
        include rouse:plugin/delivery-policy@1.0.0;
        include rouse:plugin/approval-policy@1.0.0;
    }",
    world: "tests:frozen/all",
    generate_all,
});

struct Frozen;

export!(Frozen);

impl policy::Guest for Frozen {
    fn check(settings: String) -> Result<(), String> {
        settings.split('"').for_each(|word| mischief::act_on(word, log));
        if settings.contains("bad") { Err("`bad` is no setting".into()) } else { Ok(()) }
    }
}

impl ordering::Guest for Frozen {
    fn order(queue: Vec<ordering::Entry>, _: Context) -> Result<ordering::Ordered, String> {
        static CALLED: AtomicBool = AtomicBool::new(false);
        if CALLED.swap(true, Ordering::Relaxed) {
            return Err("this instance has been called before".into());
        }
        let mut ids: Vec<_> = queue.iter().rev().map(|entry| entry.id.clone()).collect();
        let mut reason = String::from("newest first");
        for entry in &queue {
            match entry.text.as_str() {
                "lose" => drop(ids.pop()),
                "double" => ids.push(entry.id.clone()),
                "invent" => ids.push("made-up".into()),
                "flood" => reason = "!".repeat(8 << 20),
                "refuse" => return Err("not today".into()),
                word => mischief::act_on(word, log),
            }
        }
        Ok(ordering::Ordered { ids, reason, labels: vec![("later".into(), "field".into())] })
    }

    fn check_move(
        _: Vec<ordering::Entry>,
        _: String,
        _: Context,
    ) -> Result<ordering::MoveVerdict, String> {
        Ok(ordering::MoveVerdict { allowed: false, reason: "Frozen.".into(), labels: Vec::new() })
    }
}

impl delivery::Guest for Frozen {
    fn deliver(cohort: delivery::Cohort, _: Context) -> Result<delivery::Verdict, String> {
        let title = cohort.finished.first().and_then(|task| task.title.as_deref());
        mischief::act_on(title.unwrap_or_default(), log);
        let timing = match (title, cohort.unfinished) {
            (Some("nonsense"), _) => delivery::Timing::Other(("someday".into(), "{}".into())),
            (_, 0) => delivery::Timing::Wake,
            _ => delivery::Timing::Wait(u64::MAX),
        };
        Ok(delivery::Verdict { timing, reason: "all or nothing".into(), labels: Vec::new() })
    }

    fn on_cancel(_: delivery::Cohort, _: Context) -> Result<delivery::CancelVerdict, String> {
        let reason = "all or nothing".into();
        Ok(delivery::CancelVerdict { close_cohort: true, reason, labels: Vec::new() })
    }
}

impl approval::Guest for Frozen {
    fn approve(request: approval::Request, _: Context) -> Result<approval::Verdict, String> {
        let command = request.command.unwrap_or_default();
        mischief::act_on(&command, log);
        let ruling = match command.as_str() {
            "nonsense" => approval::Ruling::Other(("perhaps".into(), "{}".into())),
            "rm" => approval::Ruling::Deny,
            _ => approval::Ruling::Allow,
        };
        Ok(approval::Verdict { ruling, reason: "all but rm".into(), labels: Vec::new() })
    }
}
