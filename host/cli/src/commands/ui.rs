//! `toolpen ui`.

use std::io::{self, IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;
use tempfile::NamedTempFile;
use toolpen_mcp::{CancellationToken, Listener};
use toolpen_runtime::Host;

use crate::terminal::{note, print};
use crate::ui::App;

#[derive(clap::Args)]
pub struct Ui {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

impl Ui {
    pub async fn run(self, host: Host) -> Result<()> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, self.port.unwrap_or(0)));
        let (listener, data) = (Listener::bind(&host, address)?, host.home().data.clone());
        let app = App::new(host, listener.address())?;
        print(&app.entrance())?;
        let _launcher = (!self.no_open && io::stdout().is_terminal()).then(|| {
            open(&app.entrance(), &data).inspect_err(|_| note("Open this address in a browser."))
        });
        tokio::select! {
            () = listener.serve(app.router(), CancellationToken::new()) => Ok(()),
            interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        }
    }
}

/// Goes through a private file, because every user can read a command's arguments. It is in the data directory,
/// because a plugin can be granted the temporary one.
fn open(url: &str, data: &Path) -> io::Result<NamedTempFile> {
    let mut launcher = NamedTempFile::with_suffix_in(".html", data)?;
    write!(
        launcher,
        r#"<!DOCTYPE html><meta http-equiv="refresh" content="0;url={url}">"#
    )?;
    let mut opener = tokio::process::Command::new(if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    });
    opener
        .arg(launcher.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(launcher)
}
