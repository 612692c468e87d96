//! From the path in a capability to the path in an [`Access`](crate::Access).

use std::path::{Path, PathBuf};

use path_clean::clean;

/// The real path that a capability's absolute path stands for.
///
/// Links are resolved in the longest prefix that exists. A path that is spelled inside the
/// workspace but whose links lead out of it comes back unchanged, so the gate will refuse it:
/// a link in a checkout must not turn a grant of `docs/a.md` into a grant of something else.
pub fn real_path(path: &Path, workspace: Option<&Path>) -> PathBuf {
    let real = path
        .ancestors()
        .find_map(|prefix| {
            Some(
                prefix
                    .canonicalize()
                    .ok()?
                    .join(path.strip_prefix(prefix).ok()?),
            )
        })
        .map_or_else(|| clean(path), clean);
    let escapes = |workspace| clean(path).starts_with(workspace) && !real.starts_with(workspace);
    if workspace.is_some_and(escapes) {
        path.to_owned()
    } else {
        real
    }
}
