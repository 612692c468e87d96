//! Whether a call runs, asks or is refused.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Capability, Kind, NetRule, Want};

/// How readily a person is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalMode {
    /// Ask for whatever is not granted, and show every diff.
    #[default]
    Ask,
    /// Like `Ask`, but changes inside the workspace commit without a question.
    Edits,
    /// Ask before every call.
    Always,
    /// Refuse whatever would ask.
    Never,
}

/// Text that names no [`ApprovalMode`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown approval mode {0:?}; write ask, edits, always or never")]
pub struct UnknownMode(String);

/// Where a grant came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// What built-in tools hold from the start.
    Default,
    /// The config file.
    Config,
    /// `--allow`.
    Flag,
    /// `toolpen grant`.
    Command,
    /// A person's answer to a question.
    Answer,
}

/// A capability that a plugin holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// What the plugin holds.
    pub capability: Capability,
    /// Where the grant came from.
    pub source: Source,
}

/// The inputs to the decision on one call. Every capability here is anchored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts<'a> {
    /// The tool's requests, filled in with the call's arguments.
    pub wants: &'a [Want],
    /// What the plugin holds.
    pub grants: &'a [Grant],
    /// The deny rules, which override every grant.
    pub denies: &'a [Capability],
    /// How readily a person is asked.
    pub mode: ApprovalMode,
    /// Whether the manifest's approval applies to these arguments.
    pub wants_approval: bool,
    /// Whether the plugin differs from the one that its grants were given to.
    pub bytes_changed: bool,
    /// Whether a person has just approved this very call.
    pub confirmed: bool,
}

/// What happens to a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The call runs. The sandbox must still enforce deny rules that fall inside `access`.
    Allow {
        /// What the call may touch: the part of its wants that is granted.
        access: Vec<Capability>,
        /// The distinct sources of the grants behind `access`.
        sources: Vec<Source>,
    },
    /// A person must answer first.
    Ask {
        /// What the call lacks, with no entry that another covers. This is empty if the call only
        /// needs confirming.
        missing: Vec<Capability>,
    },
    /// The call is refused.
    Deny(Denial),
}

/// Why a call is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denial {
    /// A deny rule forbids something that the call wants.
    Rule {
        /// What the call wants.
        wanted: Capability,
        /// The deny rule.
        rule: Capability,
    },
    /// The call would need a question, and the mode is [`ApprovalMode::Never`].
    WouldAsk {
        /// As in [`Decision::Ask`].
        missing: Vec<Capability>,
    },
}

/// Decides a call before any of its code runs. Allocates nothing if the call wants nothing.
pub fn decide(facts: &Facts<'_>) -> Decision {
    if let Some(denial) = facts.wants.iter().find_map(|want| facts.denial(want)) {
        return Decision::Deny(denial);
    }

    let mut access = Vec::new();
    let mut sources = Vec::new();
    let mut missing = Vec::new();
    for want in facts.wants {
        match facts.held(want) {
            Ok(held) => {
                for Grant { capability, source } in held {
                    add_widest(&mut access, capability);
                    if !sources.contains(&source) {
                        sources.push(source);
                    }
                }
            }
            Err(lacking) => add_widest(&mut missing, lacking.clone()),
        }
    }

    let needs_confirming = facts.wants_approval || facts.mode == ApprovalMode::Always;
    let asks = !missing.is_empty() || facts.bytes_changed || (needs_confirming && !facts.confirmed);
    match (asks, facts.mode) {
        (false, _) => Decision::Allow { access, sources },
        (true, ApprovalMode::Never) => Decision::Deny(Denial::WouldAsk { missing }),
        (true, _) => Decision::Ask { missing },
    }
}

impl Facts<'_> {
    fn denial(&self, want: &Want) -> Option<Denial> {
        let wanted = match want {
            Want::Exact(wanted) | Want::Fixed(wanted) => wanted,
            Want::AnyOrigin => &Capability::Net(NetRule::ANY),
            Want::AnySecret | Want::Granted => return None,
        };

        let rule = self.rule_against(wanted)?.clone();
        Some(Denial::Rule {
            wanted: wanted.clone(),
            rule,
        })
    }

    fn rule_against(&self, wanted: &Capability) -> Option<&Capability> {
        self.denies.iter().find(|rule| rule.forbids(wanted))
    }

    /// The grants that serve `want`, each narrowed to `want`, or else the capability to ask for.
    fn held<'w>(&self, want: &'w Want) -> Result<Vec<Grant>, &'w Capability> {
        let (Want::Exact(wanted) | Want::Fixed(wanted)) = want else {
            let accepts = |granted: &Capability| match want {
                Want::Granted => granted.kind() != Kind::Commit,
                open => open.covers(granted),
            };
            return Ok(self.narrowed_grants(|granted| accepts(granted).then(|| granted.clone())));
        };

        let parts = self.narrowed_grants(|granted| wanted.intersection(granted));
        if parts.iter().any(|part| part.capability.covers(wanted)) {
            return Ok(without_redundant(parts, wanted));
        }

        // Someone who wrote `read:docs` for a plugin that requests `read:.` has already answered.
        if matches!(want, Want::Fixed(_)) && parts.iter().any(|part| part.source.is_deliberate()) {
            Ok(parts)
        } else {
            Err(wanted)
        }
    }

    /// The part that `narrow` leaves of each grant, unless a deny rule forbids that part.
    fn narrowed_grants(&self, narrow: impl Fn(&Capability) -> Option<Capability>) -> Vec<Grant> {
        let mut parts = Vec::new();
        for grant in self.grants {
            if let Some(capability) = narrow(&grant.capability)
                && self.rule_against(&capability).is_none()
            {
                parts.push(Grant {
                    capability,
                    source: grant.source,
                });
            }
        }
        parts
    }
}

/// Keeps the parts that cover `wanted`, and any narrower part that gives more than they do. A grant
/// of one page that says `private` is such a part, beside a grant of the origin that does not.
fn without_redundant(mut parts: Vec<Grant>, wanted: &Capability) -> Vec<Grant> {
    // This is the usual case, and it needs no allocation.
    if parts.iter().all(|part| part.capability.covers(wanted)) {
        return parts;
    }

    let covering: Vec<_> = parts
        .iter()
        .map(|part| part.capability.clone())
        .filter(|capability| capability.covers(wanted))
        .collect();
    parts.retain(|part| {
        let is_covered = covering.iter().any(|wide| wide.covers(&part.capability));
        part.capability.covers(wanted) || !is_covered
    });
    parts
}

/// Adds `new` to a set in which no entry covers another.
fn add_widest(set: &mut Vec<Capability>, new: Capability) {
    if !set.iter().any(|old| old.covers(&new)) {
        set.retain(|old| !new.covers(old));
        set.push(new);
    }
}

impl Source {
    /// Whether a person spelled out the scope, rather than accepting one that was offered.
    fn is_deliberate(self) -> bool {
        matches!(self, Self::Config | Self::Flag | Self::Command)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::Config => "config",
            Self::Flag => "flag",
            Self::Command => "command",
            Self::Answer => "answer",
        })
    }
}

impl FromStr for ApprovalMode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        [Self::Ask, Self::Edits, Self::Always, Self::Never]
            .into_iter()
            .find(|mode| mode.to_string() == text)
            .ok_or_else(|| UnknownMode(text.into()))
    }
}

impl fmt::Display for ApprovalMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ask => "ask",
            Self::Edits => "edits",
            Self::Always => "always",
            Self::Never => "never",
        })
    }
}
