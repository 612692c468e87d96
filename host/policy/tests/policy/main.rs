//! The crate's contract, as tables.

mod address;
mod capability;
mod decision;
mod manifest;
mod request;

use toolpen_policy::{Capability, Places};

fn places() -> Places {
    Places {
        workspace: Some("/ws".into()),
        home: Some("/home/me".into()),
    }
}

/// The anchored capability with this spelling.
fn cap(spelling: &str) -> Capability {
    let capability: Capability = spelling.parse().unwrap();
    capability.anchored(&places()).unwrap()
}

fn spell(capability: &Capability) -> String {
    capability.relative(&places()).to_string()
}
