//! Inputs for the tests of scheduling, gate and recovery scripts.

use rhai::{Array, Dynamic, Engine, Map};

use crate::inputs;
use crate::library::{RhaiResult, changed, strings};
use crate::wit::{gate, recovery, scheduling};

pub fn register(engine: &mut Engine) {
    engine.register_fn("sample_work", work);
    engine.register_fn("sample_work", |id: &str, fields| changed("work", work(id), fields));
    engine.register_fn("sample_change", change);
    engine.register_fn("sample_change", |files, fields| changed("change", change(files)?, fields));
    engine.register_fn("sample_failure", failure);
    engine.register_fn("sample_failure", |class: &str, fields| {
        changed("failure", failure(class), fields)
    });
}

fn work(id: &str) -> Map {
    inputs::work(scheduling::Work {
        id: id.into(),
        name: id.into(),
        kind: "job".into(),
        priority: 0,
        provider: "agent".into(),
        project: "/work".into(),
        waiting_since: 0,
        labels: Vec::new(),
    })
}

fn change(files: Array) -> RhaiResult<Map> {
    Ok(inputs::change(gate::Change {
        name: "job".into(),
        title: "A job".into(),
        project: "/work".into(),
        target: "main".into(),
        files: strings(Dynamic::from_array(files))?,
        deleted: Vec::new(),
        shortened: Vec::new(),
        insertions: 0,
        deletions: 0,
        fixes: 0,
        check: Vec::new(),
        publish: Vec::new(),
        labels: Vec::new(),
    }))
}

fn failure(class: &str) -> Map {
    inputs::failure(recovery::Failure {
        class: class.into(),
        message: String::new(),
        attempt: 1,
        provider: "agent".into(),
        model: None,
        resets_at: None,
        fallbacks: Vec::new(),
        retries: 0,
        retried: 0,
        labels: Vec::new(),
    })
}
