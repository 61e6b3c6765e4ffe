//! The stored records, which are JSON. A change here is a change of the store's format: a field may
//! be added if its default is right for old rows, and anything else needs a migration.
//!
//! Every field is written through `codec::Stored`, never through a wire type's own `Serialize`, so
//! a change to the API can't change a row.

/// Declares a stored struct. The fields after `if_set` are left out while they have their default.
macro_rules! stored {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }
     if_set { $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)* }) => {
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub struct $name {
            $(
                $(#[$doc])*
                #[serde(with = "super::codec")]
                pub $field: $type,
            )*
            $(
                $(#[$optional_doc])*
                #[serde(with = "super::codec")]
                #[serde(default, skip_serializing_if = "super::codec::is_default")]
                pub $optional: $optional_type,
            )*
        }

        impl $name {
            #[allow(clippy::new_without_default, clippy::too_many_arguments)]
            pub fn new($($field: $type),*) -> Self {
                Self { $($field,)* $($optional: Default::default(),)* }
            }
        }

        super::codec::stored_as_is!($name);
    };
}

pub(crate) mod codec;
mod globals;
mod item;
mod job;
mod link;
mod past;
mod phase;
mod run;
mod schedule;
mod shared;
mod spend;
mod task;
mod thread;

pub use globals::*;
pub use item::*;
pub use job::*;
pub use link::*;
pub use past::*;
pub use phase::*;
pub use run::*;
pub use schedule::*;
pub use spend::*;
pub use task::*;
pub use thread::*;

/// At most `bytes` of `text`, cut between characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
