use serde_json::Value;

use super::{Lenient, McpServer, Session};

impl Session {
    /// The servers that the thread's caller brought, as an editor does. Give them to the agent beside
    /// [`Session::mcp`]. Unlike that one's, their calls need approval.
    ///
    /// Each name has only ASCII letters, digits, `-` and `_`, and none starts with that of
    /// [`Session::mcp`].
    pub fn extra_mcp_servers(&self) -> Vec<McpServer> {
        let labels = self.labels.iter().filter(|(key, _)| key == "mcp-server");
        let variable = |it: &Value| (it["name"].text().into(), it["value"].text().into());
        let server = |it: Value| McpServer {
            name: it["name"].text().into(),
            command: it["command"].text().into(),
            args: it["args"].list().iter().map(|arg| arg.text().into()).collect(),
            env: it["env"].list().iter().map(variable).collect(),
        };
        labels.filter_map(|(_, json)| serde_json::from_str(json).ok()).map(server).collect()
    }
}
