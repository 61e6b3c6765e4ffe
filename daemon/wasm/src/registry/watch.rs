//! Tells the registry when the config or a plugin's file has been saved.

use std::sync::Arc;

use rouse_config::watch::{self, Change, Root};
use rouse_os::home::Home;

use super::catalog::Catalog;
use super::file::{DirKind, plugin_name};
use super::reloader::Registry;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Watched {
    Config,
    Dir(DirKind),
}

/// Starts a thread that keeps `registry` up to date for as long as the process runs.
pub fn spawn_watcher(home: &Home, registry: Arc<Registry>) -> std::io::Result<()> {
    let roots = [
        Root::file(Watched::Config, home.config_file()),
        Root::dir(Watched::Dir(DirKind::Providers), home.plugins(), plugin_name),
        Root::dir(Watched::Dir(DirKind::Policies), home.policies(), plugin_name),
    ];
    let reload = move |changes: &[_]| registry.update(|catalog| reread(catalog, changes));
    let thread = std::thread::Builder::new().name("plugin-watch".into());
    thread.spawn(move || watch::run(&roots, reload)).map(drop)
}

/// Reads only what has changed, because any other file may be half written.
fn reread(catalog: &mut Catalog, changes: &[Change<Watched>]) {
    for Change { root, member } in changes {
        match root {
            Watched::Config => catalog.read_config(),
            Watched::Dir(kind) => {
                catalog.dir_mut(*kind).scan(|name| member.as_ref().is_none_or(|it| it == name));
            }
        }
    }
}
