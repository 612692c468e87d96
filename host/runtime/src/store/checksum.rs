//! Bytes that end in their own CRC-32, so that damage on the disk is noticed. This is no defence
//! against forgery.

use std::io::{self, Read};

/// The CRC-32 of any bytes that are followed by their own.
const RESIDUE: u32 = 0x2144_df1c;
const BLOCK_BYTES: usize = 64 << 10;

/// What to store after `bytes`.
pub(crate) fn of(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// The bytes before the checksum, if the checksum matches them.
pub(crate) fn verified(stored: &[u8]) -> Option<&[u8]> {
    let (bytes, checksum) = stored.split_last_chunk()?;
    (of(bytes) == *checksum).then_some(bytes)
}

/// Whether `stored` ends in its checksum. Only a block of it is ever in memory.
pub(crate) fn is_intact(mut stored: impl Read) -> io::Result<bool> {
    let mut hasher = crc32fast::Hasher::new();
    let mut block = vec![0; BLOCK_BYTES];

    loop {
        match stored.read(&mut block)? {
            0 => return Ok(hasher.finalize() == RESIDUE),
            length => hasher.update(&block[..length]),
        }
    }
}
