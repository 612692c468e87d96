//! A reference model of approvals, in memory, for three files and one plugin's tools.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use toolpen_runtime::policy::{ApprovalMode, Capability};
use toolpen_runtime::{Answer, Scope};

/// How long things last, in minutes.
const HOUR: u32 = 60;
const REPLY_LIFETIME: u32 = 10;

pub const NAMED_CALLER: &str = "named";
pub const TOOL_TEXT: &str = "tool";

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Tool {
    /// This requests nothing.
    Free,
    /// These request the one file.
    Read(usize),
    Write(usize),
    /// This requests the whole workspace, and runs with a part of it.
    Browse(usize),
}

/// What makes two calls identical.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct CallKey {
    pub caller: String,
    pub tool: Tool,
    pub version: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    Done,
    AlreadyApplied,
    DeniedByPerson,
    DeniedByMode,
    Failed,
    NewQuestion(Asked),
    SameQuestion(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Asked {
    Permission {
        missing: Option<Capability>,
        /// The version that holds the grants, and the serial numbers of those that are shown.
        confirms: Option<(usize, BTreeSet<usize>)>,
        escalated: bool,
        earlier: Earlier,
    },
    /// The diff is against this revision of the file.
    Diff { revision: usize },
}

/// What earlier answers gave one call, and how many there were.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Earlier {
    once: Vec<Capability>,
    count: usize,
}

enum State {
    Waiting(String, Asked),
    Denied,
    Approved(Earlier),
    Applied { revision: usize },
}

#[derive(Clone)]
pub struct Grant {
    pub capability: Capability,
    pub session: Option<String>,
    version: usize,
    expires: u32,
}

#[derive(Default)]
pub struct Reference {
    pub version: usize,
    /// The contents of each file, and how often it has been written.
    pub files: [(String, usize); 3],
    pub grants: BTreeMap<usize, Grant>,
    grants_made: usize,
    /// The version that the stored grants are pinned to.
    owner: Option<usize>,
    /// A host that has found nothing to confirm about a tool's bytes does not look again.
    nothing_to_confirm: HashSet<(String, std::mem::Discriminant<Tool>)>,
    /// Each call's state, and when that expires.
    calls: HashMap<CallKey, (State, u32)>,
    now: u32,
}

pub fn capability(text: &str) -> Capability {
    text.parse().unwrap()
}

impl Reference {
    pub fn call(&mut self, key: &CallKey, mode: ApprovalMode) -> Expected {
        let mut earlier = Earlier::default();
        match self.calls.remove(key) {
            Some((State::Denied, _)) => return Expected::DeniedByPerson,
            Some((State::Applied { revision }, _)) if revision == self.revision(key) => {
                return Expected::AlreadyApplied;
            }
            Some((State::Approved(given), _)) => earlier = given,
            Some(waiting @ (State::Waiting(..), _)) => {
                drop(self.calls.insert(key.clone(), waiting))
            }
            Some((State::Applied { .. }, _)) | None => {}
        }

        let confirms = self.confirmation(key.tool, mode);
        let versions = [
            Some(self.version),
            confirms.as_ref().map(|(owner, _)| *owner),
        ];
        let held = self.grants.values().filter(|grant| {
            versions.contains(&Some(grant.version))
                && grant
                    .session
                    .as_ref()
                    .is_none_or(|session| *session == key.caller)
        });
        let held: Vec<_> = held
            .map(|grant| grant.capability.clone())
            .chain(earlier.once.clone())
            .collect();
        let lacks = |text: &str| {
            Some(capability(text)).filter(|wanted| !held.iter().any(|held| held.covers(wanted)))
        };

        let missing = match key.tool {
            Tool::Free => None,
            Tool::Read(file) => lacks(&format!("read:/w/{file}")),
            Tool::Write(file) => lacks(&format!("write:/w/{file}")),
            Tool::Browse(_) => lacks("read:/w/docs").and(lacks("read:/w")),
        };
        let wants_answer = mode == ApprovalMode::Always && earlier.count == 0;

        if missing.is_some() || confirms.is_some() || wants_answer {
            return match mode {
                ApprovalMode::Never => Expected::DeniedByMode,
                _ => self.ask(
                    key,
                    Asked::Permission {
                        missing,
                        confirms,
                        escalated: false,
                        earlier,
                    },
                ),
            };
        }

        match key.tool {
            Tool::Browse(file) if let missing @ Some(_) = lacks(&format!("read:/w/{file}")) => {
                match mode {
                    ApprovalMode::Never => return Expected::Failed,
                    _ => {
                        return self.ask(
                            key,
                            Asked::Permission {
                                missing,
                                confirms: None,
                                escalated: true,
                                earlier,
                            },
                        );
                    }
                }
            }
            Tool::Write(file) if self.files[file].0 != TOOL_TEXT => {
                let is_waived = mode == ApprovalMode::Edits || lacks("commit:/w").is_none();
                match mode {
                    ApprovalMode::Never if !is_waived => return Expected::DeniedByMode,
                    _ if mode == ApprovalMode::Always || !is_waived => {
                        return self.ask(
                            key,
                            Asked::Diff {
                                revision: self.revision(key),
                            },
                        );
                    }
                    _ => self.write(file, TOOL_TEXT),
                }
            }
            _ => {}
        }

        self.calls.remove(key);
        Expected::Done
    }

    /// Notes the id that the host gave to a question that was expected to be new.
    pub fn note_question(&mut self, key: &CallKey, id: &str, asked: Asked) {
        self.calls.insert(
            key.clone(),
            (State::Waiting(id.into(), asked), self.now + HOUR),
        );
    }

    /// Takes an answer, and says whether it succeeds. A caller that is present takes its own reply.
    pub fn answer(&mut self, key: &CallKey, answer: &Answer, is_present: bool) -> bool {
        let Some((State::Waiting(_, asked), _)) = self.calls.remove(key) else {
            panic!("{key:?} is not waiting")
        };

        if let Answer::Deny { .. } = answer {
            self.calls
                .insert(key.clone(), (State::Denied, self.now + HOUR));
            return true;
        }

        let shown = match asked {
            Asked::Diff { revision } if revision != self.revision(key) => return false,
            Asked::Diff { revision } => {
                let Tool::Write(file) = key.tool else {
                    unreachable!()
                };
                self.write(file, TOOL_TEXT);
                if !is_present {
                    self.calls.insert(
                        key.clone(),
                        (
                            State::Applied {
                                revision: revision + 1,
                            },
                            self.now + REPLY_LIFETIME,
                        ),
                    );
                }
                Some(capability("commit:/w"))
            }
            Asked::Permission {
                missing,
                confirms,
                mut earlier,
                ..
            } => {
                if let Some((from, shown)) = confirms {
                    self.hand_over(from, key.version, &shown);
                }

                earlier.count += 1;
                earlier
                    .once
                    .extend(missing.clone().filter(|_| *answer == Answer::Once));
                self.calls
                    .insert(key.clone(), (State::Approved(earlier), self.now + HOUR));

                match answer {
                    Answer::Session { scope: Scope::Wide }
                    | Answer::Always { scope: Scope::Wide } => {
                        missing.map(|missing| match missing {
                            Capability::Write(_) => capability("write:/w"),
                            _ => capability("read:/w"),
                        })
                    }
                    _ => missing,
                }
            }
        };

        if self.grants.is_empty() {
            self.owner = Some(key.version);
        }
        if let Some(shown) = shown.filter(|_| *answer != Answer::Once) {
            let session = matches!(answer, Answer::Session { .. }).then(|| key.caller.clone());
            self.add_grant(shown, session, key.version);
        }
        true
    }

    /// Takes a grant from the command line, and says whether it succeeds.
    pub fn grant(&mut self, capability: Capability) -> bool {
        if !self.grants.is_empty() && self.owner != Some(self.version) {
            return false;
        }

        self.owner = Some(self.version);
        self.add_grant(capability, None, self.version);
        true
    }

    pub fn replace_plugin(&mut self, version: usize) {
        self.version = version;
        self.nothing_to_confirm.clear();
    }

    pub fn write(&mut self, file: usize, text: &str) {
        self.files[file] = (text.into(), self.files[file].1 + 1);
    }

    pub fn pass_time(&mut self, minutes: u32) {
        self.now += minutes;
        self.calls.retain(|_, (_, expires)| *expires > self.now);
        self.grants.retain(|_, grant| grant.expires > self.now);
    }

    /// The id of each waiting question, with its call.
    pub fn waiting(&self) -> BTreeMap<String, CallKey> {
        let waiting = self
            .calls
            .iter()
            .filter_map(|(key, (state, _))| match state {
                State::Waiting(id, _) => Some((id.clone(), key.clone())),
                _ => None,
            });
        waiting.collect()
    }

    fn ask(&self, key: &CallKey, new: Asked) -> Expected {
        let Some((State::Waiting(id, waiting), _)) = self.calls.get(key) else {
            return Expected::NewQuestion(new);
        };

        let stays = match (waiting, &new) {
            _ if *waiting == new => true,
            (Asked::Diff { revision }, Asked::Permission { .. }) => *revision == self.revision(key),
            (
                Asked::Permission { earlier: given, .. },
                Asked::Permission {
                    missing,
                    confirms: None,
                    earlier,
                    ..
                },
            ) => {
                given.count > earlier.count
                    && missing
                        .iter()
                        .all(|missing| given.once.iter().any(|once| once.covers(missing)))
            }
            _ => false,
        };

        if stays {
            Expected::SameQuestion(id.clone())
        } else {
            Expected::NewQuestion(new)
        }
    }

    fn confirmation(&mut self, tool: Tool, mode: ApprovalMode) -> Option<(usize, BTreeSet<usize>)> {
        let tool_of_host = (mode.to_string(), std::mem::discriminant(&tool));
        let owner = self
            .owner
            .filter(|&owner| owner != self.version && !self.grants.is_empty());

        let Some(owner) = owner.filter(|_| !self.nothing_to_confirm.contains(&tool_of_host)) else {
            self.nothing_to_confirm.insert(tool_of_host);
            return None;
        };

        let shown = self
            .grants
            .iter()
            .filter(|(_, grant)| [owner, self.version].contains(&grant.version));
        Some((owner, shown.map(|(&serial, _)| serial).collect()))
    }

    fn hand_over(&mut self, from: usize, to: usize, shown: &BTreeSet<usize>) {
        if self.owner != Some(from) {
            return;
        }

        self.owner = Some(to);
        self.grants
            .retain(|serial, grant| shown.contains(serial) || ![from, to].contains(&grant.version));

        let moving: Vec<_> = self
            .grants
            .extract_if(.., |_, grant| grant.version == from)
            .collect();
        for (serial, grant) in moving {
            let grant = Grant {
                version: to,
                ..grant
            };
            self.grants.retain(|_, other| !other.is_same(&grant));
            self.grants.insert(serial, grant);
        }
    }

    fn add_grant(&mut self, capability: Capability, session: Option<String>, version: usize) {
        let expires = if session.as_deref() == Some(NAMED_CALLER) {
            self.now + HOUR
        } else {
            u32::MAX
        };
        let grant = Grant {
            capability,
            session,
            version,
            expires,
        };

        self.grants_made += 1;
        let existing = self.grants.iter().find(|(_, other)| other.is_same(&grant));
        self.grants.insert(
            existing.map_or(self.grants_made, |(&serial, _)| serial),
            grant,
        );
    }

    fn revision(&self, key: &CallKey) -> usize {
        match key.tool {
            Tool::Write(file) => self.files[file].1,
            _ => 0,
        }
    }
}

impl Grant {
    fn is_same(&self, other: &Self) -> bool {
        (&self.capability, &self.session, self.version)
            == (&other.capability, &other.session, other.version)
    }
}
