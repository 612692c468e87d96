//! Spellings survive a round trip, `covers` and `forbids` keep their laws, and a decision gives nothing more.
//!
//! Each line of the input is tried as a capability, as a request, and as the value of a path or URL argument.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde_json::json;
use toolpen_policy::{Capability, Decision, Facts, Grant, Places, CapabilityRequest, Source, Want, decide};

/// The laws are checked on every three capabilities. In decisions, the last is the deny rule.
const MOST_LINES: usize = 6;

pub fn check(input: &[u8]) -> bool {
    let places = Places {
        workspace: Some("/home/me/work".into()),
        home: Some("/home/me".into()),
    };
    let mut all = Vec::new();
    for line in String::from_utf8_lossy(input).lines().take(MOST_LINES) {
        line.parse::<CapabilityRequest>().iter().for_each(round_trips);
        all.extend(
            line.parse::<Capability>()
                .ok()
                .or_else(|| as_argument(line, &places))
                .map(|capability| {
                    round_trips(&capability);
                    anchor(&capability, &places)
                }),
        );
    }
    for a in &all {
        assert!(a.covers(a) && a.forbids(a) && a.widened().covers(a), "{a}");
        allows_no_more(&Want::AnyOrigin, a, &all[all.len() - 1]);
        for b in &all {
            assert!(
                !(a.covers(b) && b.covers(a)) || a == b,
                "{a} and {b} are one capability"
            );
            all.iter().for_each(|c| keep_the_laws(a, b, c));
            for want in [Want::Exact(a.clone()), Want::Fixed(a.clone())] {
                allows_no_more(&want, b, &all[all.len() - 1]);
            }
        }
    }
    all.iter()
        .any(|a| all.iter().any(|b| a != b && a.covers(b)))
}

fn round_trips<T: Display + FromStr<Err: Debug + PartialEq> + Debug + PartialEq>(value: &T) {
    let spelling = value.to_string();
    assert_eq!(spelling.parse().as_ref(), Ok(value), "{spelling:?}");
    assert!(!spelling.contains(['\n', '\r', '\x1b']), "{spelling:?}");
}

fn as_argument(value: &str, places: &Places) -> Option<Capability> {
    let fill = |request: &str| {
        request
            .parse::<CapabilityRequest>()
            .unwrap()
            .fill(&json!({"it": value}), places)
            .ok()
    };
    match fill("net:GET {it}")
        .or_else(|| fill("read:{it}"))?
        .as_slice()
    {
        [Want::Exact(capability)] => Some(capability.clone()),
        wants => panic!("{value:?} wants {wants:?}"),
    }
}

fn anchor(capability: &Capability, places: &Places) -> Capability {
    let anchored = capability.anchored(places).unwrap();
    // What a person is shown, and may paste into a flag, means the same.
    let shown = anchored.relative(places).to_string();
    assert_eq!(
        shown
            .parse::<Capability>()
            .unwrap()
            .anchored(places)
            .unwrap(),
        anchored,
        "{shown}"
    );
    anchored
}

fn keep_the_laws(a: &Capability, b: &Capability, c: &Capability) {
    if a.covers(b) && b.covers(c) {
        assert!(a.covers(c), "{a} covers {b}, which covers {c}");
    }
    // `write:` covers reading, which a rule against writes leaves alone.
    if a.forbids(b) && b.covers(c) && b.kind() == c.kind() {
        assert!(a.forbids(c), "{a} forbids {b}, which covers {c}");
    }
}

fn allows_no_more(want: &Want, granted: &Capability, denied: &Capability) {
    let facts = Facts {
        wants: std::slice::from_ref(want),
        grants: &[Grant {
            capability: granted.clone(),
            source: Source::Config,
        }],
        denies: std::slice::from_ref(denied),
        ..Facts::default()
    };
    match (decide(&facts), want) {
        (Decision::Allow { access, .. }, _) => {
            let is_due = |held: &Capability| {
                want.covers(held) && granted.covers(held) && !denied.forbids(held)
            };
            assert!(access.iter().all(is_due), "{facts:?} gave {access:?}");
        }
        (refused, Want::Exact(wanted) | Want::Fixed(wanted)) => {
            assert!(
                !granted.covers(wanted) || denied.forbids(wanted),
                "{facts:?} gave {refused:?}"
            );
        }
        _ => {}
    }
}
