//! Setting up and checking an installation, and reading the files that other programs save.

mod doctor;
mod real_files;
mod setup;
