//! A caller's own MCP servers, such as an editor's.
//!
//! Their settings often hold keys. So they travel as one of the caller's variables, which reach no
//! store and no log, and which a thread's tasks inherit.

use rouse_api::{VariableValue, Variables};
use serde::{Deserialize, Serialize};

use super::Environment;

/// A JSON list of [`McpServer`].
pub const MCP_SERVERS_VARIABLE: &str = "ROUSE_MCP_SERVERS";
/// Linux starts no program that has a variable of 128 KiB.
const MAX_BYTES: usize = 100 << 10;

/// A server on stdio, as the Agent Client Protocol writes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct McpServer {
    pub name: String,
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: Vec<McpVariable>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct McpVariable {
    pub name: String,
    pub value: String,
}

#[derive(Debug, thiserror::Error)]
#[error("The MCP servers' settings are over {} KiB. Leave some out.", MAX_BYTES >> 10)]
pub struct TooLarge;

impl McpServer {
    /// Makes these the servers of whatever is given `variables`.
    pub fn set_in(variables: &mut Variables, servers: &[Self]) -> Result<(), TooLarge> {
        let json = crate::jsonrpc::to_json(&servers);
        if json.len() > MAX_BYTES {
            return Err(TooLarge);
        }
        variables.0.remove(MCP_SERVERS_VARIABLE);
        if !servers.is_empty() {
            variables.0.insert(MCP_SERVERS_VARIABLE.into(), VariableValue::Text(json));
        }
        Ok(())
    }
}

impl Environment {
    /// The caller's servers, under names that every agent takes and that are all different.
    pub fn mcp_servers(&self) -> Vec<McpServer> {
        let json = self.variables.get(std::ffi::OsStr::new(MCP_SERVERS_VARIABLE));
        let servers = json.and_then(|json| serde_json::from_str(json.to_str()?).ok());
        let mut servers: Vec<McpServer> = servers.unwrap_or_default();
        let mut names = std::collections::HashSet::new();
        for (index, McpServer { name, .. }) in servers.iter_mut().enumerate() {
            *name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
            // Agents let calls through unasked by the start of the name of Rouse's own server.
            if name.is_empty() || name.to_ascii_lowercase().starts_with("rouse") {
                name.insert_str(0, "editor-");
            }
            while !names.insert(name.clone()) {
                *name += &format!("-{}", index + 1);
            }
        }
        servers
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn no_name_is_taken_twice_or_passes_for_rouse() {
        let names = ["My docs", "My.docs", "rouse", "Rouse_x", ""];
        let servers: Value = names.map(|name| json!({"name": name, "command": "serve"})).into();
        let variables = [(MCP_SERVERS_VARIABLE.into(), servers.to_string().into())].into();
        let servers = Environment { variables, ..Environment::default() }.mcp_servers();
        let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
        assert_eq!(names, ["My-docs", "My-docs-2", "editor-rouse", "editor-Rouse_x", "editor-"]);
    }
}
