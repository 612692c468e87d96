//! The names under which tools are listed. Users' configs hold these names, so they
//! must never change.

/// Clients allow 64 characters, and spend some of them on a prefix of their own.
const MAX_LENGTH: usize = 48;

/// The name that lists `tool` of `plugin`: `<plugin>_<tool>`, or `<plugin>` when the two are
/// equal, folded to `[a-z0-9_]`.
///
/// If that name would be over 48 characters, or a part folds to nothing, the result is the
/// [`distinct_name`].
pub fn listed_name(plugin: &str, tool: &str) -> String {
    let parts = folded_parts(plugin, tool);
    let name = parts.join("_");

    if name.len() > MAX_LENGTH || parts.iter().any(String::is_empty) {
        distinct_name(plugin, tool)
    } else {
        name
    }
}

/// Like [`listed_name`], but always ending in a hash of the unfolded names, for tools whose listed
/// names collide.
pub fn distinct_name(plugin: &str, tool: &str) -> String {
    let suffix = format!("_{:08x}", hash(plugin, tool));
    let mut stem = folded_parts(plugin, tool).join("_");
    stem.truncate(MAX_LENGTH - suffix.len());

    match stem.trim_matches('_') {
        "" => format!("tool{suffix}"),
        stem => format!("{stem}{suffix}"),
    }
}

fn folded_parts(plugin: &str, tool: &str) -> Vec<String> {
    let mut parts = vec![fold(plugin), fold(tool)];
    parts.dedup();
    parts
}

fn fold(name: &str) -> String {
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_").to_ascii_lowercase()
}

/// This is FNV-1a, because the standard library's hash may differ between releases.
fn hash(plugin: &str, tool: &str) -> u32 {
    let bytes = plugin.bytes().chain([0]).chain(tool.bytes());
    bytes.fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}
