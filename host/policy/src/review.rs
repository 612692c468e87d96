//! Whether a call's staged changes land at once, or are shown to a person first.

use std::path::Path;

use crate::{ApprovalMode, Capability, Facts};

/// What happens to a call's staged changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Review {
    /// The changes are committed without a question.
    Waived,
    /// A person sees the diff and decides.
    Ask,
    /// The changes would need a question, and the mode is [`ApprovalMode::Never`].
    Deny,
}

/// Decides on changes to `paths`, by the grants, deny rules and mode in `facts`.
pub fn review<'a>(
    mut paths: impl Iterator<Item = &'a Path>,
    workspace: Option<&Path>,
    facts: &Facts<'_>,
) -> Review {
    // The `edits` mode acts as a grant of `commit:.`.
    let implied = workspace
        .filter(|_| facts.mode == ApprovalMode::Edits)
        .map(|path| Capability::Commit(path.into()));

    let is_waived = |path: &Path| {
        let wanted = Capability::Commit(path.into());
        let mut waivers = facts
            .grants
            .iter()
            .map(|grant| &grant.capability)
            .chain(&implied);
        waivers.any(|waiver| waiver.covers(&wanted))
            && !facts.denies.iter().any(|rule| rule.forbids(&wanted))
    };

    match facts.mode {
        ApprovalMode::Always => Review::Ask,
        _ if paths.all(is_waived) => Review::Waived,
        ApprovalMode::Never => Review::Deny,
        ApprovalMode::Ask | ApprovalMode::Edits => Review::Ask,
    }
}

#[cfg(test)]
mod tests {
    use super::ApprovalMode::{Always, Ask, Edits, Never};
    use super::*;
    use crate::{CapabilityRequest, Grant, Source};

    #[test]
    fn every_path_must_be_waived() {
        for (mode, allow, deny, paths, expected) in [
            (Ask, "write:/w", "model", &["/w/a"][..], Review::Ask),
            (Ask, "commit:/w", "model", &["/w/a"], Review::Waived),
            (
                Ask,
                "commit:/w/docs",
                "model",
                &["/w/docs/a", "/w/b"],
                Review::Ask,
            ),
            (Edits, "model", "model", &["/w/a"], Review::Waived),
            (Edits, "write:/", "model", &["/w/a", "/x"], Review::Ask),
            (
                Edits,
                "commit:/w",
                "commit:/w/src",
                &["/w/src/a"],
                Review::Ask,
            ),
            (Always, "commit:/w", "model", &["/w/a"], Review::Ask),
            (Never, "write:/w", "model", &["/w/a"], Review::Deny),
            (Never, "commit:/w", "model", &["/w/a"], Review::Waived),
        ] {
            let grants = [Grant {
                capability: allow.parse().unwrap(),
                source: Source::Config,
            }];
            let facts = Facts {
                grants: &grants,
                denies: &[deny.parse().unwrap()],
                mode,
                ..Facts::default()
            };

            let decided = review(paths.iter().map(Path::new), Some(Path::new("/w")), &facts);
            assert_eq!(decided, expected, "{mode} {allow} {deny} {paths:?}");
        }
    }

    #[test]
    fn a_manifest_cannot_request_a_waiver() {
        assert!("commit:.".parse::<CapabilityRequest>().is_err());
    }
}
