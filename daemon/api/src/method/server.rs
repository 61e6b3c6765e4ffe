//! The methods that are about the daemon itself, its providers and its plugins.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{PluginKind, Timestamp, Variables};

params! {
    /// Enables or disables providers, for one project or everywhere. The setting is stored.
    pub struct UpdateSettings {
        pub project_id: Option<String>,
        pub provider_instances: BTreeMap<String, ProviderSetting>,
    }

    pub struct ProviderSetting {
        pub enabled: bool,
    }

    /// The daemon's version, process id and latest sequence.
    pub struct GetStatus {}

    /// Ends the daemon, as SIGTERM does.
    pub struct StopServer {}

    /// Starts no more runs, and ends the daemon once the active ones have ended. It answers then.
    pub struct DrainServer {}

    /// Executes a new daemon in this one's process. Agents go on with their turns.
    pub struct RestartServer {
        /// The absolute path of `rouse`. Defaults to the one that the daemon was started from.
        pub program: Option<String>,
        /// The new daemon's variables. It keeps its own without this, or if systemd started it.
        pub env: Option<Variables>,
        /// Only exit. The caller starts the next daemon, for which the agents wait two minutes.
        #[serde(default)]
        pub exit: bool,
    }

    /// Writes a consistent copy of the store while the daemon runs.
    pub struct Backup {
        /// An absolute path at which there is no file yet.
        pub path: String,
    }

    /// Removes old events and finished work. Open work and owed results stay.
    pub struct Prune {
        /// Defaults to the config's retention.
        pub older_than_ms: Option<u64>,
        /// Count what would be removed, and remove nothing.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub dry_run: Option<bool>,
    }

    /// The providers on offer: those in the config, and agents found on the PATH.
    pub struct ListProviders {
        /// Searched in place of the daemon's PATH.
        pub path: Option<String>,
    }

    /// Starts a provider's agent and ends it after the handshake. No prompt is sent.
    pub struct CheckProvider {
        pub name: String,
        /// Searched in place of the daemon's PATH.
        pub path: Option<String>,
        /// The caller's environment, which the agent gets as a new thread's would.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<Variables>,
    }

    /// Every provider plugin and policy, with the version in use and the last refused load.
    pub struct ListPlugins {}

    /// Recent decisions of policies, oldest first.
    pub struct GetPluginLog {
        /// Only this policy's.
        pub name: Option<String>,
        pub limit: Option<u32>,
    }
}

results! {
    pub struct ServerStatus {
        pub version: String,
        pub pid: u32,
        pub sequence: u64,
        pub started_at: Timestamp,
        /// Why the config file was refused, while an earlier one is still in force.
        pub config_error: Option<String>,
        /// Why commits fail, while they do.
        pub store_error: Option<String>,
        /// Whether it takes the caller's environment, as `env`.
        #[serde(default)]
        pub takes_env: bool,
        /// Whether a projection takes `maxQueuedBytes`.
        #[serde(default)]
        pub cuts_queues: bool,
    }

    pub struct BackedUp {
        /// The latest event in the copy.
        pub sequence: u64,
        pub bytes: u64,
    }

    /// How many of each were removed.
    #[derive(Default)]
    pub struct Pruned {
        pub events: u64,
        pub runs: u64,
        pub tasks: u64,
        pub threads: u64,
        pub receipts: u64,
    }

    pub struct Providers {
        pub providers: Vec<Provider>,
    }

    pub struct Provider {
        pub name: String,
        pub plugin: String,
        /// Empty for a provider with no process, such as Replay.
        pub command: Vec<String>,
        /// Named in the config, not just found on the PATH.
        pub configured: bool,
        /// The usage limits that hold it now.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub holds: Vec<ProviderHold>,
    }

    pub struct ProviderHold {
        /// Set if only this model is held.
        pub model: Option<String>,
        /// Null if only `queue.resume` lifts it.
        pub until: Option<Timestamp>,
    }

    pub struct ProviderCheck {
        /// The version that the agent reported.
        pub version: Option<String>,
        /// Null if the handshake worked.
        pub failure: Option<crate::Failure>,
    }

    pub struct Plugins {
        pub plugins: Vec<Plugin>,
    }

    /// A file that serves as several kinds of policy is listed once for each.
    pub struct Plugin {
        pub name: String,
        /// Null for a file that has never loaded.
        pub kind: Option<PluginKind>,
        /// The version in use.
        pub hash: Option<String>,
        /// Why the last load was refused, or why the policy is suspended.
        pub error: Option<String>,
        /// Null for a bundled plugin.
        pub path: Option<String>,
        /// The config's `[policies]` names it for this kind.
        #[serde(default)]
        pub is_default: bool,
        /// Why the policy's latest call failed, if it did.
        pub failure: Option<String>,
        /// Likely mistakes in the policy or its settings.
        #[serde(default)]
        pub warnings: Vec<String>,
    }

    pub struct PluginLog {
        pub decisions: Vec<PolicyDecision>,
    }

    pub struct PolicyDecision {
        pub at: Timestamp,
        pub policy: String,
        pub hash: String,
        pub kind: PluginKind,
        /// The name of the thread that it was about.
        pub thread: String,
        /// Whether a shadow policy made it, beside the live one and with no effect.
        pub shadow: bool,
        /// All that the policy was given, so that the call can be replayed.
        pub input: Value,
        /// Null if the policy failed.
        pub answer: Value,
        /// The policy's reason, or the cause of its failure.
        pub reason: String,
        /// The limit that kept the answer from being followed, if one did.
        pub overruled: Option<String>,
    }
}
