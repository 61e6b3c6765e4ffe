//! The demos' scratch repositories.

use std::path::Path;
use std::{fs, io, process};

use anyhow::ensure;

pub fn create(shop: &Path, files: &[(&str, &str)]) -> anyhow::Result<()> {
    write_files(shop, files)?;
    git(shop, &["init", "--quiet", "--initial-branch=main"])?;
    git(shop, &["config", "user.name", "Rouse"])?;
    git(shop, &["config", "user.email", "rouse@localhost"])?;
    git(shop, &["add", "--all"])?;
    git(shop, &["commit", "--quiet", "--message=Open the shop"]).map(drop)
}

/// Runs git without the user's config, whose hooks and signing have no place here.
pub fn git(dir: &Path, args: &[&str]) -> anyhow::Result<String> {
    let mut git = process::Command::new("git");
    git.args(args).current_dir(dir).env_clear().env("GIT_CONFIG_NOSYSTEM", "1");
    let output = git.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).output()?;
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        args[0],
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Writes each text to its path under `dir`.
pub fn write_files(dir: &Path, files: &[(&str, &str)]) -> io::Result<()> {
    files.iter().try_for_each(|(path, text)| {
        let path = dir.join(path);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        fs::write(path, text)
    })
}
