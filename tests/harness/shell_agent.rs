//! An agent that runs a test's shell scripts. Unlike a fake agent it needs no way back to the test,
//! so it works in a sandbox and in a pod.

use serde_json::json;

use super::Rouse;

impl Rouse {
    /// The config table of the provider `sh`.
    pub fn shell_agent(&self) -> String {
        let (node, script) = (self.bin().join("node"), self.root().join("agent.mjs"));
        if !node.exists() {
            self.allow_program("node");
            std::fs::write(&script, include_str!("shell_agent.mjs")).unwrap();
        }
        format!("[providers.sh]\nplugin = 'acp'\ncommand = {}\n", json!([node, script]))
    }
}

/// The prompt that has it run `script`, and answer with the output.
pub fn shell_prompt(script: &str) -> String {
    format!("<sh>{script}</sh>")
}
