//! The linked code of one component. A bundled one is compiled when it is first needed.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use rouse_os::unblock;
use wasmtime::component::Component;

use super::bindings::{NEWEST, parse_name};
use super::compile::Compiler;
use super::error::CodeError;
use super::store::{self, Linked};

/// A plugin that the build script embedded.
pub struct Bundled {
    pub name: &'static str,
    pub hash: &'static str,
    pub exports: &'static [&'static str],
    pub bytes: &'static [u8],
}

pub static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

#[derive(Clone)]
pub enum Code {
    Ready(Linked),
    Bundled(Arc<BundledCode>),
}

pub struct BundledCode {
    bundled: &'static Bundled,
    compiler: Compiler,
    /// A failure is not cached: for a bundled plugin its cause is the machine, and may pass.
    linked: OnceCell<Linked>,
    /// Tasks wait on this cell, so that together they block only one thread.
    prepared: tokio::sync::OnceCell<()>,
}

impl Code {
    pub fn bundled(bundled: &'static Bundled, compiler: Compiler) -> Self {
        let (linked, prepared) = Default::default();
        Self::Bundled(Arc::new(BundledCode { bundled, compiler, linked, prepared }))
    }

    pub fn link(component: &Component) -> Result<Self, CodeError> {
        link(component).map(Self::Ready)
    }

    /// Blocks while the component is compiled.
    pub fn linked(&self) -> Result<&Linked, CodeError> {
        match self {
            Self::Ready(linked) => Ok(linked),
            Self::Bundled(code) => code.linked.get_or_try_init(|| {
                link(&code.compiler.component(code.bundled.hash, code.bundled.bytes)?)
            }),
        }
    }

    /// Compiles without blocking the runtime. After a success, [`Code::linked`] returns at once.
    pub async fn prepare(&self) -> Result<(), CodeError> {
        if let Self::Bundled(code) = self
            && code.linked.get().is_none()
        {
            let this = self.clone();
            code.prepared.get_or_try_init(|| unblock(move || this.linked().map(drop))).await?;
        }
        Ok(())
    }
}

fn link(component: &Component) -> Result<Linked, CodeError> {
    check_names(component)?;
    let linker = store::linker(component.engine());
    linker.and_then(|linker| linker.instantiate_pre(component)).map_err(CodeError::link)
}

/// Rejects a component that can't be linked, with a better message than the linker's.
fn check_names(component: &Component) -> Result<(), CodeError> {
    let (engine, shape) = (component.engine(), component.component_type());
    let imports = || shape.imports(engine).map(|(name, _)| name);
    let exports = shape.exports(engine).map(|(name, _)| name);
    for (_, version) in imports().chain(exports).filter_map(parse_name) {
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(u64::MAX));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) > NEWEST {
            return Err(CodeError::TooNew { version: version.into() });
        }
    }
    let is_provided = |name| matches!(parse_name(name), Some(("host" | "types" | "policy", _)));
    match imports().find(|name| !is_provided(name)) {
        Some(import) => Err(CodeError::UnknownImport(import.into())),
        None => Ok(()),
    }
}
