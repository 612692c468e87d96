//! A [`Plugin`] as the component's `toolpen:plugin/tools` export.

use std::marker::PhantomData;

use crate::{Context, Failure, Plugin, Reply, Result};
use bindings::exports::toolpen::plugin::tools as wit;

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin",
        pub_export_macro: true,
        default_bindings_module: "::toolpen_sdk::__private::bindings",
    });
}

/// Names the plugin to export, since the bindings take a type and not a value.
pub trait Exported {
    /// The plugin.
    const PLUGIN: &Plugin;
}

/// The export for the plugin that `P` names.
pub struct Export<P>(PhantomData<P>);

impl<P: Exported> wit::Guest for Export<P> {
    fn describe() -> String {
        P::PLUGIN.describe()
    }

    fn call(tool: String, arguments: String, context: String) -> Result<wit::Reply, wit::Failure> {
        enter(&context)
            .and_then(|context| P::PLUGIN.call(&tool, &arguments, &context))
            .map(lower)
            .map_err(|Failure { code, message }| wit::Failure { code, message })
    }
}

/// Reads the context and changes into its workspace, so that relative paths start there.
fn enter(context: &str) -> Result<Context> {
    let context: Context = serde_json::from_str(context)?;
    if let Some(workspace) = context.workspace() {
        std::env::set_current_dir(workspace)
            .map_err(|error| Failure::from(error).about("cannot enter the workspace"))?;
    }
    Ok(context)
}

fn lower(Reply { parts, meta }: Reply) -> wit::Reply {
    let parts = parts.into_iter().map(|part| wit::Part {
        media_type: part.media_type,
        data: part.data,
    });
    wit::Reply {
        parts: parts.collect(),
        meta,
    }
}
