//! `rouse completions` and `rouse man`, both made from the command line's own definition.

use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, Outcome, out};

pub fn completions(shell: Shell) -> Outcome {
    // Through a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rouse", &mut script);
    out::exact(&script)?;
    Ok(Exit::Done)
}

pub fn pages(dir: &Path) -> Outcome {
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .with_context(|| format!("can't write the pages into {}", dir.display()))?;
    Ok(Exit::Done)
}
