//! Checks that a plugin can do what one place in the config asks of it.

use std::path::PathBuf;

use rouse_api::PluginKind;
use rouse_config::{Need, Use};

use super::dir::PluginDir;
use super::file::DirKind;
use crate::loader::Plugin;
use crate::sandbox::CallError;

/// Why a requirement of the config is not met.
#[derive(Debug, thiserror::Error)]
pub enum Unmet {
    #[error("`{name}` is of the wrong kind: it is for {}, not {wanted}", join(.kinds))]
    WrongKind { name: String, kinds: Vec<PluginKind>, wanted: PluginKind },
    #[error("there is no {kind} policy `{name:.80}`: {choices}")]
    NoPolicy { name: String, kind: PluginKind, choices: Choices },
    #[error("there is no provider plugin `{name:.80}`: {choices}")]
    NoProvider { name: String, choices: Choices },
    #[error("there is no policy `{name}`: did you mean `{bundled}`?")]
    Misspelled { name: String, bundled: String },
    #[error(transparent)]
    Call(#[from] CallError),
}

/// The plugins that could replace a missing one. Displays as advice.
#[derive(Debug)]
pub struct Choices {
    names: Vec<String>,
    dir: PathBuf,
}

impl Choices {
    pub fn of(dir: &PluginDir, kind: PluginKind) -> Self {
        let names = dir.names_of(kind).into_iter().map(String::from).collect();
        Self { names, dir: dir.path.clone() }
    }
}

impl std::fmt::Display for Choices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (names, dir) = (self.names.join(", "), self.dir.display());
        write!(f, "choose one of {names}, or add a file to {dir}")
    }
}

#[derive(PartialEq)]
pub enum Readiness {
    Ready,
    /// The answer depends on a file that is still loading.
    Loading,
}

/// The folder that holds the plugin which `usage` names.
pub fn dir_kind(usage: &Use) -> DirKind {
    match usage.need {
        Need::Provider { .. } => DirKind::Providers,
        Need::Policy(_) | Need::Settings(_) => DirKind::Policies,
    }
}

/// Checks `usage` against the version in use, and if that fails, against the latest file.
pub fn check_dir(dir: &PluginDir, usage: &Use) -> Result<Readiness, Unmet> {
    let file = dir.files.get(&usage.plugin);
    let is_bundled = file.is_none_or(|file| file.active.is_none());
    let active = dir.get(&usage.plugin).map(|plugin| {
        let skip = is_bundled && every_bundled_provider_meets(&usage.need);
        if skip { Ok(()) } else { check_plugin(plugin, &usage.need) }
    });
    match (active, file.map(|file| file.latest.loaded())) {
        (Some(Ok(())), _) => {}
        (_, Some(None)) => return Ok(Readiness::Loading),
        (_, Some(Some(Ok(latest)))) => check_plugin(latest, &usage.need)?,
        (Some(Err(unmet)), _) => return Err(unmet),
        // The file is broken, not the config, and the error is reported on the file.
        (None, Some(Some(Err(_)))) => {}
        (None, None) => check_missing(dir, usage)?,
    }
    Ok(Readiness::Ready)
}

pub fn check_plugin(plugin: &Plugin, need: &Need) -> Result<(), Unmet> {
    match need {
        Need::Policy(kind) if plugin.kinds.contains(kind) => Ok(()),
        Need::Policy(kind) => Err(Unmet::WrongKind {
            name: plugin.name.clone(),
            kinds: plugin.kinds.clone(),
            wanted: *kind,
        }),
        Need::Settings(settings) => Ok(plugin.check(settings)?),
        Need::Provider { name, has_command, settings } => {
            if !has_command {
                plugin.provider()?.default_command(name)?;
            }
            Ok(plugin.check(settings)?)
        }
    }
}

/// Saves compiling a bundled provider only to check a command with no settings.
fn every_bundled_provider_meets(need: &Need) -> bool {
    let Need::Provider { has_command: true, settings, .. } = need else { return false };
    settings.as_object().is_some_and(|table| table.is_empty())
}

/// Settings may be saved before their policy's file, unless their name looks like a typo.
fn check_missing(dir: &PluginDir, usage: &Use) -> Result<(), Unmet> {
    let name = usage.plugin.clone();
    match usage.need {
        Need::Policy(kind) => Err(Unmet::NoPolicy { name, kind, choices: Choices::of(dir, kind) }),
        Need::Provider { .. } => {
            Err(Unmet::NoProvider { name, choices: Choices::of(dir, PluginKind::Provider) })
        }
        Need::Settings(_) => {
            let is_close = |known: &&str| {
                dir.is_bundled(known)
                    && strsim::osa_distance(known, &name.to_lowercase()) <= 1 + known.len() / 8
            };
            match dir.names().into_iter().find(is_close) {
                Some(bundled) => Err(Unmet::Misspelled { name, bundled: bundled.into() }),
                None => Ok(()),
            }
        }
    }
}

fn join(kinds: &[PluginKind]) -> String {
    kinds.iter().map(|kind| kind.as_str()).collect::<Vec<_>>().join(" and ")
}
