//! A `command` host: this machine, with another home.

use std::fs;
use std::path::PathBuf;

use rouse_api::method::StopServer;
use serde_json::json;

use super::wait::poll;
use super::{ROUSE, Rouse, Signal, is_alive, plugin_cache, signal};

/// What Rouse runs on a host to copy its program there.
pub const HOST_PROGRAMS: [&str; 3] = ["head", "uname", "wc"];
/// Given to each daemon with hosts, so that their folders are known before it runs.
const DAEMON_ID: &str = "00000000000000aa";

/// Dropping it stops the daemon, whose agents on a host would outlive a kill.
pub struct Host<'a> {
    rouse: &'a Rouse,
    name: String,
    /// `HOME` on the host.
    pub home: PathBuf,
}

impl Rouse {
    /// Call this before the daemon boots, and put [`Host::table`] in its config.
    pub fn host(&self, name: &str) -> Host<'_> {
        let home = self.root().join(name);
        self.prepare_host_home(&home);
        let script = format!(
            r#"echo $$ >>{home:?}/links; test ! -e {home:?}/offline || {{ echo No route >&2; exit 255; }}
            cd {home:?}; exec env -i HOME={home:?} PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 "$@""#
        );
        self.fake_program(&format!("to-{name}"), &script);
        Host { rouse: self, name: name.into(), home }
    }

    /// Gives a host the plugins that other tests have compiled.
    pub(super) fn prepare_host_home(&self, home: &std::path::Path) {
        fs::write(self.home().join("state.id"), DAEMON_ID).unwrap();
        let files = home.join(".local/state/rouse-host").join(DAEMON_ID);
        fs::create_dir_all(&files).unwrap();
        plugin_cache::link_into(&files.join("cache"));
    }

    /// Stops the daemon if it runs, so that it ends its agents on hosts.
    pub(super) fn stop_with_agents(&self) {
        let Ok(mut client) = self.try_client() else { return };
        let pid = client.call(&rouse_api::method::GetStatus {}).map(|status| status.pid);
        if let (Ok(pid), Ok(_)) = (pid, client.call(&StopServer {})) {
            poll(|| (!is_alive(pid)).then_some(()));
        }
    }
}

impl Host<'_> {
    /// Its table of the config, which names the program under test so that none is copied.
    pub fn table(&self, lost_after_ms: u64) -> String {
        format!(
            "{}program = {}\nlost_after_ms = {lost_after_ms}\n",
            self.bare_table(),
            json!(ROUSE)
        )
    }

    pub fn bare_table(&self) -> String {
        format!("[hosts.{0}]\ncommand = ['to-{0}']\n", self.name)
    }

    /// The process of each try to make a link, oldest first.
    pub fn links(&self) -> Vec<u32> {
        let text = fs::read_to_string(self.home.join("links")).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Breaks the link, and keeps it down.
    pub fn cut(&self) {
        fs::write(self.home.join("offline"), "").unwrap();
        self.links().last().inspect(|&&pid| signal(pid, Signal::KILL));
    }

    pub fn mend(&self) {
        let _ = fs::remove_file(self.home.join("offline"));
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        self.rouse.stop_with_agents();
    }
}
