/// Makes version 4 UUIDs from a session's `seed`, since a plugin has no randomness of its own.
/// They are unique, not secret.
///
/// ```
/// # use rouse_sdk::provider::{Session, Uuids};
/// let mut ids = Uuids::new(&Session::example().seed);
/// let first = ids.fresh();
/// assert_eq!((first.len(), &first[14..15]), (36, "4"));
/// assert_ne!(first, ids.fresh());
/// ```
#[derive(Debug, Clone)]
pub struct Uuids(u128);

impl Uuids {
    /// Starts the series that belongs to `seed`.
    pub fn new(seed: &[u8]) -> Self {
        Self(seed.iter().fold(0, |state, &byte| state.rotate_left(8) ^ u128::from(byte)))
    }

    /// The next UUID, in lower case with hyphens.
    pub fn fresh(&mut self) -> String {
        // The golden ratio is odd, so the steps visit every state, and ids don't share a prefix.
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let (version, variant) = (0x4 << 76, 0b10 << 62);
        let bits = self.0 & !(0xf << 76) & !(0b11 << 62) | version | variant;
        let hex = format!("{bits:032x}");
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}
