//! Formats text for people, and writes it to the standard streams.

pub mod diffstat;
pub mod jobs;
pub mod out;
pub mod report;
pub mod request;
pub mod schedules;
pub mod styled;
pub mod table;
pub mod text;
pub mod threads;
pub mod time;
pub mod transcript;
