//! Loads a plugin and checks it. The daemon and the plugin authors' commands share this.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use rouse_api::PluginKind;
use rouse_core::policy::KINDS;
use rouse_os::user_file;
use serde_json::Value;

use crate::policy::{Policy, script_functions};
use crate::provider::Provider;
use crate::sandbox::bindings::has_interface;
use crate::sandbox::compile::{CompileIn, Compiler};
use crate::sandbox::{BUNDLED, Bundled, CallError, Code, CodeError};
use crate::toolchain;

/// The largest `.wasm` file, in bytes. A Python component has about 18 MB.
pub const MAX_WASM_BYTES: u64 = 64 << 20;

/// The largest `.rhai` file, in bytes.
pub const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Why a file is not a usable plugin, as a clause about the file.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    File(#[from] user_file::ReadError),
    #[error("it is empty, not a Wasm component")]
    Empty,
    #[error("it is a core Wasm module, not a component: `rouse plugin build` wraps it as one")]
    CoreModule,
    #[error("it is not a Wasm component: `rouse plugin build` makes one")]
    NotWasm,
    #[error("it is not a plugin: it exports none of rouse:plugin/{}", list(all_kinds()))]
    NoInterface,
    #[error("it is both a provider and a policy: make it two plugins")]
    ProviderAndPolicy,
    #[error("this build of Rouse runs no scripts")]
    NoInterpreter,
    #[error("it defines none of {}", list(script_functions().map(|it| format!("`{it}`"))))]
    NoHook,
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Call(#[from] CallError),
}

/// Loads plugins with no daemon, under the daemon's own checks and limits.
///
/// What a plugin logs goes to `tracing`.
pub struct Loader {
    compiler: Compiler,
    interpreter: Option<Code>,
    bundled: Vec<Arc<Plugin>>,
}

/// One version of a provider plugin or a policy.
pub struct Plugin {
    pub name: String,
    /// The [`toolchain::hash`] of its file.
    pub hash: String,
    /// `Provider` alone, or the kinds of policy that it serves.
    pub kinds: Vec<PluginKind>,
    /// A provider's component, for a supervisor whose cache lacks it. Else it is empty.
    pub wasm: Cow<'static, [u8]>,
    role: Role,
}

enum Role {
    Provider(Provider),
    Policy(Policy),
}

impl Loader {
    /// Compiles in this process. With `Home::cache` as the cache, the daemon reuses the result.
    pub fn new(cache: &Path) -> Self {
        Self::compiling_in(CompileIn::ThisProcess, cache)
    }

    /// Compiles in a child process, so this program must handle [`compile::SUBCOMMAND`].
    ///
    /// [`compile::SUBCOMMAND`]: crate::compile::SUBCOMMAND
    pub fn compiling_in_child(cache: &Path) -> Self {
        Self::compiling_in(CompileIn::Child, cache)
    }

    pub(crate) fn compiling_in(process: CompileIn, cache: &Path) -> Self {
        let compiler = Compiler { cache: cache.into(), process };
        let code = |bundled| Code::bundled(bundled, compiler.clone());
        let is_interpreter = |each: &&Bundled| has_interface(each.exports, "interpreter");
        let interpreter = BUNDLED.iter().find(is_interpreter).map(code);
        let bundled = BUNDLED.iter().filter(|each| !is_interpreter(each)).map(|each| {
            let plugin = Plugin::new(each.name, each.hash.into(), each.exports, code(each));
            Arc::new(Plugin { wasm: each.bytes.into(), ..plugin })
        });
        Self { interpreter, bundled: bundled.collect(), compiler }
    }

    /// The plugins that are part of this program. Each is compiled when it is first called.
    pub fn bundled(&self) -> &[Arc<Plugin>] {
        &self.bundled
    }

    /// The provider plugin with this hash, if it is bundled or has been compiled on this machine.
    pub fn find_provider(&self, name: &str, hash: &str) -> Option<Arc<Plugin>> {
        if let Some(bundled) = self.bundled.iter().find(|it| it.name == name && it.hash == hash) {
            return Some(bundled.clone());
        }
        let code = Code::link(&self.compiler.cached(hash)?).ok()?;
        let (kinds, role) = (vec![PluginKind::Provider], Role::Provider(Provider::new(name, code)));
        let (name, hash) = (name.into(), hash.into());
        Some(Arc::new(Plugin { name, hash, kinds, wasm: Cow::default(), role }))
    }

    /// Loads `NAME.rhai` as a script, and any other file as a component. Blocks while compiling.
    /// The plugin's settings are checked separately, by [`Plugin::check`].
    pub fn load(&self, path: &Path) -> Result<Plugin, LoadError> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if path.extension().is_some_and(|extension| extension == "rhai") {
            self.script(&name, user_file::read(path, MAX_SCRIPT_BYTES)?)
        } else {
            self.component(&name, &user_file::read(path, MAX_WASM_BYTES)?)
        }
    }

    /// Loads the bytes of a script. Errors in it name the file `NAME.rhai`.
    pub fn script(&self, name: &str, file: Vec<u8>) -> Result<Plugin, LoadError> {
        let hash = toolchain::hash(&file);
        let interpreter = self.interpreter.clone().ok_or(LoadError::NoInterpreter)?;
        let (policy, kinds) = Policy::script(name, interpreter, user_file::text(file)?)?;
        if kinds.is_empty() {
            return Err(LoadError::NoHook);
        }
        Ok(Plugin {
            name: name.into(),
            hash,
            kinds,
            wasm: Cow::default(),
            role: Role::Policy(policy),
        })
    }

    /// Loads the bytes of a component.
    pub fn component(&self, name: &str, file: &[u8]) -> Result<Plugin, LoadError> {
        match file {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(LoadError::CoreModule),
            [] => return Err(LoadError::Empty),
            _ => return Err(LoadError::NotWasm),
        }
        let hash = toolchain::hash(file);
        let component = self.compiler.component(&hash, file)?;
        let code = Code::link(&component)?;
        let shape = component.component_type();
        let exports: Vec<_> = shape.exports(component.engine()).map(|(name, _)| name).collect();
        match exported_kinds(&exports)[..] {
            [] => return Err(LoadError::NoInterface),
            [PluginKind::Provider, _, ..] => return Err(LoadError::ProviderAndPolicy),
            _ => {}
        }
        let mut plugin = Plugin::new(name, hash, &exports, code);
        match &plugin.role {
            Role::Provider(provider) => {
                provider.describe()?;
                plugin.wasm = file.to_vec().into();
            }
            Role::Policy(policy) => policy.check_exports(&plugin.kinds)?,
        }
        Ok(plugin)
    }
}

impl Plugin {
    fn new(name: &str, hash: String, exports: &[&str], code: Code) -> Self {
        let kinds = exported_kinds(exports);
        let role = if kinds == [PluginKind::Provider] {
            Role::Provider(Provider::new(name, code))
        } else {
            Role::Policy(Policy::component(name, code, has_interface(exports, "tool-approval")))
        };
        Self { name: name.into(), hash, kinds, wasm: Cow::default(), role }
    }

    /// Asks the plugin whether it accepts these settings, a JSON object.
    pub fn check(&self, settings: &Value) -> Result<(), CallError> {
        match &self.role {
            Role::Provider(provider) => provider.check_settings(settings),
            Role::Policy(policy) => policy.check_settings(settings),
        }
    }

    /// Fails for a provider.
    pub fn policy(&self) -> Result<&Policy, CallError> {
        match &self.role {
            Role::Policy(policy) => Ok(policy),
            Role::Provider(_) => Err(CallError::NotAPolicy),
        }
    }

    /// Fails for a policy.
    pub fn provider(&self) -> Result<&Provider, CallError> {
        match &self.role {
            Role::Provider(provider) => Ok(provider),
            Role::Policy(_) => Err(CallError::NotAProvider),
        }
    }

    pub(crate) fn code(&self) -> &Code {
        match &self.role {
            Role::Provider(provider) => &provider.code,
            Role::Policy(policy) => &policy.code,
        }
    }
}

/// `Provider` comes first.
fn all_kinds() -> impl Iterator<Item = PluginKind> {
    [PluginKind::Provider].iter().chain(KINDS).copied()
}

/// Each kind has an interface of the same name.
fn exported_kinds(exports: &[&str]) -> Vec<PluginKind> {
    all_kinds().filter(|kind| has_interface(exports, kind.as_str())).collect()
}

/// Formats items as "a, b and c".
fn list(items: impl Iterator<Item = impl ToString>) -> String {
    let mut items: Vec<_> = items.map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
