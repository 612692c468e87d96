//! A manifest survives a round trip, its tools get usable names, and every change in what it
//! requests is reported.
//!
//! The input is two versions of a manifest and the arguments of a call.

use serde_json::Value;
use toolpen_policy::{Manifest, Places, Want, distinct_name, listed_name};

use crate::fields;

pub fn check(input: &[u8]) -> bool {
    let [old, new, arguments] = fields(input);
    let arguments = serde_json::from_slice(arguments).unwrap_or_default();
    let manifests: Vec<_> = [old, new].into_iter().flat_map(Manifest::parse).collect();
    for manifest in &manifests {
        assert_eq!(
            Manifest::parse(&serde_json::to_vec(manifest).unwrap()).as_ref(),
            Ok(manifest)
        );
        assert_eq!(manifest.differences(manifest), [""; 0]);
        names_are_usable(manifest);
        arguments_scope_only_their_own_kind(manifest, &arguments);
    }

    let [old, new] = &manifests[..] else {
        return false;
    };
    let reported = old.differences(new);
    assert!(
        !reported.concat().contains(['\n', '\r', '\x1b']),
        "{reported:?}"
    );

    for tool in &new.tools {
        let before = old.tools.iter().find(|before| before.name == tool.name);
        for request in &tool.capabilities {
            let is_known = before.is_some_and(|before| before.capabilities.contains(request));
            assert!(
                is_known
                    || reported
                        .iter()
                        .any(|line| line.ends_with(&format!("requests {request}"))),
                "{reported:?}"
            );
        }

        let is_same = before.is_some_and(|old| {
            old.approval == tool.approval && old.description == tool.description
        });
        assert!(is_same || !reported.is_empty(), "{tool:?}");
    }
    true
}

fn names_are_usable(manifest: &Manifest) {
    for tool in &manifest.tools {
        // The description stands in for the name of the file.
        for name in [listed_name, distinct_name].map(|name| name(&manifest.description, &tool.name))
        {
            let is_plain = name
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            assert!(is_plain && (1..=48).contains(&name.len()), "{name:?}");
        }
    }
}

fn arguments_scope_only_their_own_kind(manifest: &Manifest, arguments: &Value) {
    let places = Places {
        workspace: Some("/work".into()),
        home: None,
    };
    for request in manifest.tools.iter().flat_map(|tool| &tool.capabilities) {
        for want in request.fill(arguments, &places).unwrap_or_default() {
            if let Want::Exact(capability) | Want::Fixed(capability) = want {
                assert_eq!(capability.kind(), request.kind());
                assert_eq!(capability.anchored(&places).as_ref(), Some(&capability));
                // A lasting answer is stored by its spelling.
                assert_eq!(capability.to_string().parse(), Ok(capability));
            }
        }
    }
}
