use toolpen_policy::Source::{Answer, Config, Flag};
use toolpen_policy::{
    ApprovalMode, Capability, Decision, Denial, Facts, Grant, Source, Want, decide,
};

use crate::{cap, spell};

fn exact(spelling: &str) -> Want {
    Want::Exact(cap(spelling))
}

fn fixed(spelling: &str) -> Want {
    Want::Fixed(cap(spelling))
}

fn grant(spelling: &str, source: Source) -> Grant {
    Grant {
        capability: cap(spelling),
        source,
    }
}

fn summary(facts: Facts<'_>) -> String {
    let list = |list: &[Capability]| list.iter().map(spell).collect::<Vec<_>>().join(", ");
    match decide(&facts) {
        Decision::Allow { access, .. } => format!("allow {}", list(&access)),
        Decision::Ask { missing } => format!("ask {}", list(&missing)),
        Decision::Deny(Denial::WouldAsk { missing }) => format!("refuse {}", list(&missing)),
        Decision::Deny(Denial::Rule { rule, .. }) => format!("deny {}", spell(&rule)),
    }
}

#[test]
fn a_want_against_a_grant() {
    for (want, granted, source, expected) in [
        (exact("read:a"), "write:.", Answer, "allow read:a"),
        (exact("write:a"), "read:.", Config, "ask write:a"),
        (exact("read:."), "read:a", Config, "ask read:."),
        (fixed("read:."), "read:a", Answer, "ask read:."),
        (fixed("read:."), "read:a", Config, "allow read:a"),
        (fixed("read:."), "write:a", Flag, "allow read:a"),
        (fixed("write:a"), "read:.", Flag, "allow read:a"),
        (fixed("read:."), "read:/etc", Config, "ask read:."),
        (
            fixed("net:GET a.org"),
            "net:a.org/x",
            Config,
            "allow net:GET https://a.org/x",
        ),
        (
            fixed("net:a.org private"),
            "net:a.org",
            Answer,
            "ask net:a.org private",
        ),
        (
            exact("net:GET a.org"),
            "net:a.org private",
            Answer,
            "allow net:GET a.org private",
        ),
        (exact("net:localhost"), "net:*", Config, "ask net:localhost"),
        (fixed("net:localhost"), "net:*", Config, "ask net:localhost"),
        (
            Want::AnyOrigin,
            "net:localhost",
            Answer,
            "allow net:localhost",
        ),
        (Want::AnyOrigin, "read:.", Config, "allow "),
        (Want::AnySecret, "secret:A", Config, "allow secret:A"),
    ] {
        let (wants, grants) = (&[want], &[grant(granted, source)]);
        assert_eq!(
            summary(Facts {
                wants,
                grants,
                ..Facts::default()
            }),
            expected
        );
    }
}

#[test]
fn deny_beats_allow() {
    let grants = &["write:.", "net:a.org", "secret:A"].map(|spelling| grant(spelling, Config));
    for (want, denied, expected) in [
        (exact("write:a/b"), "read:a", "deny read:a"),
        (exact("read:a"), "write:a", "allow read:a"),
        (fixed("read:."), "read:a", "allow read:."),
        (Want::AnyOrigin, "net:*", "deny net:*"),
        (Want::AnyOrigin, "net:a.org", "allow "),
        (Want::AnySecret, "secret:A", "allow "),
    ] {
        let (wants, denies) = (&[want], &[cap(denied)]);
        let facts = Facts {
            wants,
            grants,
            denies,
            confirmed: true,
            ..Facts::default()
        };
        assert_eq!(summary(facts), expected);
    }
}

#[test]
fn everything_missing_is_asked_once() {
    let wants = &[
        exact("read:a"),
        fixed("write:."),
        exact("write:b"),
        fixed("model"),
    ];
    let facts = Facts {
        wants,
        confirmed: true,
        ..Facts::default()
    };
    assert_eq!(summary(facts), "ask write:., model");
    assert_eq!(
        summary(Facts {
            mode: ApprovalMode::Never,
            ..facts
        }),
        "refuse write:., model"
    );
}

#[test]
fn sources_are_those_that_served() {
    let wants = &[exact("read:a"), exact("read:b")];
    let grants = &[
        grant("model", Config),
        grant("read:a/x", Answer),
        grant("read:.", Flag),
    ];
    let access = vec![cap("read:a"), cap("read:b")];
    let decision = decide(&Facts {
        wants,
        grants,
        ..Facts::default()
    });
    assert_eq!(
        decision,
        Decision::Allow {
            access,
            sources: vec![Flag]
        }
    );
}

#[test]
fn a_narrower_private_grant_is_kept_beside_a_covering_one() {
    let origin = "net:http://wiki.corp:81";
    let private_page = "net:GET http://wiki.corp:81/page private";
    let grants = &[
        grant(origin, Config),
        grant(private_page, Answer),
        // The grant of the origin already gives all of this one.
        grant("net:GET http://wiki.corp:81/other", Flag),
    ];

    for want in [exact(origin), fixed(origin)] {
        let decision = decide(&Facts {
            wants: &[want],
            grants,
            ..Facts::default()
        });

        let expected = Decision::Allow {
            access: vec![cap(origin), cap(private_page)],
            sources: vec![Config, Answer],
        };
        assert_eq!(decision, expected);
    }
}

#[test]
fn confirmation() {
    for (mode, wants_approval, bytes_changed, confirmed, expected) in [
        ("ask", false, false, false, "allow "),
        ("never", false, false, false, "allow "),
        ("always", false, false, false, "ask "),
        ("always", true, false, true, "allow "),
        ("edits", true, false, false, "ask "),
        ("never", true, false, false, "refuse "),
        ("ask", false, true, true, "ask "),
    ] {
        let mode = mode.parse().unwrap();
        let facts = Facts {
            mode,
            wants_approval,
            bytes_changed,
            confirmed,
            ..Facts::default()
        };
        assert_eq!(summary(facts), expected, "{facts:?}");
    }
}
