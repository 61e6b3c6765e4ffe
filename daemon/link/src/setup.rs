//! All that a turn needs, in a form that assumes no shared files.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rouse_api::Failure;
use rouse_os::env::Environment;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    /// An error here does not fail the turn if a live agent that can't be restarted will take it.
    pub spec: Result<AgentSpec, Failure>,
    /// The plugin's component, if the supervisor asked for it.
    pub wasm: Option<Bytes>,
    pub environment: Environment,
    /// Set if the agent is confined.
    pub sandbox: Option<rouse_os::sandbox::Sandbox>,
    /// On the agent's machine.
    pub cwd: String,
    /// Whether the run takes checkpoints.
    pub checkpoints: bool,
    /// A line for the transcript.
    pub notice: Option<String>,
    pub attachments: Vec<AttachedFile>,
}

/// Which agent to start, and through which plugin.
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentSpec {
    pub name: String,
    pub plugin: String,
    pub plugin_hash: String,
    /// Empty for a provider with no process.
    pub command: Vec<String>,
    /// A JSON object.
    pub settings: String,
    /// The provider's variables. An error fails only a turn that has to start an agent.
    pub env: Result<Vec<(String, String)>, Failure>,
    /// Equal for specs that would start the same agent.
    pub fingerprint: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AttachedFile {
    /// Relative to the thread's folder of attachments, until the file has been written there.
    pub path: String,
    pub media_type: String,
    pub content: Bytes,
}

/// Travels in base64.
#[derive(Clone)]
pub struct Bytes(pub Arc<[u8]>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        Ok(Self(bytes.map_err(serde::de::Error::custom)?.into()))
    }
}
