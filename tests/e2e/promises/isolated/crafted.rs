//! WebAssembly that no toolchain would make.

use std::fs;

use serde_json::json;
use wasm_encoder::{
    BlockType, CanonicalOption, CodeSection, ComponentBuilder, ComponentExportKind,
    ComponentTypeRef, ComponentValType, EntityType, ExportKind, ExportSection, Function,
    FunctionSection, ImportSection, InstanceType, MemorySection, MemoryType, Module, ModuleArg,
    PrimitiveValType, TypeSection, ValType,
};

use super::harness::Expect::{Done, Fails};
use super::harness::{Harness, pen};
use crate::support::Pen;

/// A module with one memory of `pages`, that exports `body` as `_start`. It may import `host.call`.
fn module(
    pages: u64,
    import: Option<&[ValType]>,
    parameters: &[ValType],
    body: &Function,
) -> Vec<u8> {
    let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
    types.ty().function(parameters.iter().copied(), []);
    if let Some(parameters) = import {
        types.ty().function(parameters.iter().copied(), []);
        imports.import("host", "call", EntityType::Function(1));
    }
    let memory = MemoryType {
        minimum: pages,
        maximum: Some(50_000),
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    let mut exports = ExportSection::new();
    exports.export("memory", ExportKind::Memory, 0).export(
        "_start",
        ExportKind::Func,
        imports.len(),
    );
    let mut module = Module::new();
    module
        .section(&types)
        .section(&imports)
        .section(FunctionSection::new().function(0));
    module
        .section(MemorySection::new().memory(memory))
        .section(&exports)
        .section(CodeSection::new().function(body));
    module.finish()
}

/// Exports the `_start` of a core instance as the function `run`.
fn exporting(
    mut component: ComponentBuilder,
    instance: u32,
    parameter: Option<ComponentValType>,
) -> Vec<u8> {
    let start = component.core_alias_export(None, instance, "_start", ExportKind::Func);
    let (ty, mut signature) = component.type_function(None);
    signature
        .params(parameter.map(|ty| ("value", ty)))
        .result(None);
    let run = component.lift_func(None, start, ty, []);
    component.export("run", ComponentExportKind::Func, run, None);
    component.finish()
}

fn nothing() -> Function {
    let mut body = Function::new([]);
    body.instructions().end();
    body
}

fn harness(config: &str, plugins: &[(&str, Vec<u8>)]) -> Harness {
    serving(pen(config), plugins)
}

fn serving(pen: Pen, plugins: &[(&str, Vec<u8>)]) -> Harness {
    plugins.iter().for_each(|(name, wasm)| {
        fs::write(pen.home.join(format!("plugins/{name}.wasm")), wasm).unwrap()
    });
    Harness::new(pen)
}

/// Every local lives through every branch, so compiling takes the square of `size`, in time and in memory.
fn tangle(size: u32) -> Vec<u8> {
    let mut body = Function::new([(size, ValType::I32)]);
    let mut code = body.instructions();
    for local in 0..size {
        code.local_get(local)
            .if_(BlockType::Empty)
            .memory_size(0)
            .local_set((local + 1) % size)
            .end();
    }
    code.end();
    module(1, None, &[], &body)
}

#[test]
fn a_module_that_is_slow_to_compile_is_stopped_once_and_harms_no_other() {
    let plugins = [("slow", tangle(40_000)), ("quick", tangle(10))];
    let mut tight = harness("limits.compile_memory = '128MiB'", &plugins);
    tight.expect("slow", json!({}), Fails("`compile_memory`"));
    tight.expect("quick", json!({}), Done(""));

    let mut hasty = harness("limits.compile_timeout = '300ms'", &plugins);
    hasty.expect("slow", json!({}), Fails("`compile_timeout`"));
    hasty.expect("quick", json!({}), Done(""));
    hasty.expect("slow", json!({}), Fails("not tried again"));
}

#[test]
fn a_straight_run_of_calls_to_the_host_is_timed_out() {
    let mut progress = InstanceType::new();
    let (number, string) = (
        ComponentValType::from(PrimitiveValType::F64),
        PrimitiveValType::String.into(),
    );
    progress.ty().defined_type().option(number);
    let parameters = [
        ("done", number),
        ("total", ComponentValType::Type(0)),
        ("message", string),
    ];
    progress.ty().function().params(parameters).result(None);
    progress.export("report", ComponentTypeRef::Func(1));

    let mut component = ComponentBuilder::default();
    let progress = component.type_instance(None, &progress);
    let progress = component.import(
        "toolpen:plugin/progress@1.0.0",
        ComponentTypeRef::Instance(progress),
    );
    let report = component.alias_export(progress, "report", ComponentExportKind::Func);
    let zeroes = component.core_module_raw(None, &module(256, None, &[], &nothing()));
    let zeroes = component.core_instantiate(None, zeroes, []);
    let zeroes = component.core_alias_export(None, zeroes, "memory", ExportKind::Memory);
    let report = component.lower_func(None, report, [CanonicalOption::Memory(zeroes)]);
    let host = component.core_instantiate_exports(None, [("call", ExportKind::Func, report)]);

    let mut body = Function::new([]);
    let mut code = body.instructions();
    for _ in 0..2000 {
        code.f64_const(0.0.into())
            .i32_const(0)
            .f64_const(0.0.into())
            .i32_const(0)
            .i32_const(16 << 20)
            .call(0);
    }
    code.end();
    let lowered = [
        ValType::F64,
        ValType::I32,
        ValType::F64,
        ValType::I32,
        ValType::I32,
    ];
    let main = component.core_module_raw(None, &module(0, Some(&lowered), &[], &body));
    let main = component.core_instantiate(None, main, [("host", ModuleArg::Instance(host))]);
    let mut harness = harness(
        "tools.straight_run.timeout = '200ms'",
        &[("straight", exporting(component, main, None))],
    );
    harness.expect("straight_run", json!({}), Fails("timed out after 200ms"));
}

#[test]
#[cfg(target_os = "linux")]
fn growth_past_a_guests_own_maximum_is_free_and_past_the_systems_is_explained() {
    let growing = |pages| {
        let mut body = Function::new([]);
        body.instructions()
            .i32_const(pages)
            .memory_grow(0)
            .drop()
            .end();
        module(1, None, &[], &body)
    };
    let mut harness = harness(
        "limits.memory = '3GiB'",
        &[("futile", growing(60_000)), ("greedy", growing(40_000))],
    );
    harness.expect("futile", json!({}), Done(""));
    harness.expect(
        "greedy",
        json!({}),
        Fails("the system would give it no more memory"),
    );
}

#[test]
fn a_small_type_cannot_have_a_vast_schema() {
    let nested = |depth| {
        let (mut component, mut ty) = (
            ComponentBuilder::default(),
            ComponentValType::from(PrimitiveValType::U8),
        );
        for _ in 0..depth {
            let (index, definition) = component.type_defined(None);
            definition.tuple([ty]);
            ty = ComponentValType::Type(index);
        }
        let main = component.core_module_raw(None, &module(0, None, &[ValType::I32], &nothing()));
        let main = component.core_instantiate(None, main, []);
        exporting(component, main, Some(ty))
    };
    // The shared cache would remember the verdict of an earlier build.
    let pen = Pen::new();
    fs::remove_file(pen.home.join("cache")).unwrap();
    let mut harness = serving(pen, &[("shallow", nested(2)), ("deep", nested(60))]);
    harness.client.tools();
    harness.expect("shallow_run", json!({"value": [[1]]}), Done("Done"));
    harness
        .pen
        .run(&["list"])
        .fails(0, "types that are too large");
}
