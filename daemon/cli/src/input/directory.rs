//! The directory in which a command was given.

use std::path::Path;

use crate::exit::Exit;

pub fn working_directory() -> anyhow::Result<String> {
    let unusable = |cause: String| {
        let error = Exit::Refused.because(format!("can't work in this directory: {cause}"));
        error.hint("choose another with -C DIR")
    };
    let cwd = std::env::current_dir().map_err(|error| unusable(error.to_string()))?;
    Ok(cwd.into_os_string().into_string().map_err(|_| unusable("its path is not UTF-8".into()))?)
}

/// The working directory, if it is in a repository.
pub fn current_project() -> anyhow::Result<Option<String>> {
    let cwd = working_directory()?;
    let is_in_repository = Path::new(&cwd).ancestors().any(|dir| dir.join(".git").exists());
    Ok(is_in_repository.then_some(cwd))
}
