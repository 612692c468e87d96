//! A real PostgreSQL in a temporary directory, on loopback, with TLS.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::Run;

/// The password of the role `reader`, which may in fact write: only the host keeps it from doing
/// so.
pub const PASSWORD: &str = "hunter2-sesame";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub port: u16,
    directory: tempfile::TempDir,
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let programs = versions.map(|version| version.path().join("bin"));
    programs
        .filter(|bin| bin.join("initdb").exists())
        .max()
        .unwrap_or_default()
        .join(name)
}

impl Postgres {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let server = Self {
            port,
            directory: tempfile::tempdir().unwrap(),
        };
        server.give_to_server_user("");
        let init = [
            "--username=admin",
            "--auth=trust",
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
        ];
        Run::of(server.command("initdb").args(init), b"").ok();

        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "Test CA");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["localhost".to_owned()])
            .unwrap()
            .signed_by(&key, &issuer)
            .unwrap();
        server.write("authority.pem", &issuer.pem());
        server.write("data/server.crt", &certificate.pem());
        server.write("data/server.key", &key.serialize_pem());
        server.write(
            "data/pg_hba.conf",
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256",
        );
        let settings = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nssl = on\nfsync = off\n\
                        timezone = 'UTC'\nmax_prepared_transactions = 1";
        server.write(
            "data/postgresql.conf",
            &format!("port = {port}\n{settings}"),
        );
        server.control("start");
        server.admin(&format!(
            "CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data, pg_write_all_data"
        ));
        server
    }

    pub fn url(&self) -> String {
        format!(
            "postgres://reader:{PASSWORD}@127.0.0.1:{}/postgres",
            self.port
        )
    }

    /// The certificate of the authority that signed the server's, for `localhost`.
    pub fn authority(&self) -> PathBuf {
        self.directory.path().join("authority.pem")
    }

    /// Runs `sql` as the superuser, and gives what it prints.
    pub fn admin(&self, sql: &str) -> String {
        let url = format!(
            "postgres://admin@127.0.0.1:{}/postgres?sslmode=disable",
            self.port
        );
        Run::of(
            Command::new(program("psql")).args(["-XAtq", "-c", sql, &url]),
            b"",
        )
        .ok()
        .trim()
        .to_owned()
    }

    /// `start`, `stop` or `restart`.
    pub fn control(&self, action: &str) {
        Run::of(
            self.command("pg_ctl")
                .args([action, "--wait", "--log=server.log"]),
            b"",
        )
        .ok();
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command
            .current_dir(self.directory.path())
            .env("PGDATA", self.directory.path().join("data"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.directory.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        self.give_to_server_user(name);
    }

    fn give_to_server_user(&self, name: &str) {
        if rustix::process::geteuid().is_root() {
            chown(self.directory.path().join(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self
            .command("pg_ctl")
            .args(["stop", "--mode=immediate"])
            .output();
    }
}
