//! The daemon's log, which is a plugin's only import.

#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package rouse:sdk-log; world logging { import rouse:plugin/host@1.0.0; }",
        world: "rouse:sdk-log/logging",
        generate_all,
    });
}

/// Writes a line to the daemon's log, which cuts long and frequent lines. In a native test it
/// writes to standard error.
///
/// ```
/// rouse_sdk::log("three tasks are still running");
/// ```
pub fn log(message: &str) {
    #[cfg(target_arch = "wasm32")]
    bindings::rouse::plugin::host::log(message);
    #[cfg(not(target_arch = "wasm32"))]
    eprintln!("{message}");
}

/// Logs a panic's location and message, which a trap alone would lose. It may be called often.
pub fn install_panic_hook() {
    // Natively the test runner's hook must stay.
    if cfg!(target_arch = "wasm32") {
        std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
    }
}
