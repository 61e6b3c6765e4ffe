//! A disk that fails, fills or spoils what it holds.

mod backend;
mod damaged;
mod full;
mod writer;
