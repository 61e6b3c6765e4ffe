//! Reads a stream of server-sent events, in bounded memory.

#[derive(Debug, PartialEq)]
pub struct Event {
    /// Empty if the server gave it none.
    pub name: String,
    pub data: String,
}

#[derive(Default)]
pub struct EventParser {
    line: Vec<u8>,
    follows_return: bool,
    name: String,
    data: Option<String>,
}

impl EventParser {
    /// Returns the events that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for &byte in bytes {
            let follows_return = std::mem::replace(&mut self.follows_return, byte == b'\r');
            match byte {
                b'\n' if follows_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        events
    }

    /// The size of the event that is not yet complete.
    pub fn pending_bytes(&self) -> usize {
        self.line.len() + self.data.as_ref().map_or(0, String::len)
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        if line.is_empty() {
            return Some(Event { name: std::mem::take(&mut self.name), data: self.data.take()? });
        }
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match (field.trim_start_matches('\u{feff}'), &mut self.data) {
            ("event", _) => self.name = value.into(),
            ("data", Some(data)) => data.extend(["\n", value]),
            ("data", data) => *data = Some(value.into()),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = "\u{feff}data: é\r\ndata:b\r\n\r\n: ping\n\nevent: end\rdata\r\rdata: cut";
        let event = |name: &str, data: &str| Event { name: name.into(), data: data.into() };
        for size in 1..stream.len() {
            let mut parser = EventParser::default();
            let chunks = stream.as_bytes().chunks(size);
            let events: Vec<_> = chunks.flat_map(|chunk| parser.push(chunk)).collect();
            assert_eq!(events, [event("", "é\nb"), event("end", "")], "{size}");
        }
    }
}
