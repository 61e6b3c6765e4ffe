//! A running instance of a component, and calls into it.

use std::sync::Arc;

use wasmtime::component;

use super::error::{CallError, CodeError};
use super::log::PluginLog;
use super::store::{self, Limits, Linked, Store};

/// The generated functions of one exported interface. [`impl_exports`] implements it.
pub trait Exports: Sized {
    fn load(
        linked: &Linked,
        store: &mut Store,
        instance: &component::Instance,
    ) -> wasmtime::Result<Self>;
}

/// Implements [`Exports`] for the `Guest` of a module of the bindings.
macro_rules! impl_exports {
    ($interface:ident) => {
        impl $crate::sandbox::Exports for $interface::Guest {
            fn load(
                linked: &$crate::sandbox::Linked,
                store: &mut $crate::sandbox::Store,
                instance: &wasmtime::component::Instance,
            ) -> wasmtime::Result<Self> {
                $interface::GuestIndices::new(linked)?.load(store, instance)
            }
        }
    };
}
pub(crate) use impl_exports;

pub struct Instance {
    linked: Linked,
    store: Store,
    instance: component::Instance,
    /// A call trapped or was cancelled, so the guest's state can't be trusted.
    poisoned: bool,
}

impl Instance {
    /// `fuel` is for instantiating, and for the calls until the next [`Instance::refuel`].
    pub fn new(
        linked: &Linked,
        limits: Limits,
        log: &Arc<PluginLog>,
        fuel: u64,
    ) -> Result<Self, CallError> {
        let mut store = store::new(linked.engine(), limits, log);
        store::refuel(&mut store, fuel);
        let instance = linked.instantiate(&mut store).map_err(|it| store.data().classify(&it))?;
        Ok(Self { linked: linked.clone(), store, instance, poisoned: false })
    }

    /// An instance for async calls, which yield after each `yield_interval` of fuel.
    pub async fn new_async(
        linked: &Linked,
        limits: Limits,
        log: &Arc<PluginLog>,
        fuel: u64,
        yield_interval: u64,
    ) -> Result<Self, CallError> {
        let mut store = store::new(linked.engine(), limits, log);
        store.fuel_async_yield_interval(Some(yield_interval)).expect("the engine counts fuel");
        store::refuel(&mut store, fuel);
        let instance = linked.instantiate_async(&mut store).await;
        let instance = instance.map_err(|error| store.data().classify(&error))?;
        Ok(Self { linked: linked.clone(), store, instance, poisoned: false })
    }

    /// Resets the budgets for a call, which may run about `fuel` instructions.
    pub fn refuel(&mut self, fuel: u64) {
        store::refuel(&mut self.store, fuel);
    }

    /// Looks up an interface, and checks the types of its functions.
    pub fn exports<E: Exports>(&mut self) -> Result<E, CodeError> {
        E::load(&self.linked, &mut self.store, &self.instance).map_err(CodeError::link)
    }

    /// Calls a function of the interface `E`.
    pub fn call<E: Exports, T>(
        &mut self,
        call: impl FnOnce(&E, &mut Store) -> wasmtime::Result<T>,
    ) -> Result<T, CallError> {
        let exports = self.exports()?;
        let result = call(&exports, self.begin_call()?);
        self.end_call(result)
    }

    /// Makes every later call fail.
    pub fn poison(&mut self) {
        self.poisoned = true;
    }

    pub fn is_poisoned(&self) -> bool {
        self.poisoned
    }

    /// The size of the instance's memories, in bytes.
    pub fn memory(&self) -> usize {
        self.store.data().memory()
    }

    /// Lends the store for one call. The instance stays poisoned unless [`Instance::end_call`]
    /// sees a success, which covers a future that is dropped halfway.
    pub fn begin_call(&mut self) -> Result<&mut Store, CallError> {
        if std::mem::replace(&mut self.poisoned, true) {
            return Err(CallError::Poisoned);
        }
        Ok(&mut self.store)
    }

    pub fn end_call<T>(&mut self, result: wasmtime::Result<T>) -> Result<T, CallError> {
        self.poisoned = result.is_err();
        result.map_err(|error| self.store.data().classify(&error))
    }
}
