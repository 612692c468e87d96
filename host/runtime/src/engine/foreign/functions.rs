//! A component's exported functions, each as a tool.

use std::collections::HashMap;

use serde_json::{Value, json};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Instance, Type, Val};
use wasmtime::{Store, format_err};

use super::schema::{Schemas, Unmappable};
use super::values;
use crate::engine::Invocation;
use crate::engine::reply::of_one_part;
use crate::services::{Failure, Guest, Reply};

/// What toolchains export for their own use.
const HIDDEN: [&str; 5] = ["wasi:", "wizer", "componentize", "exports", "cabi-"];

pub(in crate::engine) struct Functions {
    all: Vec<Function>,
    by_tool: HashMap<String, usize>,
}

struct Function {
    tool: String,
    /// The last part of its interface's name.
    interface: Option<String>,
    name: String,
    export: ComponentExportIndex,
    ty: ComponentFunc,
}

impl Functions {
    pub fn of(component: &Component) -> Self {
        let engine = component.engine();
        let mut all = Vec::new();
        let mut add = |interface: Option<&str>, name: &str, item| {
            let parent =
                interface.and_then(|interface| component.get_export_index(None, interface));
            if let (ComponentItem::ComponentFunc(ty), Some(export)) =
                (item, component.get_export_index(parent.as_ref(), name))
            {
                let interface = interface
                    .and_then(|full| full.split('@').next()?.rsplit('/').next())
                    .map(Into::into);
                all.push(Function {
                    tool: name.into(),
                    interface,
                    name: name.into(),
                    export,
                    ty,
                });
            }
        };
        let is_hidden = |name: &str| {
            HIDDEN
                .iter()
                .any(|hidden| name == *hidden || (*hidden != "exports" && name.starts_with(hidden)))
        };
        for (name, export) in component
            .component_type()
            .exports(engine)
            .filter(|(name, _)| !is_hidden(name))
        {
            match export.ty {
                ComponentItem::ComponentInstance(interface) => {
                    interface
                        .exports(engine)
                        .for_each(|(function, export)| add(Some(name), function, export.ty));
                }
                item => add(None, name, item),
            }
        }

        tell_apart(&mut all, |_, function| function.interface.clone());
        // Interfaces of two packages, or of two versions, can share their name too.
        tell_apart(&mut all, |index, _| Some(format!("export{index}")));
        Self {
            by_tool: all
                .iter()
                .enumerate()
                .map(|(index, function)| (function.tool.clone(), index))
                .collect(),
            all,
        }
    }

    /// Their manifest, and the words on each function that cannot be a tool. `docs` is the JSON of a `package-docs` section.
    pub fn manifest(&self, docs: &Value) -> (Value, Vec<String>) {
        let (mut tools, mut skipped) = (Vec::new(), Vec::new());
        let mut schemas = Schemas::default();
        for function in &self.all {
            match function.describe(&mut schemas, docs) {
                Ok(tool) => tools.push(tool),
                Err(Unmappable(what)) => skipped.push(format!(
                    "its export `{}` is no tool, because it has {what}. Export a function of plain values in its place",
                    function.name
                )),
            }
        }
        (
            json!({ "format": 1, "version": "0", "tools": tools }),
            skipped,
        )
    }

    pub async fn call(
        &self,
        instance: &Instance,
        store: &mut Store<Guest>,
        invocation: &Invocation<'_>,
    ) -> wasmtime::Result<Result<Reply, Failure>> {
        let function = self
            .by_tool
            .get(invocation.tool)
            .map(|&index| &self.all[index]);
        let found = function.and_then(|function| {
            Some((function, instance.get_func(&mut *store, function.export)?))
        });
        let (function, func) =
            found.ok_or_else(|| format_err!("it does not export `{}`", invocation.tool))?;

        let mut parameters = Vec::new();
        for (name, ty) in function.ty.params() {
            let Some(parameter) = values::from_json(invocation.arguments[name].clone(), &ty) else {
                return Ok(Err(Failure {
                    code: "invalid_arguments".into(),
                    message: format!("`{name}` does not fit its type"),
                }));
            };
            parameters.push(parameter);
        }
        let mut results = vec![Val::Bool(false); function.ty.results().len()];
        func.call_async(store, &parameters, &mut results).await?;

        let returned = match results.pop() {
            Some(Val::Result(returned)) => returned.map(|ok| ok.map(|ok| *ok)),
            plain => Ok(plain),
        };
        Ok(match returned {
            Ok(None) => Ok(of_one_part("text/plain", "Done.")),
            Ok(Some(Val::String(text))) => Ok(of_one_part("text/plain", text)),
            Ok(Some(value)) => Ok(of_one_part(
                "application/json",
                values::to_json(value).to_string(),
            )),
            Err(error) => {
                let message = match error.map(|error| values::to_json(*error)) {
                    Some(Value::String(text)) => text,
                    Some(other) => other.to_string(),
                    None => "It failed, and gave no reason.".into(),
                };
                Err(Failure {
                    code: "err".into(),
                    message,
                })
            }
        })
    }
}

/// Puts a prefix before each tool name that is not unique.
fn tell_apart(all: &mut [Function], prefix: impl Fn(usize, &Function) -> Option<String>) {
    let mut namesakes = HashMap::<String, usize>::new();
    all.iter()
        .for_each(|function| *namesakes.entry(function.tool.clone()).or_default() += 1);
    for (index, function) in all.iter_mut().enumerate() {
        if namesakes[&function.tool] > 1
            && let Some(prefix) = prefix(index, function)
        {
            function.tool = format!("{prefix}_{}", function.tool);
        }
    }
}

impl Function {
    fn describe(&self, schemas: &mut Schemas, docs: &Value) -> Result<Value, Unmappable> {
        let input = schemas.object(self.ty.params())?;
        let returned = match self.ty.results().next() {
            Some(Type::Result(result)) => {
                result.err().map(|error| schemas.of(&error)).transpose()?;
                result.ok()
            }
            plain => plain,
        };
        let description = self.doc_comment(docs).map_or_else(
            || format!("Calls the function `{}`.", self.name),
            Into::into,
        );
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
