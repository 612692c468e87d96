//! What stands between the brackets of `#[tool(..)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::{Expr, LitStr, Result, Token, parenthesized};

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    /// Members of the tool's manifest entry, in the syntax of `json!`.
    pub members: Vec<TokenStream>,
    /// The arguments that the options refer to, each of which must exist.
    pub mentioned: Vec<LitStr>,
}

impl Options {
    pub fn parse(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let key = key(option)?.value();
        let value = match key.as_str() {
            "name" => {
                self.name = Some(option.value()?.parse()?);
                return Ok(());
            }
            "capabilities" => self.capabilities(option)?,
            "approval" => self.approval(option)?,
            "grammar" => grammar(option)?,
            "strict" | "defer_loading" if option.input.peek(Token![=]) => value(option)?,
            "strict" | "defer_loading" => quote!(true),
            _ => {
                return Err(
                    option.error("expected `capabilities`, `approval`, `name`, `strict`, `defer_loading` or `grammar`")
                );
            }
        };
        self.members.push(quote!(#key: #value));
        Ok(())
    }

    fn capabilities(&mut self, option: &ParseNestedMeta) -> Result<TokenStream> {
        let list;
        parenthesized!(list in option.input);
        let capabilities = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
        for capability in &capabilities {
            if let Some((_, rest)) = capability.value().split_once('{')
                && let Some((argument, _)) = rest.split_once('}')
            {
                self.mentioned
                    .push(LitStr::new(argument, capability.span()));
            }
        }
        Ok(quote!([#capabilities]))
    }

    fn approval(&mut self, option: &ParseNestedMeta) -> Result<TokenStream> {
        if option.input.peek(Token![=]) {
            let reason = value(option)?;
            return Ok(quote!({ "reason": #reason }));
        }
        let (mut reason, mut when) = (None, None);
        option.parse_nested_meta(|field| {
            match key(&field)?.value().as_str() {
                "reason" => reason = Some(value(&field)?),
                "when" => when = Some(self.when(&field)?),
                _ => return Err(field.error("expected `reason` or `when`")),
            }
            Ok(())
        })?;
        let reason = reason.ok_or_else(|| option.error("add `reason = \"..\"`"))?;
        Ok(quote!({ "reason": #reason, #when }))
    }

    fn when(&mut self, field: &ParseNestedMeta) -> Result<TokenStream> {
        let mut conditions = Vec::new();
        field.parse_nested_meta(|condition| {
            let argument = key(&condition)?;
            conditions.push(match condition.value()?.parse()? {
                Expr::Array(values) => quote!(#argument: #values),
                value => quote!(#argument: [#value]),
            });
            self.mentioned.push(argument);
            Ok(())
        })?;
        Ok(quote!("when": { #(#conditions),* }))
    }
}

fn grammar(option: &ParseNestedMeta) -> Result<TokenStream> {
    let (mut syntax, mut definition) = (None, None);
    option.parse_nested_meta(|field| {
        match key(&field)?.value().as_str() {
            "syntax" => syntax = Some(value(&field)?),
            "definition" => definition = Some(value(&field)?),
            _ => return Err(field.error("expected `syntax` or `definition`")),
        }
        Ok(())
    })?;
    let (syntax, definition) = syntax
        .zip(definition)
        .ok_or_else(|| option.error("give both `syntax` and `definition`"))?;
    Ok(quote!({ "syntax": #syntax, "definition": #definition }))
}

fn key(option: &ParseNestedMeta) -> Result<LitStr> {
    let ident = option.path.require_ident()?;
    Ok(LitStr::new(&ident.unraw().to_string(), ident.span()))
}

fn value(option: &ParseNestedMeta) -> Result<TokenStream> {
    let value: Expr = option.value()?.parse()?;
    Ok(quote!(#value))
}
