//! The CPU-bound work that every host's guest does.

/// Each step needs the one before it, so no compiler can skip or vectorise any.
pub fn spin(steps: u32) -> String {
    (0..steps)
        .fold(1_u64, |state, _| {
            (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
        .to_string()
}
