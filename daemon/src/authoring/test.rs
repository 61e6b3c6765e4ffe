//! `rouse plugin test`: the author's tests, then the conformance suite on the built plugin.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::policy::replay::Replay;
use super::source::Source;
use super::{Target, policy, provider_suite};
use rouse_cli::out::{self, BAD, GOOD, paint};
use rouse_cli::text::clean;
use rouse_cli::{Context, Exit, Outcome};
use rouse_wasm::Plugin;

#[derive(Debug, clap::Args)]
pub struct Test {
    #[command(flatten)]
    target: Target,
    /// The plugin's settings, as a JSON object [default: a policy's table in the config]
    #[arg(long, value_name = "JSON", value_parser = object)]
    settings: Option<Value>,
    /// Also run a policy on the recorded decisions, and show where it would differ
    #[arg(long)]
    replay: bool,
    /// Replay only this policy's decisions
    #[arg(long, value_name = "POLICY", requires = "replay")]
    of: Option<String>,
    #[command(flatten)]
    suite: provider_suite::SuiteOptions,
}

/// One test's result.
#[derive(Debug, Serialize)]
pub struct Check {
    name: String,
    /// Null if it passed.
    error: Option<String>,
}

impl Check {
    pub fn new(name: impl Into<String>, result: Result<(), impl ToString>) -> Self {
        Self { name: name.into(), error: result.err().map(|error| error.to_string()) }
    }
}

pub fn object(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<Map<_, _>>(text).map(Value::Object)
}

impl Test {
    pub fn run(self, cx: &Context) -> Outcome {
        let source = Source::find(&self.target.path)?;
        let built = source.build(cx)?;
        let plugin = &built.plugin;
        let settings = self.settings.map_or_else(|| built.settings(cx), Ok)?;
        let replay =
            self.replay.then(|| Replay::run(plugin, &settings, self.of, cx)).transpose()?;

        let mut checks = Vec::new();
        checks.extend(source.project.map(|project| Check::new("its own tests", project.test())));
        if let Ok(policy) = plugin.policy() {
            for name in policy.tests()? {
                checks.push(Check::new(&name, policy.run_test(&name)));
            }
        }
        let taken = plugin.check(&settings);
        checks.push(Check::new("it takes its settings", taken.clone()));
        if let (Ok(()), Ok(policy)) = (&taken, plugin.policy()) {
            let mistakes =
                Some(policy.warnings(&settings).join("\n      ")).filter(|it| !it.is_empty());
            checks.push(Check::new("it has no likely mistake", mistakes.map_or(Ok(()), Err)));
        }
        if taken.is_ok() {
            checks.extend(conformance(plugin, &settings, &self.suite));
        }

        let failed = checks.iter().filter(|check| check.error.is_some()).count();
        let passed = failed == 0 && replay.as_ref().is_none_or(|replay| replay.failures == 0);
        if cx.json {
            let Plugin { name, kinds, .. } = plugin;
            out::json(&json!({
                "name": name, "kinds": kinds, "passed": passed, "checks": checks, "replay": replay,
            }))?;
        } else {
            for Check { name, error } in &checks {
                out::line(match error {
                    None => format!("{}    {}", paint(GOOD, "ok"), clean(name)),
                    Some(why) => {
                        format!("{}  {}\n      {}", paint(BAD, "FAIL"), clean(name), clean(why))
                    }
                })?;
            }
            out::line(format_args!("{} passed, {failed} failed.", checks.len() - failed))?;
            replay.as_ref().map_or(Ok(()), Replay::print)?;
        }
        Ok(if passed { Exit::Done } else { Exit::Failed })
    }
}

/// What the daemon relies on from each plugin of its kind.
fn conformance(
    plugin: &Plugin,
    settings: &Value,
    options: &provider_suite::SuiteOptions,
) -> Vec<Check> {
    let policy = plugin.policy().map(|policy| {
        let results = policy::suite::run(policy, &plugin.kinds, settings);
        results.into_iter().map(|(name, result)| Check::new(name, result)).collect()
    });
    let provider = |provider| provider_suite::run(provider, &plugin.name, options, settings);
    policy.or_else(|_| plugin.provider().map(provider)).unwrap_or_default()
}
