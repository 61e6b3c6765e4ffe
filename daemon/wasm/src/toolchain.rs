//! Finds a Rust toolchain that builds for Wasm, and wraps what it builds as a component.
//!
//! The daemon's build script includes this file too, so it uses nothing else of the crate.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The target that plugins are built for.
pub const TARGET: &str = "wasm32-unknown-unknown";

/// Names a toolchain's prefix: the folder that holds `bin/cargo`.
pub const VARIABLE: &str = "ROUSE_WASM_TOOLCHAIN";

/// No usable toolchain was found.
#[derive(Debug, thiserror::Error)]
pub enum NotFound {
    #[error(
        "{VARIABLE} is {}, which has no bin/cargo and bin/rustc with the target {TARGET}: correct \
         it or unset it",
        .0.display()
    )]
    BadPrefix(PathBuf),
    #[error(
        "no Rust toolchain has the target {TARGET}: run `rustup target add {TARGET}`, or set \
         {VARIABLE} to the prefix of one that has it"
    )]
    NoTarget,
}

#[derive(Debug, thiserror::Error)]
#[error("it can't be wrapped as a component: {0}")]
pub struct WrapError(String);

/// A `cargo` and a `rustc` that has [`TARGET`].
#[derive(Debug, Clone)]
pub struct Toolchain {
    cargo: PathBuf,
    rustc: PathBuf,
    /// Goes first on the PATH, since such a toolchain may bring its own linker.
    bin: Option<PathBuf>,
}

impl Toolchain {
    /// Uses the toolchain that [`VARIABLE`] names, else the current one, else the one in Rouse's
    /// cache.
    pub fn find() -> Result<Self, NotFound> {
        if let Some(prefix) = variable(VARIABLE) {
            let prefix = std::path::absolute(&prefix).unwrap_or_else(|_| prefix.into());
            let toolchain = Some(Self::under(&prefix)).filter(Self::has_target);
            return toolchain.ok_or(NotFound::BadPrefix(prefix));
        }
        let cache = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute())
            .or_else(|| Some(Path::new(&variable("HOME")?).join(".cache")));
        let cached = cache.map(|dir| Self::under(&dir.join("rouse/toolchain")));
        let mut candidates = [Some(Self::current()), cached].into_iter().flatten();
        candidates.find(Self::has_target).ok_or(NotFound::NoTarget)
    }

    /// This toolchain's `cargo`, without what an outer build set up for another target.
    pub fn cargo(&self) -> Command {
        let mut cargo = Command::new(&self.cargo);
        cargo.env("RUSTC", &self.rustc);
        for name in [
            "CARGO_BUILD_BUILD_DIR",
            "CARGO_BUILD_TARGET",
            "CARGO_ENCODED_RUSTFLAGS",
            "RUSTC_WORKSPACE_WRAPPER",
            "RUSTFLAGS",
        ] {
            cargo.env_remove(name);
        }
        if let Some(bin) = &self.bin {
            let rest = env::var_os("PATH").unwrap_or_default();
            let dirs = [bin.clone()].into_iter().chain(env::split_paths(&rest));
            cargo.env("PATH", env::join_paths(dirs).unwrap_or(rest.clone()));
            cargo.env("RUSTDOC", bin.join("rustdoc"));
        }
        cargo
    }

    fn current() -> Self {
        let program = |name, default: &str| variable(name).unwrap_or_else(|| default.into()).into();
        Self { cargo: program("CARGO", "cargo"), rustc: program("RUSTC", "rustc"), bin: None }
    }

    fn under(prefix: &Path) -> Self {
        let bin = prefix.join("bin");
        Self { cargo: bin.join("cargo"), rustc: bin.join("rustc"), bin: Some(bin) }
    }

    fn has_target(&self) -> bool {
        let mut rustc = Command::new(&self.rustc);
        rustc.args(["--print", "target-libdir", "--target", TARGET]);
        rustc.output().is_ok_and(|output| {
            output.status.success()
                && Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).is_dir()
        })
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Wraps a core module that was built on `wit-bindgen` as a component.
pub fn wrap(module: &[u8]) -> Result<Vec<u8>, WrapError> {
    wit_component::ComponentEncoder::default()
        .module(module)
        .and_then(|encoder| encoder.validate(true).encode())
        .map_err(|error| WrapError(format!("{error:#}")))
}

/// Identifies a version of a plugin's file, in `plugin.list` and in the cache.
pub fn hash(file: &[u8]) -> String {
    blake3::hash(file).to_hex()[..32].to_owned()
}
