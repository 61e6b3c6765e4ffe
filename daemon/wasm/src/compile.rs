//! Turns a component into machine code, once.
//!
//! The compiler's memory stays with the process that used it, so the daemon leaves the job to a
//! short-lived child, and maps the result from the cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, SystemTime};

use rustix::process::{Resource, Rlimit};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::sandbox;
use rouse_os::home;
use rouse_os::process;

/// `rouse __compile FILE` reads a component's length and bytes from its standard input.
pub const SUBCOMMAND: &str = "__compile";

const TIME_LIMIT: Duration = Duration::from_secs(600);
const MEMORY_LIMIT: u64 = 8 << 30;

const EXTENSION: &str = "cwasm";
const DRAFT_PREFIX: &str = ".compiling-";
const CACHE_FILES: usize = 64;
const CACHE_BYTES: u64 = 512 << 20;

#[derive(Debug, Clone)]
pub struct Compiler {
    pub cache: PathBuf,
    pub in_child: bool,
}

impl Compiler {
    /// The compiled form of `wasm`, whose hash is `hash`.
    pub fn component(&self, hash: &str, wasm: &[u8]) -> Result<Component, String> {
        let engine = sandbox::engine()?;
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let file = self.cache.join(format!("{hash}-{:016x}.{EXTENSION}", settings.finish()));
        if let Ok(component) = map(engine, &file) {
            return Ok(component);
        }
        // If this fails, so does saving, and the code is kept in memory.
        let _ = home::private_dir(&self.cache);
        let unsaved = if self.in_child { ask_child(wasm, &file)? } else { compile(wasm, &file)? };
        let component = if unsaved.is_empty() {
            map(engine, &file)
        } else {
            tracing::warn!("can't write to {}, so plugins compile anew", self.cache.display());
            #[allow(unsafe_code)]
            // SAFETY: these bytes come straight from this program's own compiler.
            unsafe {
                Component::deserialize(engine, unsaved)
            }
        };
        component.map_err(|error| format!("its compiled code can't be loaded: {error:#}"))
    }
}

/// Saves the code as `file`. Returns it only if that failed.
fn compile(wasm: &[u8], file: &Path) -> Result<Vec<u8>, String> {
    let code = sandbox::engine()?.precompile_component(wasm).map_err(|error| {
        format!("it is not a valid component: {}", sandbox::tame(&format!("{error:#}")))
    })?;
    Ok(if save(&code, file).is_ok() { Vec::new() } else { code })
}

/// A file is the code followed by its checksum, which also catches one that a power cut tore.
fn save(code: &[u8], file: &Path) -> io::Result<()> {
    let dir = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    tidy(dir);
    let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(dir)?;
    draft.write_all(code)?;
    draft.write_all(blake3::hash(code).as_bytes())?;
    draft.persist(file)?;
    Ok(())
}

fn map(engine: &Engine, path: &Path) -> wasmtime::Result<Component> {
    let file = File::open(path)?;
    let length = file.metadata()?.len().saturating_sub(blake3::OUT_LEN as u64);
    let mut checksum = [0; blake3::OUT_LEN];
    file.read_exact_at(&mut checksum, length)?;
    if blake3::Hasher::new().update_reader((&file).take(length))?.finalize() != checksum {
        wasmtime::bail!("{} is damaged", path.display());
    }
    // Marks it as used, for `tidy`.
    let _ = file.set_modified(SystemTime::now());
    #[allow(unsafe_code)]
    // SAFETY: only `save` writes to this folder, which is its owner's alone, and it replaces files
    // whole. The checksum shows that this one is intact, and wasmtime checks that it is for this
    // version and machine.
    unsafe {
        Component::deserialize_file(engine, path)
    }
}

/// Makes room by removing what was used longest ago, and what a killed compiler left.
fn tidy(dir: &Path) {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
        let age = metadata.modified().ok().and_then(|at| at.elapsed().ok()).unwrap_or_default();
        if path.extension().is_some_and(|end| end == EXTENSION) {
            files.push((age, metadata.len(), path));
        } else if age > TIME_LIMIT && entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
        {
            let _ = fs::remove_file(path);
        }
    }
    files.sort();
    let mut bytes = 0;
    for (newer, (_, length, path)) in files.into_iter().enumerate() {
        bytes += length;
        if newer + 1 >= CACHE_FILES || bytes > CACHE_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}

fn ask_child(wasm: &[u8], file: &Path) -> Result<Vec<u8>, String> {
    let mut command = Command::new(process::this_program());
    command.arg0("rouse").arg(SUBCOMMAND).arg(file).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let broken = |error| format!("the compiler could not be run: {error}");
    let mut child = command.spawn().map_err(broken)?;
    // Held until the child has exited: it gives up when this pipe closes.
    let mut leash = child.stdin.take().expect("its input is piped");
    // A child that stopped reading says why below.
    let _ = leash.write_all(&wasm.len().to_le_bytes()).and_then(|()| leash.write_all(wasm));
    let output = child.wait_with_output().map_err(broken)?;
    let said = sandbox::tame(&String::from_utf8_lossy(&output.stderr));
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => Err(said),
        _ => Err(format!("the compiler ended with {}. {said}", output.status)),
    }
}

/// The child's `main`.
pub fn main(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let Err(cause) = serve_parent(&PathBuf::from(args.next().unwrap_or_default())) else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "{cause}");
    ExitCode::FAILURE
}

fn serve_parent(file: &Path) -> Result<(), String> {
    let broken = |error: io::Error| format!("the compiler lost the daemon: {error}");
    let limit = Some(MEMORY_LIMIT);
    // It fails if the limit is already lower.
    let _ = rustix::process::setrlimit(Resource::Data, Rlimit { current: limit, maximum: limit });

    let mut length = [0; size_of::<usize>()];
    io::stdin().read_exact(&mut length).map_err(broken)?;
    let mut wasm = Vec::new();
    io::stdin().take(usize::from_le_bytes(length) as u64).read_to_end(&mut wasm).map_err(broken)?;

    std::thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    std::thread::spawn(|| {
        std::thread::sleep(TIME_LIMIT);
        let _ = writeln!(io::stderr(), "it took over {TIME_LIMIT:?} to compile");
        std::process::exit(1);
    });
    let unsaved = compile(&wasm, file)?;
    io::stdout().write_all(&unsaved).and_then(|()| io::stdout().flush()).map_err(broken)
}
