//! Turns the path in a capability into the path in an [`Access`](crate::Access).

use std::path::{Path, PathBuf};

use path_clean::clean;

/// The real path that a capability's absolute path stands for.
///
/// Links are resolved in the longest prefix that exists. A path that is written as inside the
/// workspace but whose links lead out of it comes back unchanged, so that the gate refuses it:
/// a link in a checkout must not turn a grant of `docs/a.md` into a grant of something else.
pub fn real_path(path: &Path, workspace: Option<&Path>) -> PathBuf {
    let resolve_prefix = |prefix: &Path| {
        let rest = path.strip_prefix(prefix).ok()?;
        Some(prefix.canonicalize().ok()?.join(rest))
    };
    let resolved = path.ancestors().find_map(resolve_prefix);
    let real = clean(resolved.as_deref().unwrap_or(path));

    let escapes = |workspace| clean(path).starts_with(workspace) && !real.starts_with(workspace);
    if workspace.is_some_and(escapes) {
        path.to_owned()
    } else {
        real
    }
}
