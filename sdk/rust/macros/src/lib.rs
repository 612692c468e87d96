//! The macros of `toolpen-sdk`. Use them through that crate.

mod docs;
mod options;
mod parameter;
mod plugin;
mod tool;

use proc_macro::TokenStream;
use syn::punctuated::Punctuated;
use syn::{Error, ItemFn, Path, Token, parse_macro_input};

/// Makes a function a tool, and leaves it callable as it is.
///
/// Its doc comment is the tool's description. Each parameter is an argument, described by its
/// own doc comment, except that a `&Context` receives the call's context.
///
/// | Option | Meaning |
/// |---|---|
/// | `capabilities("read:{path}", ..)` | What the tool may be granted |
/// | `approval = "reason"` | Ask before every call |
/// | `approval(reason = "..", when(method = ["POST"]))` | Ask for these argument values |
/// | `name = ".."` | A name other than the function's |
/// | `strict`, `defer_loading` | Hints for model APIs |
/// | `grammar(syntax = "lark", definition = "..")` | The grammar of freeform input |
///
/// A parameter takes `#[arg(default = 20, min = 1, max = 100)]`, and the field attributes of
/// `serde` and `schemars`.
#[proc_macro_attribute]
pub fn tool(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut options = options::Options::default();
    let parser = syn::meta::parser(|option| options.parse(&option));
    parse_macro_input!(attribute with parser);
    let function = parse_macro_input!(item as ItemFn);
    tool::expand(&options, function)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Exports tools as a plugin: `plugin!(first, module::second);`.
///
/// Name each tool by the path where it is defined. The plugin's version and description are
/// the crate's. This also defines `PLUGIN`, through which a test can call tools with JSON.
#[proc_macro]
pub fn plugin(input: TokenStream) -> TokenStream {
    let tools = parse_macro_input!(input with Punctuated::<Path, Token![,]>::parse_terminated);
    plugin::expand(tools).into()
}
