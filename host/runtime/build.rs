//! Embeds the built-in plugins with their digests and stamps, so that no start-up reads them.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};
use wasmparser::{Parser, Payload};

use self::stamp::STAMP_SECTION;

#[path = "src/catalog/stamp.rs"]
mod stamp;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("builtin");
    println!("cargo::rerun-if-changed={}", directory.display());

    let mut files = fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.sort();

    let mut table = String::new();
    for file in files {
        let file_name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = file_name.strip_suffix(".wasm");
        let Some(name) = name.filter(|name| name.starts_with("toolpen-")) else {
            continue;
        };

        let wasm = fs::read(&file)?;
        let digest = Sha256::digest(&wasm);
        let stamp = read_stamp(&wasm).ok_or(format!("{name} has no stamp"))?;
        writeln!(
            table,
            "({name:?}, \"{digest:x}\", {stamp:?}, include_bytes!({file:?})),"
        )?;
    }

    let output = PathBuf::from(env::var("OUT_DIR")?).join("builtin.rs");
    fs::write(output, format!("&[{table}]"))?;
    Ok(())
}

fn read_stamp(wasm: &[u8]) -> Option<&str> {
    Parser::new(0)
        .parse_all(wasm)
        .find_map(|payload| match payload.ok()? {
            Payload::CustomSection(section) if section.name() == STAMP_SECTION => {
                str::from_utf8(section.data()).ok()
            }
            _ => None,
        })
}
