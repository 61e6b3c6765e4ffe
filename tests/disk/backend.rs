pub use rouse_store::testing::{Access, Disk};
