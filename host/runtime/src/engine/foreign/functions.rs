//! A component's exported functions, each as a tool.

use std::collections::HashMap;

use serde_json::{Value, json};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Instance, Type, Val};
use wasmtime::{Store, format_err};

use super::schema::{Schemas, Unmappable};
use super::{ForeignError, values};
use crate::engine::Invocation;
use crate::engine::reply::of_one_part;
use crate::services::{Guest, Reply};

pub(in crate::engine) struct Functions {
    all: Vec<Function>,
    /// Each function's position in `all`, by the name of its tool.
    by_tool: HashMap<String, usize>,
}

struct Function {
    tool: String,
    /// The last part of the name of the interface that exports the function.
    interface: Option<String>,
    name: String,
    export: ComponentExportIndex,
    ty: ComponentFunc,
}

impl Functions {
    pub fn of(component: &Component) -> Self {
        let engine = component.engine();
        let mut all = Vec::new();

        for (name, export) in component.component_type().exports(engine) {
            if is_toolchain_export(name) {
                continue;
            }

            match export.ty {
                ComponentItem::ComponentInstance(interface) => {
                    for (function, export) in interface.exports(engine) {
                        all.extend(Function::new(component, Some(name), function, export.ty));
                    }
                }
                item => all.extend(Function::new(component, None, name, item)),
            }
        }

        prefix_duplicates(&mut all, |_, function| function.interface.clone());
        // Interfaces of two packages, or of two versions, can share their name too.
        prefix_duplicates(&mut all, |index, _| Some(format!("export{index}")));

        let by_tool = all
            .iter()
            .enumerate()
            .map(|(index, function)| (function.tool.clone(), index))
            .collect();
        Self { all, by_tool }
    }

    /// The manifest of these functions, and a message for each one that cannot be a tool. `docs` is
    /// the JSON of a `package-docs` section.
    pub fn manifest(&self, docs: &Value) -> (Value, Vec<String>) {
        let mut tools = Vec::new();
        let mut skipped = Vec::new();
        let mut schemas = Schemas::default();

        for function in &self.all {
            match function.describe(&mut schemas, docs) {
                Ok(tool) => tools.push(tool),
                Err(Unmappable(what)) => skipped.push(format!(
                    "its export `{}` is no tool, because it has {what}. \
                     Export a function of plain values in its place",
                    function.name
                )),
            }
        }

        let manifest = json!({ "format": 1, "version": "0", "tools": tools });
        (manifest, skipped)
    }

    pub async fn call(
        &self,
        instance: &Instance,
        store: &mut Store<Guest>,
        invocation: &Invocation<'_>,
    ) -> Result<Reply, ForeignError> {
        let not_exported = || format_err!("it does not export `{}`", invocation.tool);
        let index = self.by_tool.get(invocation.tool).ok_or_else(not_exported)?;
        let function = &self.all[*index];
        let func = instance
            .get_func(&mut *store, function.export)
            .ok_or_else(not_exported)?;

        let mut parameters = Vec::new();
        for (name, ty) in function.ty.params() {
            let Some(parameter) = values::from_json(invocation.arguments[name].clone(), &ty) else {
                let message = format!("`{name}` does not fit its type");
                return Err(ForeignError::failed("invalid_arguments", message));
            };
            parameters.push(parameter);
        }

        let mut results = vec![Val::Bool(false); function.ty.results().len()];
        func.call_async(store, &parameters, &mut results).await?;

        match results.pop() {
            Some(Val::Result(Ok(value))) => Ok(reply_of(value.map(|value| *value))),
            Some(Val::Result(Err(error))) => Err(failure_of(error.map(|error| *error))),
            plain => Ok(reply_of(plain)),
        }
    }
}

/// Whether a toolchain made this export for its own use.
fn is_toolchain_export(name: &str) -> bool {
    const PREFIXES: [&str; 4] = ["wasi:", "wizer", "componentize", "cabi-"];

    name == "exports" || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The reply for the value that a function returned, if it returns one.
fn reply_of(value: Option<Val>) -> Reply {
    match value {
        None => of_one_part("text/plain", "Done."),
        Some(Val::String(text)) => of_one_part("text/plain", text),
        Some(value) => of_one_part("application/json", values::to_json(value).to_string()),
    }
}

/// The failure for the `err` case of a function's result.
fn failure_of(error: Option<Val>) -> ForeignError {
    let message = match error.map(values::to_json) {
        Some(Value::String(text)) => text,
        Some(other) => other.to_string(),
        None => "It failed, and gave no reason.".into(),
    };

    ForeignError::failed("err", message)
}

/// Puts a prefix before each tool name that is not unique.
fn prefix_duplicates(all: &mut [Function], prefix: impl Fn(usize, &Function) -> Option<String>) {
    let mut counts = HashMap::<String, usize>::new();
    for function in &*all {
        *counts.entry(function.tool.clone()).or_default() += 1;
    }

    for (index, function) in all.iter_mut().enumerate() {
        if counts[&function.tool] > 1
            && let Some(prefix) = prefix(index, function)
        {
            function.tool = format!("{prefix}_{}", function.tool);
        }
    }
}

impl Function {
    /// The export `name` of `interface`, or of the component itself, if `item` is a function.
    fn new(
        component: &Component,
        interface: Option<&str>,
        name: &str,
        item: ComponentItem,
    ) -> Option<Self> {
        let ComponentItem::ComponentFunc(ty) = item else {
            return None;
        };

        let parent = interface.and_then(|interface| component.get_export_index(None, interface));
        let export = component.get_export_index(parent.as_ref(), name)?;
        let short_name = interface.and_then(|full| full.split('@').next()?.rsplit('/').next());

        Some(Self {
            tool: name.into(),
            interface: short_name.map(Into::into),
            name: name.into(),
            export,
            ty,
        })
    }

    /// The function's entry in a manifest.
    fn describe(&self, schemas: &mut Schemas, docs: &Value) -> Result<Value, Unmappable> {
        let input = schemas.object(self.ty.params())?;
        let returned = match self.ty.results().next() {
            Some(Type::Result(result)) => {
                // The error's type has no place in the manifest, but it must be mappable too.
                result.err().map(|error| schemas.of(&error)).transpose()?;
                result.ok()
            }
            plain => plain,
        };

        let description = match self.doc_comment(docs) {
            Some(comment) => comment.into(),
            None => format!("Calls the function `{}`.", self.name),
        };
        let mut tool =
            json!({ "name": self.tool, "description": description, "input_schema": input });
        if let Some(structured) = returned.filter(|ty| !matches!(ty, Type::String)) {
            tool["output_schema"] = schemas.of_output(&structured)?;
        }

        Ok(tool)
    }

    fn doc_comment<'a>(&self, docs: &'a Value) -> Option<&'a str> {
        let worlds = docs["worlds"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, world)| world);
        let mut lists = worlds
            .chain([docs])
            .flat_map(|scope| match &self.interface {
                Some(name) => [
                    &scope["interface_exports"][name]["funcs"],
                    &scope["interfaces"][name]["funcs"],
                ],
                None => [&scope["func_exports"], &scope["funcs"]],
            });

        lists.find_map(|list| {
            list[&self.name]
                .as_str()
                .or_else(|| list[&self.name]["docs"].as_str())
        })
    }
}
