//! `orchestration.getUsage`.

use jiff::tz::TimeZone;
use rouse_api::method::{GetUsage, UsageReport};
use rouse_api::{Grouping, Refusal, RefusalCode, Timestamp};
use rouse_core::read::Reader;

pub fn report(reader: &Reader, query: &GetUsage) -> Result<UsageReport, Refusal> {
    let zone = match &query.time_zone {
        None => TimeZone::system(),
        Some(name) => TimeZone::get(name).map_err(|_| {
            Refusal::new(RefusalCode::InvalidValue, format!("There is no time zone {name:.100}."))
                .hint("give an IANA name, such as Europe/Paris")
        })?,
    };
    let day = |at| jiff::Timestamp::from(Timestamp(at)).to_zoned_datetime(zone.clone()).date();
    Ok(reader.usage(query.since.map_or(0, |since| since.0), |entry| {
        match query.by.unwrap_or_default() {
            Grouping::Agent => entry.provider,
            Grouping::Project => entry.project,
            Grouping::Day => day(entry.at).to_string(),
        }
    }))
}
