//! Bytes that end in their own CRC-32, so that damage on the disk is noticed. It is no defence against forgery.

use std::io::{self, Read};

/// The CRC-32 of any bytes that are followed by their own.
const RESIDUE: u32 = 0x2144_df1c;
const BLOCK: usize = 64 << 10;

/// What to store after `bytes`.
pub(crate) fn of(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// The bytes before the checksum, if it is theirs.
pub(crate) fn verified(stored: &[u8]) -> Option<&[u8]> {
    stored
        .split_last_chunk()
        .filter(|(bytes, checksum)| of(bytes) == **checksum)
        .map(|(bytes, _)| bytes)
}

/// Whether `stored` ends in its checksum. Only a block of it is ever in memory.
pub(crate) fn holds(mut stored: impl Read) -> io::Result<bool> {
    let (mut hasher, mut block) = (crc32fast::Hasher::new(), vec![0; BLOCK]);
    loop {
        match stored.read(&mut block)? {
            0 => return Ok(hasher.finalize() == RESIDUE),
            length => hasher.update(&block[..length]),
        }
    }
}
