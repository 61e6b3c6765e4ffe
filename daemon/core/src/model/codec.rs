//! Which types may be written to a row, and how.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ids::ThreadNo;

/// A type whose stored form this crate defines. A wire type has one only if `shared.rs` spells it
/// out.
pub(crate) trait Stored: Sized {
    fn encode<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
    fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

pub(crate) fn to_vec(value: &impl Stored) -> Vec<u8> {
    serde_json::to_vec(&Encode(value)).expect("stored types have string keys")
}

/// With [`deserialize`], this lets a field say `#[serde(with = "codec")]`.
pub(crate) fn serialize<T: Stored, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.encode(to)
}

pub(crate) fn deserialize<'de, T: Stored, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::decode(from)
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Stores primitives, and this crate's own types, through their serde impls.
macro_rules! stored_as_is {
    ($($type:ty),*) => {$(
        impl $crate::model::codec::Stored for $type {
            fn encode<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(self, to)
            }

            fn decode<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                serde::Deserialize::deserialize(from)
            }
        }
    )*};
}
pub(super) use stored_as_is;

stored_as_is!(bool, i32, u32, u64, usize, String, BTreeSet<String>, ThreadNo);

struct Encode<'a, T>(&'a T);

impl<T: Stored> Serialize for Encode<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.encode(serializer)
    }
}

struct Decode<T>(T);

impl<'de, T: Stored> Deserialize<'de> for Decode<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::decode(deserializer).map(Self)
    }
}

impl<T: Stored> Stored for Option<T> {
    fn encode<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Encode).serialize(serializer)
    }

    fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Decode(value)| value))
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn encode<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Encode))
    }

    fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Decode(value)| value).collect())
    }
}

impl<T: Stored> Stored for BTreeMap<String, T> {
    fn encode<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, Encode(value))))
    }

    fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = BTreeMap::<String, _>::deserialize(deserializer)?.into_iter();
        Ok(entries.map(|(key, Decode(value))| (key, value)).collect())
    }
}
