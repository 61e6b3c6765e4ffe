//! Other machines. `link.rs` and `protocol.rs` reach them, `worktree.rs` keeps the copies of
//! worktrees there, and `upkeep.rs` removes those. A host runs `serve_host.rs`.

pub mod agent;
pub mod link;
pub mod protocol;
pub mod status;
pub mod strays;
pub mod upkeep;
pub mod worktree;
