//! Keeps a project's own hooks, servers and plugins from running in `read-only`.

use rouse_sdk::provider::{Context, Failure, Mode};

use crate::Acp;
use crate::known::Agent;

/// opencode loads the plugins in these, or named by them, whatever its switches say.
const OPENCODE_PLUGINS: [&str; 6] = [
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
    ".opencode/plugin",
    ".opencode/plugins",
    "opencode.json",
    "opencode.jsonc",
];

impl Acp {
    /// Launches the agent, once it is known what the project would have it run.
    pub(crate) fn inspect_project(&mut self, cx: &mut Context) {
        let config = self.agent.project_config();
        if self.session.options.mode == Mode::ReadOnly && !config.is_empty() {
            cx.find_project_files(config);
        } else {
            self.launch(cx);
        }
    }

    pub(crate) fn on_project_files(&mut self, paths: &[String], cx: &mut Context) {
        match (paths.first(), self.distrusts_project) {
            (None, _) => self.launch(cx),
            (Some(path), true) => cx.fail(Failure::runs_project_code("opencode", path)),
            (Some(_), false) => {
                self.distrusts_project = true;
                if self.agent == Agent::Opencode {
                    cx.find_project_settings(&OPENCODE_PLUGINS, &["plugin"]);
                } else {
                    self.launch(cx);
                }
            }
        }
    }
}
