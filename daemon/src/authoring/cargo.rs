//! Builds and tests a plugin that is written in Rust.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, bail};
use serde::Deserialize;

use super::sdk;
use rouse_cli::Exit;
use rouse_wasm::toolchain::{TARGET, Toolchain};

pub struct Project {
    /// The package's, and so the plugin's.
    pub name: String,
    dir: PathBuf,
    toolchain: Toolchain,
}

#[derive(Deserialize)]
struct Manifest {
    package: Package,
}

#[derive(Deserialize)]
struct Package {
    name: String,
}

/// A line of Cargo's output that tells of a crate that is built.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

impl Project {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let path = dir.join("Cargo.toml");
        let unfit = || format!("{} is no plugin's manifest", path.display());
        let text = fs::read_to_string(&path).with_context(unfit)?;
        let manifest: Manifest = toml::from_str(&text).with_context(unfit)?;
        let toolchain = Toolchain::find().map_err(|cause| {
            Exit::Failed.because(cause.to_string()).hint("a policy in Rhai needs no toolchain")
        })?;
        if text.contains(sdk::FOLDER) {
            sdk::write(dir)?;
        }
        Ok(Self { name: manifest.package.name, dir: dir.into(), toolchain })
    }

    /// Returns the path of the core module.
    pub fn build(&self) -> anyhow::Result<PathBuf> {
        let mut cargo = self.cargo("build");
        cargo.args(["--lib", "--release", "--target", TARGET]);
        cargo.arg("--message-format=json-render-diagnostics");
        // These take the place of any flags for this machine in a Cargo config file.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", remapped_paths()).stderr(Stdio::inherit());
        let output = cargo.output().context("can't run cargo")?;
        if !output.status.success() {
            bail!("{} did not build: Cargo's errors are above", self.name);
        }
        let lines = output.stdout.split(|byte| *byte == b'\n');
        let mut files =
            lines.flat_map(serde_json::from_slice::<Artifact>).flat_map(|it| it.filenames);
        let wanted = |file: &PathBuf| file.extension().is_some_and(|end| end == "wasm");
        files.rfind(wanted).ok_or_else(|| {
            Exit::Failed
                .because(format!("{} built no Wasm module", self.name))
                .hint("its Cargo.toml needs `crate-type = [\"cdylib\"]` under [lib]")
                .into()
        })
    }

    /// Runs the author's tests natively. Their output is progress, not our result.
    pub fn test(&self) -> anyhow::Result<()> {
        let mut cargo = self.cargo("test");
        // With the same profile and a target, Cargo reuses the macros that it compiled for the
        // Wasm build. They are most of the work.
        cargo
            .args(["--release", "--target", "host-tuple"])
            .env("CARGO_PROFILE_RELEASE_LTO", "false");
        cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        match cargo.stdout(io::stderr()).status() {
            Ok(status) if status.success() => Ok(()),
            Ok(_) => anyhow::bail!("they failed: Cargo's output is above"),
            Err(error) => anyhow::bail!("can't run cargo: {error}"),
        }
    }

    fn cargo(&self, verb: &str) -> Command {
        let mut cargo = self.toolchain.cargo();
        cargo.current_dir(&self.dir).arg(verb).stdin(Stdio::null());
        cargo
    }
}

/// Flags that keep this machine's folders out of a plugin's panic messages. The project's own
/// paths are relative already.
fn remapped_paths() -> String {
    let folders = [("HOME", "/home"), ("RUSTUP_HOME", "/rustup"), ("CARGO_HOME", "/cargo")];
    let flags = folders.into_iter().filter_map(|(variable, neutral)| {
        let folder = std::env::var(variable).ok().filter(|folder| folder.len() > 1)?;
        Some(format!("--remap-path-prefix={folder}={neutral}"))
    });
    flags.collect::<Vec<_>>().join("\x1f")
}
