//! Every call runs in a fresh instance, under limits of time and memory. One bad plugin harms no other call.

mod crafted;
mod escapes;
mod harness;
mod limits;
mod neighbours;
mod schemas;
