//! The repository's manual and committed binaries match its code.

mod built_files;
mod docs;
