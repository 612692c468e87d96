//! What a component says of itself without being compiled: its imports, exports and stamp.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{
    Chunk, ComponentAlias, ComponentExternalKind, ComponentOuterAliasKind, ComponentType,
    ComponentTypeRef, InstanceTypeDeclaration, Parser, Payload, TypeBounds,
};

use crate::services::provides_import;
use crate::types::plugin::PluginKind;

/// The custom section that holds the manifest.
const STAMP: &str = "toolpen-manifest";
const TOOLS: &str = "toolpen:plugin/tools@1.";
const RUN: &str = "wasi:cli/run@0.2.";

#[derive(Default)]
pub(super) struct Sections<'a> {
    /// The stamped manifest, and where its whole section lies.
    pub stamp: Option<(&'a [u8], Range<usize>)>,
    pub kind: PluginKind,
    docs: &'a [u8],
    is_go: bool,
    unknown_import: Option<&'a str>,
}

impl<'a> Sections<'a> {
    /// Reads the outermost sections of `wasm`, or says why it is no plugin.
    pub fn read(wasm: &'a [u8]) -> Result<Self, String> {
        if !wasm.starts_with(b"\0asm") {
            return Err("it is not a WebAssembly file".into());
        }
        let mut sections =
            Self::walk(wasm).map_err(|error| format!("it is cut short or damaged: {error}"))?;
        if let Some(import) = sections.unknown_import.take() {
            return Err(format!(
                "it imports `{import}`, which Toolpen does not provide. Build it for WASI 0.2 or preview 1 alone"
            ));
        }
        match Parser::is_core_wasm(wasm) {
            true if sections.kind != PluginKind::Command => {
                Err("it is a core module with no `_start`. Build it as a WASI command, or as a component".into())
            }
            // Go's runtime calls back into the adapter while the adapter is allocating, which traps.
            true if sections.is_go => {
                Err("a plain Go command cannot run here. Build it with the Go SDK: `toolpen new NAME --lang go`".into())
            }
            _ => Ok(sections),
        }
    }

    /// The doc comments of its WIT package, where its toolchain kept them. The first byte is a version.
    pub fn docs(&self) -> Value {
        self.docs
            .get(1..)
            .and_then(|json| serde_json::from_slice(json).ok())
            .unwrap_or_default()
    }

    fn walk(wasm: &'a [u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let mut sections = Self::default();
        let mut parser = Parser::new(0);
        let mut offset = 0;
        // For each type, by its index, whether it is an interface that only names types.
        let mut only_types = Vec::new();
        loop {
            let rest = wasm
                .get(offset..)
                .ok_or("a module runs past the end of the file")?;
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                return Err("it ends too soon".into());
            };
            let extent = offset..offset + consumed;
            offset = extent.end;
            match payload {
                Payload::End(_) => return Ok(sections),
                Payload::CustomSection(section) if section.name() == "package-docs" => {
                    sections.docs = section.data()
                }
                Payload::CustomSection(section) if section.name() == "go:buildid" => {
                    sections.is_go = true
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let module = Some(import?.module)
                            .filter(|&module| module != "wasi_snapshot_preview1");
                        sections.unknown_import = sections.unknown_import.or(module);
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        if export?.name == "_start" {
                            sections.kind = PluginKind::Command;
                        }
                    }
                }
                Payload::ModuleSection {
                    unchecked_range, ..
                }
                | Payload::ComponentSection {
                    unchecked_range, ..
                } => {
                    offset += unchecked_range.len();
                }
                Payload::CustomSection(section) if section.name() == STAMP => {
                    sections.stamp = Some((section.data(), extent))
                }
                Payload::ComponentTypeSection(types) => {
                    for ty in types {
                        only_types.push(has_only_types(&ty?));
                    }
                }
                Payload::ComponentAliasSection(aliases) => {
                    for alias in aliases {
                        if let ComponentAlias::InstanceExport {
                            kind: ComponentExternalKind::Type,
                            ..
                        }
                        | ComponentAlias::Outer {
                            kind: ComponentOuterAliasKind::Type,
                            ..
                        } = alias?
                        {
                            only_types.push(false);
                        }
                    }
                }
                Payload::ComponentImportSection(imports) => {
                    for import in imports {
                        let import = import?;
                        match import.ty {
                            ComponentTypeRef::Type(_) => only_types.push(false),
                            ComponentTypeRef::Instance(ty)
                                if only_types.get(ty as usize) == Some(&true) => {}
                            _ if provides_import(import.name.name) => {}
                            _ => sections.unknown_import = Some(import.name.name),
                        }
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        only_types
                            .extend((export.kind == ComponentExternalKind::Type).then_some(false));
                        match export.name.name {
                            name if name.starts_with(TOOLS) => sections.kind = PluginKind::Sdk,
                            name if name.starts_with(RUN) && sections.kind != PluginKind::Sdk => {
                                sections.kind = PluginKind::Command
                            }
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

/// WIT turns `use types.{…}` into an import of such an interface, which asks nothing of the host.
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
        name: Cow::Borrowed(STAMP),
        data: manifest.as_bytes().into(),
    }
    .append_to_component(&mut wasm);
    wasm
}
