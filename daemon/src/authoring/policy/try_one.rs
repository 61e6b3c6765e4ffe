//! `rouse plugin try`: asks a policy one question, with no daemon.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail};
use clap::ValueHint;
use rouse_api::{RuntimeMode, Timestamp};
use rouse_cli::{Context, Exit, Outcome, out};
use rouse_os::user_file;
use rouse_wasm::{CallOutcome, Loader, Plugin, PolicyInput, utc_offset};
use serde_json::{Value, json};

use super::log;
use crate::authoring::source::{Source, configured_settings};
use crate::authoring::test::object;

const MAX_INPUT_BYTES: u64 = 4 << 20;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("question").required(true))]
pub struct Try {
    /// The name of a bundled or added policy, or its folder or file
    #[arg(value_hint = ValueHint::AnyPath)]
    policy: PathBuf,
    /// Ask whether an agent may run this shell line
    #[arg(long, value_name = "LINE", group = "question", allow_hyphen_values = true)]
    command: Option<String>,
    /// Ask whether an agent may edit this file. It may be repeated
    #[arg(long, value_name = "FILE", group = "question")]
    edit: Vec<PathBuf>,
    /// Ask what this JSON file holds: a decision of `plugin log --json`, or its `input`
    #[arg(long, value_name = "FILE", group = "question")]
    input: Option<PathBuf>,
    /// The thread's mode [default: approval-required]
    #[arg(long, value_parser = rouse_cli::mode())]
    mode: Option<RuntimeMode>,
    /// The policy's settings, as a JSON object [default: its table in the config]
    #[arg(long, value_name = "JSON", value_parser = object)]
    settings: Option<Value>,
}

impl Try {
    pub fn run(self, cx: &Context) -> Outcome {
        let question = self.question()?;
        let plugin = find(&self.policy, cx)?;
        let name = &plugin.name;
        let policy = plugin.policy().map_err(|_| {
            let cause = Exit::Usage.because(format!("{name} is a provider, not a policy"));
            cause.hint("`rouse plugin test` tries a provider")
        })?;
        let settings = self.settings.map_or_else(|| configured_settings(name, cx), Ok)?;
        if let Err(cause) = plugin.check(&settings) {
            bail!(Exit::Refused.because(format!("{name} refuses its settings: {cause}")));
        }
        policy.warnings(&settings).iter().for_each(|warning| out::warn(warning));
        let input = complete(question, name, settings, self.mode)?;
        let kind = input.hook.kind();
        if !plugin.kinds.contains(&kind) || !policy.has(&input.hook) {
            let cause = Exit::Usage.because(format!("{name} does not answer this {kind} question"));
            bail!(cause.hint("ask it a question of its own kind, with --input"));
        }
        let outcome = CallOutcome::from(policy.call(&input));
        match cx.json {
            true => out::json(&outcome)?,
            false => out::line(log::verdict(name, &input, &outcome).trim_start())?,
        }
        Ok(if outcome.answer.is_some() { Exit::Done } else { Exit::Failed })
    }

    fn question(&self) -> anyhow::Result<Value> {
        if let Some(file) = &self.input {
            return read(file).map_err(|cause| {
                Exit::Usage.because(format!("can't use {}: {cause}", file.display())).into()
            });
        }
        let paths: Vec<_> = self.edit.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        Ok(match &self.command {
            Some(line) => json!({"kind": "command", "title": line, "command": line}),
            None => json!({"kind": "edit", "title": "Edit", "paths": paths}),
        })
    }
}

fn read(file: &Path) -> anyhow::Result<Value> {
    Ok(object(&user_file::text(user_file::read(file, MAX_INPUT_BYTES)?)?)?)
}

/// A path wins over a name, and an added policy over a bundled one.
fn find(policy: &Path, cx: &Context) -> anyhow::Result<Arc<Plugin>> {
    let added = ["rhai", "wasm"].map(|it| cx.home.policies().join(policy).with_added_extension(it));
    if let Some(path) = [policy.into()].into_iter().chain(added).find(|path| path.exists()) {
        return Ok(Arc::new(Source::find(&path)?.build(cx)?.plugin));
    }
    cx.home.create()?;
    let loader = Loader::new(cx.home.cache());
    let bundled = loader.bundled().iter().find(|plugin| Path::new(&plugin.name) == policy);
    bundled.cloned().ok_or_else(|| {
        let unknown = format!("there is no policy or file `{}`", policy.display());
        Exit::Refused.because(unknown).hint("`rouse plugin ls` lists the policies").into()
    })
}

/// Fills in what a question leaves out, as for an idle thread in this directory, now.
fn complete(
    mut question: Value,
    policy: &str,
    settings: Value,
    mode: Option<RuntimeMode>,
) -> anyhow::Result<PolicyInput> {
    if question["input"].is_object() {
        question = question["input"].take();
    }
    if question["kind"].is_string() || question["command"].is_string() {
        question = json!({ "request": question });
    }
    if question["request"].is_object() {
        fill(&mut question["request"], json!({"kind": "command", "title": "", "paths": []}));
        fill(&mut question, json!({"function": "approve"}));
    }
    let now = Timestamp::now().0;
    fill(&mut question, json!({"ctx": {}, "utc_offset": utc_offset(now)}));
    let cwd = std::env::current_dir().context("can't find the working directory")?;
    let idle = json!({
        "policy": policy, "now": now, "thread": "trial", "cwd": cwd.to_string_lossy(),
        "mode": RuntimeMode::ApprovalRequired, "busy": false, "messages_since_wake": 0,
    });
    fill(&mut question["ctx"], idle);
    question["settings"] = settings;
    let mut input: PolicyInput = serde_json::from_value(question).map_err(|cause| {
        let bad = Exit::Usage.because(format!("that is no question for a policy: {cause}"));
        bad.hint("the `input` of each decision in `rouse plugin log --json` is one")
    })?;
    if let Some((thread, mode)) = input.ctx.thread.as_mut().zip(mode) {
        thread.mode = mode;
    }
    Ok(input)
}

fn fill(object: &mut Value, defaults: Value) {
    if let (Value::Object(object), Value::Object(defaults)) = (object, defaults) {
        for (key, value) in defaults {
            object.entry(key).or_insert(value);
        }
    }
}
