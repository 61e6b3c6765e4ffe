//! The `kubernetes` table of a host. The doc comments become the reference in `docs/config.md`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Cause;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    /// An image with a shell, git and the agents. It replaces that of the template's first container.
    pub image: Option<String>,
    /// Where the pods go, in place of the context's namespace.
    pub namespace: Option<String>,
    /// A context of your kubeconfig, in place of the current one.
    pub context: Option<String>,
    /// A file with a pod's manifest, in YAML or JSON, for resources, volumes and the like. A
    /// relative path starts at the config's folder.
    pub template: Option<PathBuf>,
    /// A pod that is not running after this long fails the run, with the cluster's reason.
    pub start_timeout_ms: u64,
    /// A pod in which nothing has worked for this long is removed.
    pub idle_ms: u64,
}

impl Default for Kubernetes {
    fn default() -> Self {
        Self {
            image: None,
            namespace: None,
            context: None,
            template: None,
            start_timeout_ms: 30 * 60_000,
            idle_ms: 30 * 60_000,
        }
    }
}

impl Kubernetes {
    pub(super) fn check(&self) -> Result<(), Cause> {
        let mut names = [&self.image, &self.namespace, &self.context].into_iter().flatten();
        if self.image.is_none() && self.template.is_none() {
            Err(Cause::OutOfRange("an `image`, or a `template` that names one"))
        } else if names.any(|name| name.is_empty() || name.contains(char::is_control)) {
            Err(Cause::OutOfRange("an `image`, a `namespace` and a `context` of one line each"))
        } else if self.start_timeout_ms == 0 || self.idle_ms == 0 {
            Err(Cause::OutOfRange("a `start_timeout_ms` and an `idle_ms` of at least 1"))
        } else {
            Ok(())
        }
    }
}
