//! The Codex patch format.

mod finder;
mod parse;
mod update;

pub use parse::parse;
pub use update::update;

/// The strict form of what [`parse`] reads, for models whose output can be constrained.
pub const GRAMMAR: &str = r#"start: "*** Begin Patch\n" section+ "*** End Patch" "\n"?

section: add | delete | update
add: "*** Add File: " PATH "\n" ADDED*
delete: "*** Delete File: " PATH "\n"
update: "*** Update File: " PATH "\n" (move chunks? | chunks)
move: "*** Move to: " PATH "\n"

chunks: ANCHOR* lines (ANCHOR+ lines)*
lines: (KEPT | REMOVED | ADDED)+ "*** End of File\n"?

PATH: /[^\n]+/
ANCHOR: /@@( [^\n]+)?\n/
KEPT: / [^\n]*\n/
REMOVED: /-[^\n]*\n/
ADDED: /\+[^\n]*\n/
"#;

/// What a patch does to one file.
pub enum Section<'a> {
    Add {
        path: &'a str,
        content: String,
    },
    Delete {
        path: &'a str,
    },
    Update {
        path: &'a str,
        move_to: Option<&'a str>,
        chunks: Vec<Chunk<'a>>,
    },
}

/// A run of changed lines with their context.
#[derive(Default)]
pub struct Chunk<'a> {
    /// The line of the patch that opens it, counting from 1.
    number: usize,
    /// Lines that come before it in the file, in order.
    anchors: Vec<&'a str>,
    lines: Vec<(Role, &'a str)>,
    /// How many of the last lines are wholly empty, and so may be only a gap in the patch.
    padding: usize,
    at_end: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Kept,
    Removed,
    Added,
}
