//! `rouse plugin add`: puts a plugin in its folder, and waits until the daemon serves it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use rouse_api::PluginKind;
use rouse_api::method::{self, ListPlugins};

use super::Target;
use super::source::{Built, Source, replace};
use rouse_cli::{Connection, Context, Exit, Outcome, out};
use rouse_os::user_file;
use rouse_wasm::Plugin;

/// How long the daemon has to load the plugin. The build has left the compiled code in its cache.
const LOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Why the daemon does not serve a plugin that was put in its folder.
#[derive(Debug, thiserror::Error)]
enum NotLoaded {
    #[error("{0}")]
    Refused(String),
    #[error("it was not loaded in time: see `rouse daemon log`")]
    TimedOut,
}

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
                    .hint(format!("see [policies.settings.{name}] in {}", config_path(cx)))
            })?;
        }
        let dir = if built.is_provider() { cx.home.plugins() } else { cx.home.policies() };
        let stem = dir.join(name);
        let running = Connection::attach(&cx.home, None)?;
        let listed = running.map(|mut it| it.call(&ListPlugins {})).transpose()?;
        let before =
            listed.into_iter().flat_map(|it| it.plugins).find(|it| is_entry_for(it, name, &built));

        // The file goes in before a daemon is started, since a config that names it needs it.
        let swap = Swap::make(&stem, &built)
            .with_context(|| format!("can't write to {}", dir.display()))?;
        let stale = before.as_ref().and_then(|it| it.error.as_ref());
        let plugins = match await_load(&mut cx.connect()?, &built, stale)? {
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
        for warning in plugins.iter().flat_map(|it| &it.warnings).collect::<BTreeSet<_>>() {
            out::warn(warning);
        }
        let sentence = match before {
            Some(_) => format!("Replaced {name}, {}.", built.describe()),
            None => format!("Added {name}, {}. {}", built.describe(), usage(&built, cx)),
        };
        cx.done(&method::Plugins { plugins }, &sentence)
    }
}

/// The name alone does not identify an entry, since a provider and a policy may share one.
fn is_entry_for(listed: &method::Plugin, name: &str, built: &Built) -> bool {
    let folder = listed.path.as_ref().and_then(|path| Path::new(path).parent());
    let provides = match listed.kind {
        Some(kind) => kind == PluginKind::Provider,
        None => folder.is_some_and(|dir| dir.ends_with("plugins")),
    };
    listed.name == name && provides == built.is_provider()
}

/// Returns the plugin's entries in the daemon's list. `stale` is an earlier version's error.
fn await_load(
    daemon: &mut Connection,
    built: &Built,
    stale: Option<&String>,
) -> anyhow::Result<Result<Vec<method::Plugin>, NotLoaded>> {
    let began = Instant::now();
    loop {
        let mut plugins = daemon.call(&ListPlugins {})?.plugins;
        plugins.retain(|it| is_entry_for(it, &built.plugin.name, built));
        let late = began.elapsed() > LOAD_TIMEOUT;
        match plugins.first().map(|it| (it.hash.as_ref(), it.error.as_ref())) {
            Some((Some(hash), None)) if *hash == built.plugin.hash => return Ok(Ok(plugins)),
            Some((_, Some(error))) if late || Some(error) != stale => {
                return Ok(Err(NotLoaded::Refused(error.clone())));
            }
            _ if late => {
                return Ok(Err(NotLoaded::TimedOut));
            }
            _ => std::thread::sleep(Duration::from_millis(25)),
        }
    }
}

/// The replacement of a plugin's files by a new one, which can be undone.
struct Swap {
    new: PathBuf,
    /// Each old file's backup and its original path. The backups go when this is dropped.
    old: Vec<(PathBuf, PathBuf)>,
    _backups: tempfile::TempDir,
}

impl Swap {
    fn make(stem: &Path, built: &Built) -> std::io::Result<Self> {
        let backups = tempfile::tempdir_in(stem.parent().unwrap_or(stem))?;
        let new = stem.with_added_extension(built.path.extension().unwrap_or_default());
        let mut old = Vec::new();
        for extension in ["rhai", "wasm"] {
            let (path, backup) =
                (stem.with_added_extension(extension), backups.path().join(extension));
            if path.symlink_metadata().is_ok() {
                // The old version must serve until the new one is there.
                if path == new {
                    fs::hard_link(&path, &backup)
                } else {
                    fs::rename(&path, &backup)
                }?;
                old.push((backup, path));
            }
        }
        let swap = Self { new, old, _backups: backups };
        replace(&swap.new, &built.bytes).inspect_err(|_| drop(swap.undo()))?;
        Ok(swap)
    }

    fn undo(&self) -> std::io::Result<()> {
        if self.old.iter().all(|(_, path)| *path != self.new) && self.new.exists() {
            fs::remove_file(&self.new)?;
        }
        self.old.iter().try_for_each(|(backup, path)| fs::rename(backup, path))
    }
}

fn config_path(cx: &Context) -> String {
    cx.home.config_file().display().to_string()
}

/// Tells the user how to put a new plugin to use.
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
        Err(_) => kinds.iter().fold("[policies]".into(), |table, kind| match kind {
            // On its own it would switch off the config's rules.
            PluginKind::Approval if name != "rules" => {
                format!("{table}\n  {kind} = [\"rules\", \"{name}\"]")
            }
            _ => format!("{table}\n  {kind} = \"{name}\""),
        }),
    };
    format!("To use it, put this in {}:\n  {lines}", config_path(cx))
}
