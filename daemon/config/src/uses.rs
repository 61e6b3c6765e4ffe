//! What a config needs of the plugins that it names.

use std::sync::Arc;

use rouse_api::PluginKind;
use rouse_core::policy::{KINDS, members};
use serde_json::Value;

use super::file::{File, Settings};
use super::source::{Source, dotted};
use super::{Cause, ConfigError};

/// One place in the config that names a plugin.
#[derive(Debug, Clone, PartialEq)]
pub struct Use {
    pub plugin: String,
    pub need: Need,
    line: Option<usize>,
    key: String,
    /// The keys of the plugin's settings, with their lines.
    setting_lines: Vec<(String, Option<usize>)>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    /// A policy of this kind.
    Policy(PluginKind),
    /// A policy that takes these settings.
    Settings(Arc<Value>),
    /// A provider plugin for the table `[providers.NAME]`.
    Provider { name: String, has_command: bool, settings: Arc<Value> },
}

impl Use {
    pub(super) fn is_default_for(&self, kind: PluginKind) -> bool {
        self.key == dotted(&["policies", kind.as_str()])
    }

    /// An error at the first setting that `cause` names in backticks, or else at the plugin's name.
    pub fn problem(&self, cause: &str) -> ConfigError {
        let named = |(key, line): &(String, _)| Some((cause.find(&format!("`{key}`"))?, *line));
        let first = self.setting_lines.iter().filter_map(named).min();
        let line = first.and_then(|(_, line)| line).or(self.line);
        ConfigError { line, key: Some(self.key.clone()), cause: Cause::Plugin(cause.into()) }
    }
}

/// Each place in `file` that names a plugin, in the order of its lines.
pub(super) fn find(file: &File, source: &Source) -> Vec<Use> {
    let at = |keys: &[&str], plugin: &str, need| Use {
        plugin: plugin.to_owned(),
        need,
        line: source.line(keys),
        key: dotted(keys),
        setting_lines: Vec::new(),
    };
    let lines = |table: [&str; 3], settings: &Settings| {
        let line = |key| source.line(&[table.as_slice(), &[key]].concat());
        settings.keys().map(|key| (key.clone(), line(key))).collect()
    };

    let mut uses = Vec::new();
    for (name, provider) in &file.providers {
        let need = Need::Provider {
            name: name.clone(),
            has_command: provider.command.is_some(),
            settings: provider.settings.json(),
        };
        uses.push(Use {
            line: source.line(&["providers", name, "plugin"]),
            setting_lines: lines(["providers", name, "settings"], &provider.settings),
            ..at(&["providers", name], &provider.plugin, need)
        });
    }
    let policies = &file.policies;
    for &kind in KINDS {
        for live in policies.of(kind).into_iter().flat_map(|names| members(kind, names)) {
            uses.push(at(&["policies", kind.as_str()], live, Need::Policy(kind)));
        }
        if let Some(shadow) = policies.shadow.of(kind) {
            uses.push(at(&["policies", "shadow", kind.as_str()], shadow, Need::Policy(kind)));
        }
    }
    for (dir, project) in &file.projects {
        let mut choice = None;
        project.fill_policies(&mut choice);
        for &kind in KINDS {
            let names = choice.as_ref().and_then(|choice| choice.of(kind));
            for name in names.into_iter().flat_map(|names| members(kind, names)) {
                let keys = ["projects", dir, "policies", kind.as_str()];
                uses.push(at(&keys, name, Need::Policy(kind)));
            }
        }
    }
    for (name, settings) in &policies.settings {
        let table = ["policies", "settings", name];
        let setting_lines = lines(table, settings);
        uses.push(Use { setting_lines, ..at(&table, name, Need::Settings(settings.json())) });
    }
    uses.sort_by_key(|each| each.line);
    uses
}
