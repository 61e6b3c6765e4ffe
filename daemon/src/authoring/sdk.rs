//! The SDK's source, written into a project so that it builds against this very version of Rouse.

use std::fs;
use std::path::Path;

use anyhow::Context;
use include_dir::{Dir, File, include_dir};
use toml::{Table, Value};

/// Where the SDK goes in a project.
pub const FOLDER: &str = ".rouse/sdk";

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk");
const WORKSPACE: &str = include_str!("../../../Cargo.toml");
const LOCK: &str = include_str!("../../../Cargo.lock");

/// Writes the SDK into `project`.
pub fn write(project: &Path) -> anyhow::Result<()> {
    for file in files(&SDK) {
        let manifest = (file.path() == "Cargo.toml").then(|| standalone(file));
        let contents = manifest.as_ref().map_or(file.contents(), String::as_bytes);
        write_if_changed(&project.join(FOLDER).join(file.path()), contents)?;
    }
    // A first build starts from the versions that Rouse was tested with. Cargo drops the rest.
    let lock = project.join("Cargo.lock");
    if lock.exists() { Ok(()) } else { write_if_changed(&lock, LOCK.as_bytes()) }
}

/// Writes version 1.0.0 into `dir`, and each later version into a folder of its own there, with
/// 1.0.0 as its dependency.
pub fn write_wit(dir: &Path) -> anyhow::Result<()> {
    let wit = SDK.get_dir("wit").expect("the SDK has the WIT");
    let write = |package: &Dir, into: &Path| {
        package.files().try_for_each(|file| {
            write_if_changed(&into.join(file.path().strip_prefix(package.path())?), file.contents())
        })
    };
    for later in wit.dirs() {
        let folder = dir.join(later.path().strip_prefix("wit")?);
        write(later, &folder)?;
        write(wit, &folder.join("deps/1.0.0"))?;
    }
    write(wit, dir)
}

/// All files under `dir`, at any depth.
pub fn files<'a>(dir: &Dir<'a>) -> Vec<&'a File<'a>> {
    dir.files().chain(dir.dirs().flat_map(files)).collect()
}

/// A file that is up to date is not touched, so that Cargo does not rebuild it.
pub fn write_if_changed(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("can't write {}", path.display()))
}

/// The manifest with what it inherits from Rouse's workspace filled in.
fn standalone(manifest: &File) -> String {
    let parse = |text: &str| text.parse::<Table>().expect("Cargo has read it");
    let workspace = &parse(WORKSPACE)["workspace"];
    let mut manifest = parse(manifest.contents_utf8().expect("Cargo has read it"));
    manifest.retain(|section, _| !matches!(section, "dev-dependencies" | "lints"));
    for (section, entries) in &mut manifest {
        let shared = &workspace[if section == "package" { "package" } else { "dependencies" }];
        for (name, entry) in entries.as_table_mut().into_iter().flatten() {
            let Some(own) = entry.as_table_mut() else { continue };
            if own.remove("workspace").is_none() {
                continue;
            }
            match shared[name].clone() {
                Value::Table(shared) => own.extend(shared),
                version if section != "package" => drop(own.insert("version".into(), version)),
                field => *entry = field,
            }
        }
    }
    manifest.to_string()
}
