//! `rouse plugin add`: puts a plugin in its folder, and waits until the daemon serves it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use rouse_protocol::method::{self, ListPlugins};

use super::Target;
use super::source::{Built, Source, replace};
use rouse_cli::{Connection, Context, Exit, Outcome, out};
use rouse_os::user_file;
use rouse_wasm::Plugin;

/// The daemon has nothing to compile: building left that in the cache.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub struct Add {
    #[command(flatten)]
    target: Target,
    /// Load it under this name, and not that of its crate or file
    #[arg(long)]
    name: Option<String>,
}

impl Add {
    pub fn run(self, cx: &Context) -> Outcome {
        let mut source = Source::find(&self.target.path)?;
        source.name = self.name.unwrap_or(source.name);
        let name = &source.name;
        if !user_file::is_name(name) {
            let hint = format!("give it a --name: {}", user_file::NAME_RULE);
            bail!(Exit::Usage.because(format!("a plugin can't be called {name:?}")).hint(hint));
        }
        let built = source.build(cx)?;
        if !built.is_provider() {
            built.plugin.check(&built.settings(cx)?).map_err(|cause| {
                Exit::Refused
                    .because(format!("{name} refuses its settings: {cause}"))
                    .hint(format!("see [policies.settings.{name}] in {}", config(cx)))
            })?;
        }
        let dir = if built.is_provider() { cx.home.plugins() } else { cx.home.policies() };
        let stem = dir.join(name);
        let running = Connection::attach(&cx.home, None)?;
        let listed = running.map(|mut it| it.call(&ListPlugins {})).transpose()?;
        let before = listed.into_iter().flat_map(|it| it.plugins).find(|it| is(it, name, &built));

        // Before any daemon is started, since a config that names it can't be served without it.
        let swap = Swap::make(&stem, &built)
            .with_context(|| format!("can't write to {}", dir.display()))?;
        let stale = before.as_ref().and_then(|it| it.error.as_ref());
        let plugins = match served(&mut cx.connect()?, &built, stale)? {
            Ok(plugins) => plugins,
            Err(cause) => {
                swap.undo().with_context(|| format!("can't put the old {name} back"))?;
                let refusal = Exit::Refused.because(format!("the daemon refused {name}: {cause}"));
                bail!(refusal.hint("nothing was changed"));
            }
        };
        if before.as_ref().is_some_and(|it| it.path.is_none()) {
            let file = swap.new.display();
            out::warn(&format!(
                "it takes the place of the bundled {name}, until {file} is removed"
            ));
        }
        let sentence = match before {
            Some(_) => format!("Replaced {name}, {}.", built.describe()),
            None => format!("Added {name}, {}. {}", built.describe(), usage(&built, cx)),
        };
        cx.done(&method::Plugins { plugins }, &sentence)
    }
}

/// A provider and a policy may share a name.
fn is(listed: &method::Plugin, name: &str, built: &Built) -> bool {
    let folder = listed.path.as_ref().and_then(|path| Path::new(path).parent());
    let provides = match listed.kind {
        Some(kind) => kind == rouse_protocol::PluginKind::Provider,
        None => folder.is_some_and(|dir| dir.ends_with("plugins")),
    };
    listed.name == name && provides == built.is_provider()
}

/// Its entries in the list, or why it was refused. `stale` is an earlier version's error.
fn served(
    daemon: &mut Connection,
    built: &Built,
    stale: Option<&String>,
) -> anyhow::Result<Result<Vec<method::Plugin>, String>> {
    let began = Instant::now();
    loop {
        let mut plugins = daemon.call(&ListPlugins {})?.plugins;
        plugins.retain(|it| is(it, &built.plugin.name, built));
        let late = began.elapsed() > PATIENCE;
        match plugins.first().map(|it| (it.hash.as_ref(), it.error.as_ref())) {
            Some((Some(hash), None)) if *hash == built.plugin.hash => return Ok(Ok(plugins)),
            Some((_, Some(error))) if late || Some(error) != stale => {
                return Ok(Err(error.clone()));
            }
            _ if late => {
                return Ok(Err("it was not loaded in time: see `rouse daemon log`".into()));
            }
            _ => std::thread::sleep(Duration::from_millis(25)),
        }
    }
}

/// A plugin's file put in place of whatever had its name.
struct Swap {
    new: PathBuf,
    /// Links to the old files, in a hidden folder that goes when this is dropped.
    old: Vec<(PathBuf, PathBuf)>,
    _aside: tempfile::TempDir,
}

impl Swap {
    fn make(stem: &Path, built: &Built) -> std::io::Result<Self> {
        let aside = tempfile::tempdir_in(stem.parent().unwrap_or(stem))?;
        let new = stem.with_added_extension(built.path.extension().unwrap_or_default());
        let mut old = Vec::new();
        for extension in ["rhai", "wasm"] {
            let (path, kept) = (stem.with_added_extension(extension), aside.path().join(extension));
            if path.symlink_metadata().is_ok() {
                // The old version must serve until the new one is there.
                if path == new { fs::hard_link(&path, &kept) } else { fs::rename(&path, &kept) }?;
                old.push((kept, path));
            }
        }
        let swap = Self { new, old, _aside: aside };
        replace(&swap.new, &built.bytes).inspect_err(|_| drop(swap.undo()))?;
        Ok(swap)
    }

    fn undo(&self) -> std::io::Result<()> {
        if self.old.iter().all(|(_, path)| *path != self.new) && self.new.exists() {
            fs::remove_file(&self.new)?;
        }
        self.old.iter().try_for_each(|(kept, path)| fs::rename(kept, path))
    }
}

fn config(cx: &Context) -> String {
    cx.home.config_file().display().to_string()
}

fn usage(built: &Built, cx: &Context) -> String {
    let Plugin { name, kinds, .. } = &built.plugin;
    let lines = match built.plugin.provider().and_then(|provider| provider.describe()) {
        Ok(described) if described.agents.is_empty() => {
            let command = "\n  command = [\"program\", \"argument\"]";
            let command = if described.needs_command { command } else { "" };
            format!("[providers.{name}]\n  plugin = \"{name}\"{command}")
        }
        Ok(described) => {
            return format!("Try it:\n  rouse run --agent {} Hello", described.agents[0].name);
        }
        Err(_) => kinds
            .iter()
            .fold("[policies]".into(), |table, kind| format!("{table}\n  {kind} = \"{name}\"")),
    };
    format!("To use it, put this in {}:\n  {lines}", config(cx))
}
