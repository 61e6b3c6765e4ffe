//! What an author points a command at, and the plugin that it builds to.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, bail};
use rouse_api::PluginKind;
use serde_json::{Value, json};

use super::cargo::Project;
use rouse_cli::{Context, Exit};
use rouse_config::Config;
use rouse_os::user_file;
use rouse_wasm::{Loader, MAX_SCRIPT_BYTES, MAX_WASM_BYTES, Plugin, toolchain};

const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

pub struct Source {
    pub name: String,
    /// The script or the component. For a project, where the component goes.
    file: PathBuf,
    pub project: Option<Project>,
}

/// A plugin that has loaded, under the daemon's own checks.
pub struct Built {
    pub plugin: Plugin,
    pub bytes: Vec<u8>,
    pub path: PathBuf,
    /// `bytes` were made here, and are not at `path` until they are saved.
    made: bool,
}

impl Source {
    pub fn find(path: &Path) -> anyhow::Result<Self> {
        let refuse = |cause: &str| {
            Exit::Refused
                .because(format!("{} {cause}", path.display()))
                .hint("give a folder that `rouse plugin new` made, or a .rhai or .wasm file")
        };
        let metadata =
            path.metadata().map_err(|error| refuse(&format!("can't be read: {error}")))?;
        if path.join("Cargo.toml").is_file() {
            let project = Project::open(path)?;
            let file = path.join(format!("{}.wasm", project.name));
            return Ok(Self { name: project.name.clone(), file, project: Some(project) });
        }
        let file = if metadata.is_dir() {
            let files = fs::read_dir(path)?.flatten().map(|entry| entry.path());
            let files: Vec<_> = files.filter(|file| is_plugin(file) && !is_hidden(file)).collect();
            let own = path.canonicalize()?;
            let named: Vec<_> =
                files.iter().filter(|it| it.file_stem() == own.file_name()).collect();
            match (&*files, &*named) {
                ([file], _) | (_, &[file]) => file.clone(),
                ([], _) => bail!(refuse("has no Cargo.toml, and no .rhai or .wasm file")),
                _ => bail!(refuse("has several plugins").hint("name one of the files")),
            }
        } else if is_plugin(path) {
            path.into()
        } else {
            bail!(refuse("is no plugin"));
        };
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, file, project: None })
    }

    pub fn build(&self, cx: &Context) -> anyhow::Result<Built> {
        let script = self.file.extension().is_some_and(|end| end == "rhai");
        let input = self.project.as_ref().map(Project::build).transpose()?;
        let limit = if script { MAX_SCRIPT_BYTES } else { MAX_WASM_BYTES };
        let path = input.as_ref().unwrap_or(&self.file);
        let mut bytes = user_file::read(path, limit).map_err(|it| self.does_not_load(it))?;
        let made = !script && bytes.starts_with(CORE_MODULE);
        if made {
            bytes = toolchain::wrap(&bytes).map_err(|it| self.does_not_load(it))?;
        }
        cx.home.create()?;
        let loader = Loader::new(cx.home.cache());
        let plugin = match script {
            true => loader.script(&self.name, bytes.clone()),
            false => loader.component(&self.name, &bytes),
        };
        let plugin = plugin.map_err(|it| self.does_not_load(it))?;
        Ok(Built { plugin, bytes, path: self.file.clone(), made })
    }

    fn does_not_load(&self, cause: impl std::error::Error) -> anyhow::Error {
        Exit::Failed.because(format!("{} does not load: {cause}", self.file.display())).into()
    }
}

impl Built {
    pub fn is_provider(&self) -> bool {
        self.plugin.kinds.contains(&PluginKind::Provider)
    }

    /// As in `a provider` and `a policy for ordering and delivery`.
    pub fn describe(&self) -> String {
        if self.is_provider() {
            return "a provider".into();
        }
        let kinds: Vec<_> = self.plugin.kinds.iter().map(|kind| kind.as_str()).collect();
        format!("a policy for {}", kinds.join(" and "))
    }

    pub fn save(&self) -> anyhow::Result<()> {
        if self.made {
            replace(&self.path, &self.bytes)
                .with_context(|| format!("can't write {}", self.path.display()))?;
        }
        Ok(())
    }

    /// What the config would give a policy of this name. A provider's settings belong to an instance.
    pub fn settings(&self, cx: &Context) -> anyhow::Result<Value> {
        if self.is_provider() {
            return Ok(json!({}));
        }
        configured_settings(&self.plugin.name, cx)
    }
}

pub fn configured_settings(policy: &str, cx: &Context) -> anyhow::Result<Value> {
    Ok(Value::clone(&read_config(cx)?.settings(policy)))
}

pub fn read_config(cx: &Context) -> anyhow::Result<Config> {
    let file = cx.home.config_file();
    Config::read(&file).map_err(|problem| {
        Exit::Refused.because(problem.in_file(&file)).hint("fix the config first").into()
    })
}

/// Writes a file in one step, so that a daemon that watches it never sees a part.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}

fn is_plugin(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "rhai" || end == "wasm")
}

fn is_hidden(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
