//! One component, compiled and linked when it is first needed.

use std::sync::{Arc, Mutex, OnceLock};

use wasmtime::component::{Component, InstancePre};

use super::compile::Compiler;
use super::sandbox::{self, Guest};
use super::{interface, lock, unblock};

/// A plugin that the build script embedded.
pub struct Bundled {
    pub name: &'static str,
    pub hash: &'static str,
    pub exports: &'static [&'static str],
    pub bytes: &'static [u8],
}

pub static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

pub type Linked = InstancePre<Guest>;

pub enum Code {
    Ready(Linked),
    Bundled(Arc<Lazy>),
}

pub struct Lazy {
    bundled: &'static Bundled,
    compiler: Compiler,
    linked: OnceLock<Linked>,
    compiling: Mutex<()>,
    /// So that a thousand waiting tasks hold one thread between them.
    waiting: tokio::sync::Mutex<()>,
}

impl Lazy {
    pub fn new(bundled: &'static Bundled, compiler: Compiler) -> Arc<Self> {
        let (linked, compiling, waiting) = Default::default();
        Arc::new(Self { bundled, compiler, linked, compiling, waiting })
    }

    /// A failure is not kept: with a bundled plugin its cause is the machine, and may pass.
    fn linked(&self) -> Result<&Linked, String> {
        if let Some(linked) = self.linked.get() {
            return Ok(linked);
        }
        let _alone = lock(&self.compiling);
        if let Some(linked) = self.linked.get() {
            return Ok(linked);
        }
        let linked = link(&self.compiler.component(self.bundled.hash, self.bundled.bytes)?)?;
        Ok(self.linked.get_or_init(|| linked))
    }
}

impl Code {
    /// Blocks while it is compiled.
    pub fn linked(&self) -> Result<&Linked, String> {
        match self {
            Self::Ready(linked) => Ok(linked),
            Self::Bundled(lazy) => lazy.linked(),
        }
    }

    /// After this, [`Code::linked`] returns at once.
    pub async fn prepare(&self) -> Result<(), String> {
        let Self::Bundled(lazy) = self else { return Ok(()) };
        if lazy.linked.get().is_some() {
            return Ok(());
        }
        let _turn = lazy.waiting.lock().await;
        if lazy.linked.get().is_some() {
            return Ok(());
        }
        let lazy = lazy.clone();
        unblock(move || lazy.linked().map(drop)).await
    }
}

pub fn link(component: &Component) -> Result<Linked, String> {
    let (engine, shape) = (component.engine(), component.component_type());
    let imports: Vec<_> = shape.imports(engine).map(|(name, _)| name).collect();
    let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();
    interface::check_names(&imports, &exports)?;
    sandbox::linker(engine).and_then(|linker| linker.instantiate_pre(component)).map_err(misfit)
}

/// For a component that has Rouse's names on other types.
pub fn misfit(error: wasmtime::Error) -> String {
    let cause = sandbox::tame(&format!("{error:#}"));
    format!("it does not fit the plugin interface, so rebuild it on an unchanged WIT: {cause}")
}
