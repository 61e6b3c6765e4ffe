//! What must hold of each of Rouse's parsers, whatever it is given. Each module has a `check`,
//! which panics if that does not hold, and the `PIECES` that its inputs are commonly made of.
//! libFuzzer drives them from `targets/`, and a seeded generator from `tests/`.

pub mod backlog;
pub mod link;
pub mod providers;
pub mod shell;
pub mod text;
pub mod wire;
