//! The checksum of a saved file: FNV-1a over every list's length and elements, as little-endian 64-bit words.

pub(super) struct Checksum(u64);

impl Checksum {
    pub fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub fn add(&mut self, list: &[u64]) {
        for byte in [list.len() as u64].iter().chain(list).flat_map(|word| word.to_le_bytes()) {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    pub fn get_full(self) -> u64 {
        self.0
    }

    /// As many of its top bits as JavaScript's numbers hold.
    pub fn get_truncated(self) -> u64 {
        self.0 >> (64 - f64::MANTISSA_DIGITS)
    }
}
