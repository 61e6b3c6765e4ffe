//! A table of `[hosts]`. The doc comments become the reference in `docs/config.md`.

use rouse_api::LOCAL_HOST;
use rouse_os::user_file;
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::{command, positive};
use super::source::Source;
use super::{Cause, ConfigError, Kubernetes};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// A destination for your own `ssh`, such as `me@box` or a name from its config.
    pub ssh: Option<String>,
    /// A command that runs the words after it on the host, with its standard streams connected.
    pub command: Option<Vec<String>>,
    /// A pod for each worktree, through your own `kubectl`.
    pub kubernetes: Option<Kubernetes>,
    /// A `rouse` of this version that is installed on the host. Without this, the daemon copies
    /// its own program there.
    pub program: Option<String>,
    /// Active runs on this host. Others stay queued, or go to another of their hosts.
    pub max_running: Option<u32>,
    /// How long the link may be down before both sides give up, and the runs get new attempts.
    pub lost_after_ms: u64,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            ssh: None,
            command: None,
            kubernetes: None,
            program: None,
            max_running: None,
            lost_after_ms: 12 * 3_600_000,
        }
    }
}

impl Host {
    /// How many ways to reach the host it names.
    fn ways(&self) -> usize {
        [self.ssh.is_some(), self.command.is_some(), self.kubernetes.is_some()]
            .into_iter()
            .filter(|&is_set| is_set)
            .count()
    }

    pub(super) fn check(&self, name: &str, source: &Source) -> Result<(), ConfigError> {
        let refuse_table = |cause| Err(source.error(&["hosts", name], cause));
        let only_limit = Self { max_running: self.max_running, ..Self::default() };
        match name {
            _ if !user_file::is_name(name) => return refuse_table(Cause::InvalidName),
            LOCAL_HOST if *self != only_limit => return refuse_table(Cause::LocalHost),
            LOCAL_HOST => {}
            _ if self.ways() != 1 => return refuse_table(Cause::OneWayToHost),
            _ => {}
        }
        let words = self.command.as_deref();
        let checks = [
            ("ssh", self.ssh.as_deref().map_or(Ok(()), destination)),
            (
                "command",
                words.filter(|it| it.is_empty()).map_or(Ok(()), |_| Err(Cause::EmptyCommand)),
            ),
            ("command", command(words.unwrap_or_default())),
            ("kubernetes", self.kubernetes.iter().try_for_each(Kubernetes::check)),
            ("program", command(self.program.as_slice())),
            ("max_running", positive(self.max_running.unwrap_or(1).into())),
            ("lost_after_ms", positive(self.lost_after_ms)),
        ];
        checks.into_iter().try_for_each(|(key, result)| {
            result.map_err(|cause| source.error(&["hosts", name, key], cause))
        })
    }
}

fn destination(text: &str) -> Result<(), Cause> {
    let is_one_word =
        !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control());
    if is_one_word && !text.starts_with('-') { Ok(()) } else { Err(Cause::InvalidDestination) }
}
