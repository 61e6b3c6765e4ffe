//! A disk that fails, fills or corrupts what it holds.

mod damaged;
mod full;
mod writer;
