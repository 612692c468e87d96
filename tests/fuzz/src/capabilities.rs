//! Capabilities survive a round trip through text, `covers` and `forbids` are transitive, and a
//! decision allows no more than was wanted and granted.
//!
//! Each line of the input is tried as a capability, as a request, and as the value of a path or URL
//! argument.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde_json::json;
use toolpen_policy::{
    Capability, CapabilityRequest, Decision, Facts, Grant, Places, Source, Want, decide,
};

/// Every triple of capabilities is checked. In decisions, the last capability is the deny rule.
const MAX_LINES: usize = 6;

pub fn check(input: &[u8]) -> bool {
    let places = Places {
        workspace: Some("/home/me/work".into()),
        home: Some("/home/me".into()),
    };

    let mut all = Vec::new();
    for line in String::from_utf8_lossy(input).lines().take(MAX_LINES) {
        line.parse::<CapabilityRequest>()
            .iter()
            .for_each(round_trips);
        if let Some(capability) = line.parse().ok().or_else(|| as_argument(line, &places)) {
            round_trips(&capability);
            all.push(anchor(&capability, &places));
        }
    }

    for a in &all {
        assert!(a.covers(a) && a.forbids(a) && a.widened().covers(a), "{a}");
        allows_no_more(&Want::AnyOrigin, a, &all[all.len() - 1]);
        for b in &all {
            assert!(
                !(a.covers(b) && b.covers(a)) || a == b,
                "{a} and {b} are one capability"
            );
            all.iter().for_each(|c| check_transitivity(a, b, c));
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
            .fill(&json!({"target": value}), places)
            .ok()
    };
    match fill("net:GET {target}")
        .or_else(|| fill("read:{target}"))?
        .as_slice()
    {
        [Want::Exact(capability)] => Some(capability.clone()),
        wants => panic!("{value:?} wants {wants:?}"),
    }
}

fn anchor(capability: &Capability, places: &Places) -> Capability {
    let anchored = capability.anchored(places).unwrap();

    // The text that a person is shown, and may paste into a flag, means the same capability.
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

fn check_transitivity(a: &Capability, b: &Capability, c: &Capability) {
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
            let is_justified = |held: &Capability| {
                want.covers(held) && granted.covers(held) && !denied.forbids(held)
            };
            assert!(access.iter().all(is_justified), "{facts:?} gave {access:?}");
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
