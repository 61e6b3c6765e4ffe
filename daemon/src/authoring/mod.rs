//! `rouse plugin`: from a scaffold to an installed plugin, and what policies have decided.
//!
//! These need no checkout of Rouse: the templates and the SDK's source are part of the program.

mod add;
mod cargo;
mod ls;
mod new;
mod policy;
mod provider_suite;
mod sdk;
mod source;
mod test;

use std::path::PathBuf;

use clap::{Subcommand, ValueHint};
use serde_json::json;

use self::source::Source;
use rouse_cli::{Context, Outcome};

#[derive(Debug, Subcommand)]
pub enum Plugin {
    /// Make the folder ./NAME, with a working plugin and its tests
    New(new::New),
    /// Build a plugin, and check that it loads
    Build(Target),
    /// Run a plugin's own tests, and the conformance suite for its kind
    Test(test::Test),
    /// Ask a policy one question, and print its answer
    Try(policy::try_one::Try),
    /// Build a plugin, and have the daemon load it
    Add(add::Add),
    /// List the plugins, and why any was refused
    #[command(visible_alias = "list")]
    Ls,
    /// Show the policies' recent decisions, with their inputs and reasons
    Log(policy::log::Log),
    /// Write the plugin interface into a folder, for languages that have no SDK
    Wit {
        /// Where the .wit files go
        #[arg(default_value = "wit", value_hint = ValueHint::DirPath)]
        dir: PathBuf,
    },
}

#[derive(Debug, clap::Args)]
pub struct Target {
    /// The plugin's folder, or a .rhai or .wasm file
    #[arg(default_value = ".", value_hint = ValueHint::AnyPath)]
    path: PathBuf,
}

impl Plugin {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::New(verb) => verb.run(cx),
            Self::Build(target) => build(&target, cx),
            Self::Test(verb) => verb.run(cx),
            Self::Try(verb) => verb.run(cx),
            Self::Add(verb) => verb.run(cx),
            Self::Ls => ls::run(cx),
            Self::Log(verb) => verb.run(cx),
            Self::Wit { dir } => {
                sdk::write_wit(&dir)?;
                let path = dir.to_string_lossy();
                cx.done(&json!({ "path": path }), &format!("Wrote the interface to {path}."))
            }
        }
    }
}

fn build(target: &Target, cx: &Context) -> Outcome {
    let built = Source::find(&target.path)?.build(cx)?;
    built.save()?;
    let rouse_wasm::Plugin { name, kinds, hash, .. } = &built.plugin;
    let result =
        json!({"name": name, "kinds": kinds, "hash": hash, "path": built.path.to_string_lossy()});
    cx.done(&result, &format!("{} is ready: {}.", built.path.display(), built.describe()))
}
