//! `rouse plugin new`: makes a plugin's folder from a template.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, bail};
use clap::ValueEnum;
use include_dir::{Dir, include_dir};
use serde_json::json;

use super::sdk;
use rouse_cli::{Context, Exit, Outcome};
use rouse_os::user_file;

/// `KIND.rhai` is a script. A Rust project is `project/` with `KIND/` laid over it. `{{name}}` is
/// filled in, and a final `.in`, which keeps Cargo and git from obeying a file, is dropped.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

#[derive(Debug, clap::Args)]
pub struct New {
    /// What the plugin and its folder are called
    name: String,
    /// What the plugin does
    #[arg(long)]
    kind: Kind,
    /// [default: rhai for a policy, rust for a provider]
    #[arg(long)]
    lang: Option<Lang>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    /// Connects an agent
    Provider,
    /// Decides in which order a queue starts
    Ordering,
    /// Decides when results wake their parent
    Delivery,
    /// Answers permission requests
    Approval,
    /// Decides which waiting work gets the next slot
    Scheduling,
    /// Decides whether a job may land
    Gate,
    /// Decides how a failed run goes on
    Recovery,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Lang {
    /// A script, which needs no toolchain
    Rhai,
    /// A crate, which needs Rust with the target wasm32-unknown-unknown
    Rust,
}

impl New {
    pub fn run(self, cx: &Context) -> Outcome {
        let Self { name, kind, .. } = &self;
        let lang =
            self.lang.unwrap_or(if *kind == Kind::Provider { Lang::Rust } else { Lang::Rhai });
        let files = self.template(lang)?;
        self.check_name(lang)?;
        let dir = Path::new(name);
        match fs::create_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => bail!(
                Exit::Refused
                    .because(format!("./{name} exists already"))
                    .hint("choose another name, or move it away")
            ),
            made => made.with_context(|| format!("can't make the folder ./{name}"))?,
        }
        for (path, text) in files {
            sdk::write_if_changed(&dir.join(path), text.replace("{{name}}", name).as_bytes())?;
        }
        let main = match lang {
            Lang::Rhai => format!("{name}.rhai"),
            Lang::Rust => sdk::write(dir).map(|()| "src/lib.rs".to_owned())?,
        };
        let path = std::path::absolute(dir)?;
        cx.done(
            &json!({"name": name, "kind": kind, "lang": lang, "path": path.to_string_lossy()}),
            &format!(
                "Made ./{name}. Edit {name}/{main}, then:\n  \
                 rouse plugin test {name}\n  rouse plugin add {name}"
            ),
        )
    }

    fn check_name(&self, lang: Lang) -> anyhow::Result<()> {
        let name = &self.name;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        // The name must also work as a bare key in the config.
        let rule = if !user_file::is_name(name) || !name.chars().all(is_allowed) {
            "use 1 to 64 ASCII letters, digits, `-` and `_`, and start with a letter"
        } else if lang == Lang::Rust && !name.starts_with(char::is_alphabetic) {
            "a crate's name starts with a letter"
        } else {
            return Ok(());
        };
        bail!(Exit::Usage.because(format!("a plugin can't be called {name:?}")).hint(rule))
    }

    /// Each file's path in the new folder, and its text.
    fn template(&self, lang: Lang) -> anyhow::Result<Vec<(PathBuf, &'static str)>> {
        let kind = format!("{:?}", self.kind).to_lowercase();
        let text = |file: &'static include_dir::File| file.contents_utf8().unwrap_or_default();
        if lang == Lang::Rhai {
            let script = TEMPLATES.get_file(format!("{kind}.rhai")).ok_or_else(|| {
                Exit::Usage.because(format!("a {kind} can't be a script")).hint("use --lang rust")
            })?;
            return Ok(vec![(format!("{}.rhai", self.name).into(), text(script))]);
        }
        let mut files = Vec::new();
        for layer in ["project", &kind] {
            let dir = TEMPLATES.get_dir(layer).with_context(|| format!("no {layer} template"))?;
            for file in sdk::files(dir) {
                let path = file.path().strip_prefix(layer)?.to_string_lossy();
                files.push((path.trim_end_matches(".in").into(), text(file)));
            }
        }
        Ok(files)
    }
}
