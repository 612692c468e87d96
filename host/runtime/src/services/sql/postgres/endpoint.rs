//! Where a server is and how to reach it, from its URL.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::either::Either;
use toolpen_policy::is_loopback;

use super::DatabaseConfigError;
use super::tls::{self, Trust};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TLS_HINT: &str = ". In its URL, the user can name the authority that signed the server's \
    certificate with `sslrootcert=FILE`, or choose less protection with `sslmode`";

type Socket = Either<TcpStream, UnixStream>;
type Handshake = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;

pub(super) struct Endpoint {
    pub config: Config,
    tls: MakeRustlsConnect,
}

impl Endpoint {
    pub fn parse(url: &str) -> Result<Self, DatabaseConfigError> {
        let (address, options) = url.split_once('?').unwrap_or((url, ""));

        // The driver knows neither the modes that verify nor `sslrootcert`.
        let mut mode = None;
        let mut roots = None;
        let mut others = Vec::new();
        for option in options.split('&') {
            match url::form_urlencoded::parse(option.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => roots = Some(value),
                Some(_) => others.push(option),
                None => {}
            }
        }

        // The driver's error is dropped, because it may quote the password.
        let mut config: Config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|_| DatabaseConfigError::MalformedUrl)?;
        if config.get_hosts().is_empty() {
            return Err(DatabaseConfigError::NoHost);
        }
        if config.get_application_name().is_none() {
            config.application_name("toolpen");
        }

        let (mode, verify) = match mode.as_deref() {
            Some("disable") => (SslMode::Disable, false),
            // Other clients would hand the password to whoever answered.
            None if roots.is_some() || !is_local(&config) => (SslMode::Require, true),
            None | Some("allow" | "prefer") => (SslMode::Prefer, false),
            Some("require") => (SslMode::Require, false),
            Some("verify-ca" | "verify-full") => (SslMode::Require, true),
            Some(_) => return Err(DatabaseConfigError::UnknownSslMode),
        };
        config.ssl_mode(mode);

        let trust = match roots.as_deref() {
            None if !verify => Trust::Anyone,
            None | Some("system") => Trust::System,
            Some(file) => Trust::File(file),
        };
        Ok(Self {
            config,
            tls: tls::connector(trust)?,
        })
    }

    /// What to add to the reason why a connection failed.
    pub fn hint(&self, why: &str) -> &'static str {
        if self.config.get_ssl_mode() == SslMode::Require && why.contains("TLS") {
            TLS_HINT
        } else {
            ""
        }
    }

    pub fn connect_timeout(&self) -> Duration {
        self.config
            .get_connect_timeout()
            .copied()
            .unwrap_or(CONNECT_TIMEOUT)
    }

    /// A socket to the host at `index`, and the means to start TLS on it.
    pub async fn dial(&self, index: usize) -> io::Result<(Socket, Handshake)> {
        let ports = self.config.get_ports();
        let port = ports
            .get(index)
            .or(ports.first())
            .copied()
            .unwrap_or(DEFAULT_PORT);

        let (socket, name) = match &self.config.get_hosts()[index] {
            Host::Tcp(name) => {
                let socket = match self.config.get_hostaddrs().get(index) {
                    Some(&address) => TcpStream::connect((address, port)).await?,
                    None => TcpStream::connect((name.as_str(), port)).await?,
                };
                socket.set_nodelay(true)?;
                (Either::Left(socket), name.as_str())
            }
            Host::Unix(directory) => {
                let path = directory.join(format!(".s.PGSQL.{port}"));
                (Either::Right(UnixStream::connect(path).await?), "localhost")
            }
        };

        let handshake = MakeTlsConnect::<Socket>::make_tls_connect(&mut self.tls.clone(), name);
        Ok((socket, handshake.map_err(io::Error::other)?))
    }
}

/// Whether every server that `config` may connect to is on this machine.
fn is_local(config: &Config) -> bool {
    let is_loopback_address = |address: &IpAddr| address.to_canonical().is_loopback();
    let is_local_host = |host: &Host| match host {
        Host::Tcp(name) => name.parse().map_or_else(
            |_| is_loopback(&url::Host::Domain(name)),
            |address| is_loopback_address(&address),
        ),
        Host::Unix(_) => true,
    };

    config.get_hosts().iter().all(is_local_host)
        && config.get_hostaddrs().iter().all(is_loopback_address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_local_only_if_all_of_its_servers_are() {
        let is = |servers: &str| is_local(&format!("postgres://u@{servers}").parse().unwrap());
        assert!(
            [
                "localhost/a",
                "127.0.0.1,[::1]:5433/a",
                "%2Frun%2Fpostgresql/a"
            ]
            .into_iter()
            .all(is)
        );
        assert!(
            ![
                "db.example.org/a",
                "localhost,10.0.0.1/a",
                "localhost/a?hostaddr=10.0.0.1"
            ]
            .into_iter()
            .any(is)
        );
    }
}
