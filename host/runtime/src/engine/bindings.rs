//! The host's side of `wit/plugin.wit`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "toolpen:plugin/progress": trappable,
        "toolpen:plugin/state": async | trappable,
        "toolpen:plugin/sql": async,
        "toolpen:plugin/process": async,
        "toolpen:plugin/model": async,
    },
    exports: { default: async },
});
