//! The host's side of `wit/plugin.wit`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "toolpen:plugin/progress": trappable,
        "toolpen:plugin/state": async | trappable,
        default: async,
    },
    exports: { default: async },
});

const WIT: &str = include_str!("../../wit/plugin.wit");
const WASI_PACKAGES: [&str; 7] = [
    "cli",
    "clocks",
    "filesystem",
    "http",
    "io",
    "random",
    "sockets",
];

/// Whether a component that imports the interface with this full name can be linked.
pub(crate) fn provides_import(interface: &str) -> bool {
    if let Some(rest) = interface.strip_prefix("toolpen:plugin/") {
        // The world's own text is the list, so that a new service is named in one place.
        return rest
            .split_once("@1.")
            .is_some_and(|(name, _)| WIT.contains(&format!("import {name};")));
    }

    let package = interface
        .strip_prefix("wasi:")
        .and_then(|rest| rest.split_once('/'));
    package
        .is_some_and(|(package, rest)| WASI_PACKAGES.contains(&package) && rest.contains("@0.2."))
}
