mod played;
#[path = "../../../../tests/agents/recorded.rs"]
mod recorded;

type Plugin = crate::Codex;
