//! A function's parameter as a tool's argument.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, Expr, ExprLit, FnArg, Ident, Lit, Pat, Result, Type};

use crate::docs;

pub struct Parameter {
    /// The argument's name. The context has none.
    pub name: Option<Ident>,
    /// Its field in the struct of all arguments.
    pub field: TokenStream,
    /// The function that gives its default, if it has one.
    pub default: TokenStream,
    /// What to pass to the function, given the variables `arguments` and `context`.
    pub value: TokenStream,
}

impl Parameter {
    /// Reads `input` and takes its attributes, which the compiler would refuse there.
    pub fn take(input: &mut FnArg, arguments: &Ident, context: &Ident) -> Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(
                input,
                "a tool is a free function, without `self`",
            ));
        };
        let attributes = std::mem::take(&mut input.attrs);
        if is_context(&input.ty) {
            return Ok(Self {
                name: None,
                field: quote!(),
                default: quote!(),
                value: quote!(#context),
            });
        }
        let Pat::Ident(pattern) = &*input.pat else {
            return Err(Error::new_spanned(
                &input.pat,
                "give this argument a plain name",
            ));
        };
        let name = &pattern.ident;
        let (ty, value) = match &*input.ty {
            Type::Reference(reference) => {
                let borrowed = &reference.elem;
                (
                    quote!(<#borrowed as ::std::borrow::ToOwned>::Owned),
                    quote!(&#arguments.#name),
                )
            }
            owned => (quote!(#owned), quote!(#arguments.#name)),
        };

        let (mut field, mut default, mut bounds) = (quote!(), quote!(), Vec::new());
        let description = docs::description(&attributes);
        if !description.is_empty() {
            field.extend(quote!(#[schemars(description = #description)]));
        }
        for attribute in attributes
            .iter()
            .filter(|attribute| !attribute.path().is_ident("doc"))
        {
            if !attribute.path().is_ident("arg") {
                field.extend(quote!(#attribute));
                continue;
            }
            attribute.parse_nested_meta(|option| {
                let (key, setting) = (&option.path, option.value()?.parse::<Expr>()?);
                if key.is_ident("min") || key.is_ident("max") {
                    bounds.push(quote!(#key = #setting));
                } else if key.is_ident("default") {
                    let function = format_ident!("__default_{name}");
                    let (path, setting) = (function.to_string(), owned(&setting));
                    default = quote!(fn #function() -> #ty { #setting });
                    field.extend(quote!(#[serde(default = #path)]));
                } else {
                    return Err(option.error("expected `default`, `min` or `max`"));
                }
                Ok(())
            })?;
        }
        if !bounds.is_empty() {
            field.extend(quote!(#[schemars(range(#(#bounds),*))]));
        }
        field.extend(quote!(#name: #ty,));
        Ok(Self {
            name: Some(name.clone()),
            field,
            default,
            value,
        })
    }
}

fn is_context(ty: &Type) -> bool {
    let Type::Reference(reference) = ty else {
        return false;
    };
    let Type::Path(named) = &*reference.elem else {
        return false;
    };
    named
        .path
        .segments
        .last()
        .is_some_and(|last| last.ident == "Context")
}

/// Lets a string literal be the default of a `String` or a `PathBuf`.
fn owned(value: &Expr) -> TokenStream {
    match value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => quote!(#text.into()),
        other => quote!(#other),
    }
}
