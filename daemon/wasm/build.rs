//! Builds the bundled plugins for Wasm, and writes the table that embeds them in the daemon.

#[path = "src/toolchain.rs"]
mod toolchain;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toolchain::{TARGET, Toolchain};
use wit_component::DecodedWasm;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each folder of crates, with the prefix of their packages' names.
const FOLDERS: [(&str, &str); 2] = [("plugins", "rouse-plugin"), ("policies", "rouse-policy")];

struct Crate {
    name: String,
    package: String,
}

fn main() {
    if let Err(error) = run() {
        println!("cargo::error={error}");
    }
}

fn run() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed={}", toolchain::VARIABLE);
    for source in ["Cargo.toml", "Cargo.lock", "sdk", "plugins", "policies"] {
        if root.join(source).exists() {
            println!("cargo::rerun-if-changed=../../{source}");
        }
    }

    let crates = crates(&root)?;
    let modules = build(&root, &target_dir(&out), &crates)?;
    let mut table = String::from("&[\n");
    for Crate { name, package } in &crates {
        let module = fs::read(modules.join(package.replace('-', "_")).with_extension("wasm"))?;
        let component = toolchain::wrap(&module).map_err(|cause| format!("{package}: {cause}"))?;
        let (hash, exports) = (toolchain::hash(&component), exports(&component)?);
        let file = out.join(format!("{package}.wasm"));
        fs::write(&file, component)?;
        writeln!(
            table,
            "Bundled {{ name: {name:?}, hash: {hash:?}, exports: &{exports:?}, \
             bytes: include_bytes!({file:?}) }},"
        )?;
    }
    Ok(fs::write(out.join("bundled.rs"), table + "]")?)
}

fn crates(root: &Path) -> io::Result<Vec<Crate>> {
    let mut crates = Vec::new();
    for (folder, prefix) in FOLDERS {
        for entry in fs::read_dir(root.join(folder)).into_iter().flatten() {
            let entry = entry?;
            if entry.path().join("Cargo.toml").exists() {
                let name = entry.file_name().to_string_lossy().into_owned();
                crates.push(Crate { package: format!("{prefix}-{name}"), name });
            }
        }
    }
    crates.sort_by(|a, b| a.package.cmp(&b.package));
    Ok(crates)
}

/// A folder beside the outer build's profiles, since `OUT_DIR` differs for each of them and for clippy.
fn target_dir(out: &Path) -> PathBuf {
    let build = out.ancestors().take(4).find(|dir| dir.ends_with("build"));
    build.and_then(|dir| dir.parent()?.parent()).unwrap_or(out).join("plugins")
}

/// Returns the folder of the core modules.
fn build(root: &Path, target_dir: &Path, crates: &[Crate]) -> Result<PathBuf> {
    let mut cargo = Toolchain::find()?.cargo();
    cargo.current_dir(root).args(["build", "--locked", "--profile", "plugin", "--target", TARGET]);
    cargo.arg("--target-dir").arg(target_dir);
    cargo.args(crates.iter().flat_map(|each| ["--package", &each.package]));
    // Empty, so that flags for the host in a Cargo config file don't apply either.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").stdout(io::stderr());
    if !cargo.status()?.success() {
        return Err("the bundled plugins did not build: see Cargo's output below".into());
    }
    Ok(target_dir.join(TARGET).join("plugin"))
}

/// The names of the exports, which tell the daemon a plugin's kinds without compiling it.
fn exports(component: &[u8]) -> Result<Vec<String>> {
    let DecodedWasm::Component(resolve, world) = wit_component::decode(component)? else {
        return Err("a plugin was built as a WIT package".into());
    };
    Ok(resolve.worlds[world].exports.keys().map(|key| resolve.name_world_key(key)).collect())
}
