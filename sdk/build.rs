//! Encodes each policy world as the custom section that makes a module wrappable as a component.
//!
//! `wit_bindgen::generate!` does that too, but one crate can't expand it for several worlds that
//! export the same interface.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use wit_component::{StringEncoding, metadata};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=wit");
    let mut resolve = wit_parser::Resolve::default();
    for (folder, kinds) in [
        ("wit", &["ordering", "delivery"][..]),
        ("wit/1.1.0", &["approval", "tool-approval", "scheduling", "gate", "recovery"]),
    ] {
        let (package, _) = resolve.push_dir(folder)?;
        for kind in kinds {
            let world = resolve.select_world(&[package], Some(&format!("{kind}-policy")))?;
            let section = metadata::encode(&resolve, world, StringEncoding::UTF8, None)?;
            fs::write(Path::new(&env::var("OUT_DIR")?).join(kind), section)?;
        }
    }
    Ok(())
}
