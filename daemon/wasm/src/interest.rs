//! Which paths matter to the config and to each plugin, with links followed.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::shelf::{Sort, plugin_files, plugin_name};
use rouse_os::home::Home;

const MAX_LINKS: usize = 40;

/// Something that can be read again by itself.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Config,
    Folder(Sort),
    Plugin(Sort, String),
}

impl Subject {
    pub const ALL: [Self; 3] =
        [Self::Config, Self::Folder(Sort::Providers), Self::Folder(Sort::Policies)];
}

#[derive(Default)]
pub struct Interest {
    /// Where new plugin files turn up.
    folders: Vec<(PathBuf, Sort)>,
    /// The files and folders themselves, and each link or missing folder on the way to one.
    entries: HashMap<PathBuf, Vec<Subject>>,
}

impl Interest {
    pub fn of(home: &Home) -> Self {
        let mut interest = Self::default();
        interest.follow(&home.config_file(), &Subject::Config);
        for (dir, sort) in [(home.plugins(), Sort::Providers), (home.policies(), Sort::Policies)] {
            let Some(real) = interest.follow(&dir, &Subject::Folder(sort)) else { continue };
            for (name, files) in plugin_files(&real).unwrap_or_default() {
                for file in files {
                    interest.follow(&file, &Subject::Plugin(sort, name.clone()));
                }
            }
            interest.folders.push((real, sort));
        }
        interest
    }

    /// The folders to watch.
    pub fn dirs(&self) -> HashSet<PathBuf> {
        let parents = self.entries.keys().filter_map(|entry| entry.parent());
        parents.chain(self.folders.iter().map(|(dir, _)| dir.as_path())).map(Into::into).collect()
    }

    /// What may have changed with `path`, or with the folder that it is.
    pub fn subjects(&self, path: &Path) -> Vec<Subject> {
        let entries = self.entries.iter();
        let known = entries.filter(|(entry, _)| *entry == path || entry.parent() == Some(path));
        let folders = self.folders.iter().filter(|(dir, _)| path.parent() == Some(dir));
        let new = folders.filter_map(|(_, sort)| Some(Subject::Plugin(*sort, plugin_name(path)?)));
        known.flat_map(|(_, subjects)| subjects).cloned().chain(new).collect()
    }

    /// Notes each entry whose change would change where `path` leads, and returns where that is.
    fn follow(&mut self, path: &Path, subject: &Subject) -> Option<PathBuf> {
        let mut note = |entry: &Path| {
            self.entries.entry(entry.into()).or_default().push(subject.clone());
        };
        // Links above Rouse's own folders are left out: they would have it watch busy ones.
        let (mut real, mut rest) = match path.parent()?.canonicalize() {
            Ok(dir) => (dir, PathBuf::from(path.file_name()?)),
            Err(_) => (PathBuf::new(), path.into()),
        };
        let mut links = 0;
        while let Some(part) = rest.components().next() {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::CurDir => {}
                _ => real.push(part),
            }
            rest = rest.components().skip(1).collect();
            if let Ok(target) = real.read_link() {
                note(&real);
                links += 1;
                if links > MAX_LINKS {
                    return None;
                }
                real.pop();
                rest = target.join(rest);
            } else if !real.exists() {
                note(&real);
                return None;
            }
        }
        note(&real);
        Some(real)
    }
}
