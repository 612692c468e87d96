//! What a component says of itself without being compiled: its imports, exports and stamp.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{
    Chunk, ComponentAlias, ComponentExport, ComponentExternalKind, ComponentImport,
    ComponentOuterAliasKind, ComponentType, ComponentTypeRef, InstanceTypeDeclaration, Parser,
    Payload, TypeBounds,
};

use super::error::{MalformedWasm, PluginError};
use super::stamp::STAMP_SECTION;
use crate::services::provides_import;
use crate::types::plugin::PluginKind;

/// The start of the name of an SDK plugin's export.
const TOOLS_EXPORT: &str = "toolpen:plugin/tools@1.";
/// The start of the name of a WASI command's export.
const RUN_EXPORT: &str = "wasi:cli/run@0.2.";

#[derive(Default)]
pub(super) struct Sections<'a> {
    /// The stamped manifest, and where its whole section lies.
    pub stamp: Option<(&'a [u8], Range<usize>)>,
    pub kind: PluginKind,
    docs: &'a [u8],
    is_go: bool,
    unknown_import: Option<&'a str>,
    /// For each type, by its index, whether it is an interface that only names types.
    only_types: Vec<bool>,
}

impl<'a> Sections<'a> {
    /// Reads the outermost sections of `wasm`, or says why it is no plugin.
    pub fn read(wasm: &'a [u8]) -> Result<Self, PluginError> {
        if !wasm.starts_with(b"\0asm") {
            return Err(PluginError::NotWasm);
        }

        let sections = Self::parse(wasm).map_err(PluginError::Malformed)?;
        if let Some(import) = sections.unknown_import {
            return Err(PluginError::UnknownImport(import.into()));
        }

        if Parser::is_core_wasm(wasm) {
            if sections.kind != PluginKind::Command {
                return Err(PluginError::NoStart);
            }
            // Go's runtime calls back into the adapter while that is allocating, which traps.
            if sections.is_go {
                return Err(PluginError::PlainGoCommand);
            }
        }

        Ok(sections)
    }

    /// The doc comments of the component's WIT package, if its toolchain kept them.
    pub fn docs(&self) -> Value {
        // The section's first byte is a version.
        self.docs
            .get(1..)
            .and_then(|json| serde_json::from_slice(json).ok())
            .unwrap_or_default()
    }

    fn parse(wasm: &'a [u8]) -> Result<Self, MalformedWasm> {
        let mut sections = Self::default();
        let mut parser = Parser::new(0);
        let mut offset = 0;

        loop {
            let rest = wasm.get(offset..).ok_or(MalformedWasm::ModulePastEnd)?;
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                return Err(MalformedWasm::Truncated);
            };
            let extent = offset..offset + consumed;
            offset = extent.end;

            match payload {
                Payload::End(_) => return Ok(sections),
                // Nested modules and components are skipped.
                Payload::ModuleSection {
                    unchecked_range, ..
                }
                | Payload::ComponentSection {
                    unchecked_range, ..
                } => offset += unchecked_range.len(),
                payload => sections.record(payload, extent)?,
            }
        }
    }

    /// Takes what matters from one section, which lies at `extent` in the file.
    fn record(&mut self, payload: Payload<'a>, extent: Range<usize>) -> Result<(), MalformedWasm> {
        match payload {
            Payload::CustomSection(section) => match section.name() {
                STAMP_SECTION => self.stamp = Some((section.data(), extent)),
                "package-docs" => self.docs = section.data(),
                "go:buildid" => self.is_go = true,
                _ => {}
            },
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let module = import?.module;
                    if module != "wasi_snapshot_preview1" {
                        self.unknown_import.get_or_insert(module);
                    }
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    if export?.name == "_start" {
                        self.kind = PluginKind::Command;
                    }
                }
            }
            Payload::ComponentTypeSection(types) => {
                for ty in types {
                    self.only_types.push(has_only_types(&ty?));
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases {
                    if is_type_alias(&alias?) {
                        self.only_types.push(false);
                    }
                }
            }
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    self.record_import(&import?);
                }
            }
            Payload::ComponentExportSection(exports) => {
                for export in exports {
                    self.record_export(&export?);
                }
            }
            _ => {}
        }

        Ok(())
    }

    fn record_import(&mut self, import: &ComponentImport<'a>) {
        match import.ty {
            ComponentTypeRef::Type(_) => self.only_types.push(false),
            ComponentTypeRef::Instance(ty) if self.only_types.get(ty as usize) == Some(&true) => {}
            _ if provides_import(import.name.name) => {}
            _ => self.unknown_import = Some(import.name.name),
        }
    }

    fn record_export(&mut self, export: &ComponentExport<'a>) {
        if export.kind == ComponentExternalKind::Type {
            self.only_types.push(false);
        }

        let name = export.name.name;
        if name.starts_with(TOOLS_EXPORT) {
            self.kind = PluginKind::Sdk;
        } else if name.starts_with(RUN_EXPORT) && self.kind != PluginKind::Sdk {
            self.kind = PluginKind::Command;
        }
    }
}

fn is_type_alias(alias: &ComponentAlias) -> bool {
    match alias {
        ComponentAlias::InstanceExport { kind, .. } => *kind == ComponentExternalKind::Type,
        ComponentAlias::Outer { kind, .. } => *kind == ComponentOuterAliasKind::Type,
        _ => false,
    }
}

/// Whether `ty` is an interface that only names types. WIT turns `use types.{…}` into an import of
/// such an interface, which asks nothing of the host.
fn has_only_types(ty: &ComponentType) -> bool {
    let ComponentType::Instance(declarations) = ty else {
        return false;
    };

    declarations.iter().all(|declaration| match declaration {
        InstanceTypeDeclaration::Export { ty, .. } => {
            matches!(ty, ComponentTypeRef::Type(TypeBounds::Eq(_)))
        }
        _ => true,
    })
}

/// `wasm` with `manifest` as its stamp.
pub(super) fn stamped(mut wasm: Vec<u8>, manifest: &str) -> Vec<u8> {
    CustomSection {
        name: Cow::Borrowed(STAMP_SECTION),
        data: manifest.as_bytes().into(),
    }
    .append_to_component(&mut wasm);
    wasm
}
