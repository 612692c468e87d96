//! The expansion of `#[tool]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Ident, ItemFn, LitStr, Result};

use crate::docs;
use crate::options::Options;
use crate::parameter::Parameter;

/// The constant that stands beside `function`, for `plugin!` to find.
pub fn constant(function: &Ident) -> Ident {
    format_ident!("__tool_{function}", span = function.span())
}

pub fn expand(options: &Options, mut function: ItemFn) -> Result<TokenStream> {
    if let Some(keyword) = function.sig.asyncness {
        return Err(Error::new_spanned(
            keyword,
            "a tool cannot be async: block inside it instead",
        ));
    }
    // Hygienic, so that they cannot hide a tool of the same name.
    let arguments = Ident::new("arguments", Span::mixed_site());
    let context = Ident::new("context", Span::mixed_site());
    let inputs = function.sig.inputs.iter_mut();
    let parameters = inputs
        .map(|input| Parameter::take(input, &arguments, &context))
        .collect::<Result<Vec<_>>>()?;
    for mentioned in &options.mentioned {
        require_argument(mentioned, &parameters)?;
    }

    let (visibility, ident) = (&function.vis, &function.sig.ident);
    let constant = constant(ident);
    let name = options
        .name
        .as_ref()
        .map_or_else(|| ident.unraw().to_string(), LitStr::value);
    let description = docs::description(&function.attrs);
    let members = &options.members;
    let fields = parameters.iter().map(|parameter| &parameter.field);
    let defaults = parameters.iter().map(|parameter| &parameter.default);
    let values = parameters.iter().map(|parameter| &parameter.value);
    let any_values = parameters.iter().map(|_| quote!(__sdk::any_value()));

    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_upper_case_globals)]
        #visibility const #constant: ::toolpen_sdk::__private::Tool = {
            use ::toolpen_sdk::__private as __sdk;

            #[derive(__sdk::serde::Deserialize, __sdk::schemars::JsonSchema)]
            #[serde(crate = "::toolpen_sdk::__private::serde", deny_unknown_fields)]
            #[serde(expecting = "an object of arguments")]
            #[schemars(crate = "::toolpen_sdk::__private::schemars")]
            struct __Arguments { #(#fields)* }
            #(#defaults)*

            __sdk::Tool {
                name: #name,
                describe: || __sdk::with_schemas::<__Arguments, _>(
                    __sdk::serde_json::json!({
                        "name": #name, "description": #description, #(#members),*
                    }),
                    || #ident(#(#any_values),*),
                ),
                call: |#arguments, #context| {
                    let #arguments: __Arguments = __sdk::parse_arguments(#arguments)?;
                    ::toolpen_sdk::IntoReply::into_reply(#ident(#(#values),*))
                },
            }
        };
    })
}

fn require_argument(name: &LitStr, parameters: &[Parameter]) -> Result<()> {
    let wanted = name.value();
    let mut names = parameters
        .iter()
        .filter_map(|parameter| parameter.name.as_ref());
    if names.any(|name| name.unraw() == wanted) {
        return Ok(());
    }
    Err(Error::new(
        name.span(),
        format!("this tool has no argument `{wanted}`"),
    ))
}
