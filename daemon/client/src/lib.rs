//! What every client of the daemon needs. It prints nothing.

pub mod mcp;
