//! The config and the plugins that are in force together, and what may replace either.
//!
//! A config is adopted if the plugins can serve it, and a file if it can serve the config. Both are
//! tried again after each change, so the two can be saved in either order.

use std::path::PathBuf;
use std::sync::Arc;

use rouse_protocol::{PluginKind, Refusal, RefusalCode};

use super::loader::Plugin;
use super::shelf::{Shelf, Sort};
use rouse_config::{Config, Need, Problem, Use};

#[derive(Clone)]
pub struct Catalog {
    pub config: Arc<Config>,
    pub config_file: PathBuf,
    /// The config file as it was last read.
    pub saved: Result<Arc<Config>, Problem>,
    pub config_error: Option<String>,
    pub providers: Shelf,
    pub policies: Shelf,
}

/// Whether a config can be served.
pub enum Fit {
    Fits,
    /// A file that it names is still loading.
    NotYet,
}

impl Catalog {
    pub fn shelf(&self, sort: Sort) -> &Shelf {
        match sort {
            Sort::Providers => &self.providers,
            Sort::Policies => &self.policies,
        }
    }

    pub fn shelf_mut(&mut self, sort: Sort) -> &mut Shelf {
        match sort {
            Sort::Providers => &mut self.providers,
            Sort::Policies => &mut self.policies,
        }
    }

    pub fn policy(&self, kind: PluginKind, name: &str) -> Result<&Arc<Plugin>, Refusal> {
        let shelf = &self.policies;
        if let Some(plugin) = shelf.get(name).filter(|plugin| plugin.kinds.contains(&kind)) {
            return Ok(plugin);
        }
        let refusal = |message: String| Refusal::new(RefusalCode::PolicyNotFound, message);
        Err(match shelf.files.get(name).and_then(|slot| Some((slot, slot.error.as_ref()?))) {
            Some((slot, error)) => {
                refusal(format!("The {kind} policy `{name}` was refused: {error}."))
                    .hint(format!("Fix {}.", slot.draft.path().display()))
            }
            None => refusal(format!("There is no {kind} policy `{name:.80}`."))
                .hint(format!("To go on, {}.", choices(shelf, kind))),
        })
    }

    /// Puts in force whatever has become acceptable, and notes why the rest is not.
    pub fn settle(&mut self) {
        let fit = self.saved.clone().and_then(|saved| Ok((self.fit(&saved)?, saved)));
        match fit {
            Ok((Fit::Fits, saved)) => self.adopt(saved),
            Ok((Fit::NotYet, _)) => {}
            Err(problem) => {
                let error = problem.in_file(&self.config_file);
                if self.config_error.as_ref() != Some(&error) {
                    tracing::warn!("the last good config stays in force: {error}");
                }
                self.config_error = Some(error);
            }
        }
        let config = self.config.clone();
        promote(&mut self.providers, &config);
        promote(&mut self.policies, &config);
    }

    pub fn fit(&self, config: &Config) -> Result<Fit, Problem> {
        let mut fit = Fit::Fits;
        for each in config.uses() {
            if let Fit::NotYet = self.fit_one(each).map_err(|cause| each.problem(&cause))? {
                fit = Fit::NotYet;
            }
        }
        Ok(fit)
    }

    pub fn warn_of_idle_settings(&self) {
        let (names, dir) = (self.policies.names(), self.policies.dir.display());
        for Use { plugin, need, .. } in self.config.uses() {
            if matches!(need, Need::Settings(_)) && !names.contains(plugin.as_str()) {
                tracing::warn!(
                    "[policies.settings.{plugin}] has no effect: {dir} has no such file"
                );
            }
        }
    }

    fn fit_one(&self, each: &Use) -> Result<Fit, String> {
        let shelf = self.shelf(sort_of(each));
        let slot = shelf.files.get(&each.plugin);
        let serving = shelf.get(&each.plugin).map(|plugin| {
            let bundled = slot.is_none_or(|slot| slot.serving.is_none());
            if bundled && is_plain(&each.need) { Ok(()) } else { serves(plugin, &each.need) }
        });
        match (serving, slot.map(|slot| slot.draft.outcome())) {
            (Some(Ok(())), _) => Ok(()),
            (_, Some(None)) => return Ok(Fit::NotYet),
            (_, Some(Some(Ok(newest)))) => serves(newest, &each.need),
            (Some(Err(cause)), _) => Err(cause),
            // The fault is the file's, and is shown there.
            (None, Some(Some(Err(_)))) => Ok(()),
            (None, None) => missing(shelf, each),
        }
        .map(|()| Fit::Fits)
    }

    fn adopt(&mut self, config: Arc<Config>) {
        self.config_error = None;
        if config == self.config {
            return;
        }
        for plugin in self.policies.plugins() {
            let Ok(policy) = plugin.policy() else { continue };
            if config.settings(&plugin.name) != self.config.settings(&plugin.name) {
                policy.strikes.clear();
                policy.shadow_strikes.clear();
            }
        }
        // Else the writer would have to compile it.
        let named = |config: &Config, name| config.uses().iter().any(|it| it.plugin == name);
        for each in config.uses().iter().filter(|it| !named(&self.config, it.plugin.as_str())) {
            if let Some(plugin) = self.policies.get(&each.plugin) {
                let _ = plugin.code().linked();
            }
        }
        tracing::info!("reloaded {}", self.config_file.display());
        self.config = config;
        self.warn_of_idle_settings();
    }
}

/// Lets each file that has loaded serve, if it can do what the config asks of it.
fn promote(shelf: &mut Shelf, config: &Config) {
    let sort = shelf.sort;
    for (name, slot) in &mut shelf.files {
        let Some(outcome) = slot.draft.outcome() else { continue };
        slot.awaited = false;
        if outcome.as_ref().ok().zip(slot.serving.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
        {
            continue;
        }
        let checked = outcome.clone().and_then(|plugin| {
            let uses = config.uses().iter().filter(|it| it.plugin == *name && sort_of(it) == sort);
            for each in uses {
                serves(&plugin, &each.need).map_err(|cause| {
                    format!("it can't serve the config: {}", each.problem(&cause))
                })?;
            }
            if sort == Sort::Policies {
                plugin.check(&config.settings(name)).map_err(|cause| {
                    format!("it refuses the settings in [policies.settings.{name}]: {cause}")
                })?;
            }
            Ok(plugin)
        });
        let path = slot.draft.path().display();
        match checked {
            Ok(plugin) => {
                tracing::info!("loaded {path}");
                (slot.serving, slot.error) = (Some(plugin), None);
            }
            Err(error) if slot.error.as_ref() == Some(&error) => {}
            Err(error) => {
                tracing::warn!("refused {path}: {error}");
                slot.error = Some(error);
            }
        }
    }
}

fn sort_of(each: &Use) -> Sort {
    match each.need {
        Need::Provider { .. } => Sort::Providers,
        Need::Policy(_) | Need::Settings(_) => Sort::Policies,
    }
}

fn serves(plugin: &Plugin, need: &Need) -> Result<(), String> {
    match need {
        Need::Policy(kind) if plugin.kinds.contains(kind) => Ok(()),
        Need::Policy(kind) => {
            let kinds: Vec<_> = plugin.kinds.iter().map(|kind| kind.as_str()).collect();
            let (name, kinds) = (&plugin.name, kinds.join(" and "));
            Err(format!("`{name}` is of the wrong kind: it is for {kinds}, not {kind}"))
        }
        Need::Settings(settings) => plugin.check(settings),
        Need::Provider { name, has_command, settings } => {
            if !has_command {
                plugin.provider()?.default_command(name)?;
            }
            plugin.check(settings)
        }
    }
}

/// Whether every bundled provider meets this need, so that none is compiled to find out.
fn is_plain(need: &Need) -> bool {
    let Need::Provider { has_command: true, settings, .. } = need else { return false };
    settings.as_object().is_some_and(|table| table.is_empty())
}

/// Settings may come before their policy's file, unless the name looks like a slip.
fn missing(shelf: &Shelf, each: &Use) -> Result<(), String> {
    let name = &each.plugin;
    match each.need {
        Need::Policy(kind) => {
            Err(format!("there is no {kind} policy `{name:.80}`: {}", choices(shelf, kind)))
        }
        Need::Provider { .. } => {
            let choices = choices(shelf, PluginKind::Provider);
            Err(format!("there is no provider plugin `{name:.80}`: {choices}"))
        }
        Need::Settings(_) => {
            let slip = |known: &&str| {
                shelf.is_bundled(known)
                    && strsim::osa_distance(known, &name.to_lowercase()) <= 1 + known.len() / 8
            };
            match shelf.names().into_iter().find(slip) {
                Some(known) => Err(format!("there is no policy `{name}`: did you mean `{known}`?")),
                None => Ok(()),
            }
        }
    }
}

fn choices(shelf: &Shelf, kind: PluginKind) -> String {
    let names = shelf.names_of(kind).join(", ");
    format!("choose one of {names}, or add a file to {}", shelf.dir.display())
}
