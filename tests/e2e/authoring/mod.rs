//! Starting, building and testing a plugin's project.

mod languages;
mod projects;
