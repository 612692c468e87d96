//! Plugins that were never written for Toolpen: components with plain typed exports, and WASI commands.

pub(super) mod command;
mod functions;
mod schema;
mod values;

pub(super) use self::functions::Functions;
use super::bindings::exports::toolpen::plugin::tools::{Part, Reply};

fn reply(media_type: &str, data: impl Into<Vec<u8>>) -> Reply {
    Reply {
        parts: vec![Part {
            media_type: media_type.into(),
            data: data.into(),
        }],
        meta: String::new(),
    }
}
