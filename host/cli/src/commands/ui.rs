//! `toolpen ui`.

use std::io::{self, IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use tempfile::NamedTempFile;
use tokio::time::timeout;
use toolpen_mcp::{CancellationToken, Listener};
use toolpen_runtime::Host;

use crate::terminal::{note, print};
use crate::ui::App;

/// How long the requests in flight may take to finish after Ctrl-C.
const GRACE: Duration = Duration::from_secs(2);
/// The program that opens a file in the user's browser.
const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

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
        let listener = Listener::bind(&host, address)?;
        let app = App::new(host.clone(), listener.address())?;

        let url = app.login_url();
        print(&url)?;

        // The browser may read this file at any time, so it is kept until the server stops.
        let _redirect_file = if self.no_open || !io::stdout().is_terminal() {
            None
        } else {
            open_browser(&url, &host.home().data)
                .inspect_err(|_| note("Open this address in a browser."))
                .ok()
        };

        let shutdown = CancellationToken::new();
        let serving = tokio::spawn(listener.serve(app.router(), shutdown.clone()));
        tokio::signal::ctrl_c().await?;

        shutdown.cancel();
        let _ = timeout(GRACE, serving).await;
        host.flush().await;
        Ok(())
    }
}

/// Opens `url` through a private file that redirects to it, and returns that file.
///
/// The URL holds the token, and every user can read a command's arguments. The file is in the data
/// directory because a plugin can be granted the temporary directory.
fn open_browser(url: &str, data_directory: &Path) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_suffix_in(".html", data_directory)?;
    write!(
        file,
        r#"<!DOCTYPE html><meta http-equiv="refresh" content="0;url={url}">"#
    )?;

    tokio::process::Command::new(OPENER)
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(file)
}
