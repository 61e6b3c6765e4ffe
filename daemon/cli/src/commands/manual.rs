//! `rouse completions` and `rouse man`, both made from the command line's own definition.

use std::path::Path;

use anyhow::Context as _;
use clap::Command;
use clap_complete::Shell;

use crate::exit::{Exit, Outcome};
use crate::output::out;

pub fn completions(mut program: Command, shell: Shell) -> Outcome {
    // The script is buffered, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "rouse", &mut script);
    out::exact(&script)?;
    Ok(Exit::Done)
}

pub fn pages(program: Command, dir: &Path) -> Outcome {
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(program, dir))
        .with_context(|| format!("can't write the pages into {}", dir.display()))?;
    Ok(Exit::Done)
}
