//! Compiles a component to machine code, and caches the result.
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
use std::time::{Duration, Instant, SystemTime};

use rouse_os::{home, process};
use rustix::process::{Resource, Rlimit};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::error::{CodeError, sanitize};
use super::store;

/// `rouse __compile FILE` reads a component's length and bytes from its standard input.
pub const SUBCOMMAND: &str = "__compile";

const TIME_LIMIT: Duration = Duration::from_secs(600);
const MEMORY_LIMIT: u64 = 8 << 30;

const EXTENSION: &str = "cwasm";
const TEMP_PREFIX: &str = ".compiling-";
const MAX_CACHE_FILES: usize = 64;
const MAX_CACHE_BYTES: u64 = 512 << 20;

/// The process in which the compiler runs.
#[derive(Debug, Clone, Copy)]
pub(crate) enum CompileIn {
    ThisProcess,
    /// Only for a program that handles [`SUBCOMMAND`].
    Child,
}

#[derive(Debug, Clone)]
pub(crate) struct Compiler {
    pub cache: PathBuf,
    pub process: CompileIn,
}

impl Compiler {
    fn file(&self, engine: &Engine, hash: &str) -> PathBuf {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        self.cache.join(format!("{hash}-{:016x}.{EXTENSION}", settings.finish()))
    }

    /// The code of the component with this hash, if the cache has it.
    pub fn cached(&self, hash: &str) -> Option<Component> {
        let engine = store::engine().ok()?;
        map_file(engine, &self.file(engine, hash)).ok()
    }

    /// Loads the code for `wasm`, whose hash is `hash`, from the cache, or compiles it.
    pub fn component(&self, hash: &str, wasm: &[u8]) -> Result<Component, CodeError> {
        let engine = store::engine()?;
        let file = self.file(engine, hash);
        if let Ok(component) = map_file(engine, &file) {
            tracing::debug!(hash, "found compiled code in the cache");
            return Ok(component);
        }
        // If this fails, so does saving, and the code is kept in memory.
        let _ = home::private_dir(&self.cache);
        let started = Instant::now();
        let unsaved = match self.process {
            CompileIn::ThisProcess => compile(wasm, &file)?,
            CompileIn::Child => compile_in_child(wasm, &file)?,
        };
        tracing::debug!(hash, elapsed = ?started.elapsed(), "compiled a component");
        let component = if unsaved.is_empty() {
            map_file(engine, &file)
        } else {
            tracing::warn!(
                "can't write to {}, so compiled plugins are not cached",
                self.cache.display()
            );
            #[allow(unsafe_code)]
            // SAFETY: these bytes come straight from this program's own compiler.
            unsafe {
                Component::deserialize(engine, unsaved)
            }
        };
        component.map_err(|error| CodeError::Unloadable(format!("{error:#}")))
    }
}

/// Saves the code as `file`. Returns the code if it could not be saved, and no bytes otherwise.
fn compile(wasm: &[u8], file: &Path) -> Result<Vec<u8>, CodeError> {
    let code = store::engine()?
        .precompile_component(wasm)
        .map_err(|error| CodeError::Invalid(sanitize(&format!("{error:#}"))))?;
    Ok(if save(&code, file).is_ok() { Vec::new() } else { code })
}

/// Writes the code and then its checksum, which also detects a write that a power cut tore.
fn save(code: &[u8], file: &Path) -> io::Result<()> {
    let dir = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    evict(dir);
    let mut temp = tempfile::Builder::new().prefix(TEMP_PREFIX).tempfile_in(dir)?;
    temp.write_all(code)?;
    temp.write_all(blake3::hash(code).as_bytes())?;
    temp.persist(file)?;
    Ok(())
}

fn map_file(engine: &Engine, path: &Path) -> wasmtime::Result<Component> {
    let file = File::open(path)?;
    let length = file.metadata()?.len().saturating_sub(blake3::OUT_LEN as u64);
    let mut checksum = [0; blake3::OUT_LEN];
    file.read_exact_at(&mut checksum, length)?;
    if blake3::Hasher::new().update_reader((&file).take(length))?.finalize() != checksum {
        wasmtime::bail!("{} is damaged", path.display());
    }
    // Marks the file as recently used, for `evict`.
    let _ = file.set_modified(SystemTime::now());
    #[allow(unsafe_code)]
    // SAFETY: only `save` writes to this folder, which is its owner's alone, and it replaces files
    // whole. The checksum shows that this one is intact, and wasmtime checks that it is for this
    // version and machine.
    unsafe {
        Component::deserialize_file(engine, path)
    }
}

/// Removes the least recently used files past the limits, and the leftovers of killed compilers.
fn evict(dir: &Path) {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
        let age = metadata.modified().ok().and_then(|at| at.elapsed().ok()).unwrap_or_default();
        if path.extension().is_some_and(|end| end == EXTENSION) {
            files.push((age, metadata.len(), path));
        } else if age > TIME_LIMIT && entry.file_name().to_string_lossy().starts_with(TEMP_PREFIX) {
            let _ = fs::remove_file(path);
        }
    }
    files.sort();
    let mut bytes = 0;
    for (newer, (_, length, path)) in files.into_iter().enumerate() {
        bytes += length;
        if newer + 1 >= MAX_CACHE_FILES || bytes > MAX_CACHE_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}

fn compile_in_child(wasm: &[u8], file: &Path) -> Result<Vec<u8>, CodeError> {
    let mut command = Command::new(process::this_program());
    command.arg0("rouse").arg(SUBCOMMAND).arg(file).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let not_run = |error: io::Error| CodeError::CompilerNotRun(error.to_string());
    let mut child = command.spawn().map_err(not_run)?;
    // The pipe stays open until the child has exited, because the child gives up when it closes.
    let mut stdin = child.stdin.take().expect("its input is piped");
    // If the child stopped reading, its exit status and stderr say why.
    let _ = stdin.write_all(&wasm.len().to_le_bytes()).and_then(|()| stdin.write_all(wasm));
    let output = child.wait_with_output().map_err(not_run)?;
    let stderr = sanitize(&String::from_utf8_lossy(&output.stderr));
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => Err(CodeError::CompilerFailed(stderr)),
        _ => Err(CodeError::CompilerCrashed { status: output.status, stderr }),
    }
}

/// The child's `main`.
pub fn main(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let Err(cause) = run_child(&PathBuf::from(args.next().unwrap_or_default())) else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "{cause}");
    ExitCode::FAILURE
}

#[derive(Debug, thiserror::Error)]
enum ChildError {
    #[error("the compiler lost its pipe to the daemon: {0}")]
    Pipe(#[from] io::Error),
    #[error(transparent)]
    Compile(#[from] CodeError),
}

fn run_child(file: &Path) -> Result<(), ChildError> {
    let limit = Some(MEMORY_LIMIT);
    // This fails if the limit is already lower.
    let _ = rustix::process::setrlimit(Resource::Data, Rlimit { current: limit, maximum: limit });

    let mut length = [0; size_of::<usize>()];
    io::stdin().read_exact(&mut length)?;
    let mut wasm = Vec::new();
    io::stdin().take(usize::from_le_bytes(length) as u64).read_to_end(&mut wasm)?;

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
    io::stdout().write_all(&unsaved)?;
    Ok(io::stdout().flush()?)
}
