//! The records as they are stored, in JSON. A change here is a change of the store's format: a
//! field may be added if its default is right for old rows, and anything else needs a migration.

/// A stored struct. The fields after `if_set` are left out while they have their default.
macro_rules! stored {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }
     if_set { $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
            $(
                $(#[$optional_doc])*
                #[serde(default, skip_serializing_if = "super::is_default")]
                pub $optional: $optional_type,
            )*
        }

        impl $name {
            #[allow(clippy::new_without_default)]
            pub fn new($($field: $type),*) -> Self {
                Self { $($field,)* $($optional: Default::default(),)* }
            }
        }
    };
}

mod globals;
mod item;
mod run;
mod task;
mod thread;

pub use globals::*;
pub use item::*;
pub use run::*;
pub use task::*;
pub use thread::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// At most `bytes` of `text`, cut between characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
