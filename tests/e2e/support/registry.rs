//! A real OCI registry in a temporary directory, on loopback.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Pen, eventually};

pub const PASSWORD: &str = "open sesame";
/// The user `publisher`, with the bcrypt hash of `PASSWORD`.
const HTPASSWD: &str = "publisher:$2b$04$sJI/8CM87O4yIL/lhDdV0OEaKf644pFofk4ZiTVtBKHdUXtidHrMK\n";

pub struct Registry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    server: Child,
    directory: tempfile::TempDir,
}

impl Registry {
    /// Open to everybody.
    pub fn start() -> Self {
        Self::launch(false)
    }

    /// Refuses whoever has not logged in with `PASSWORD`.
    pub fn with_password() -> Self {
        Self::launch(true)
    }

    fn launch(has_password: bool) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = |name| directory.path().join(name);
        let storage = json!({"filesystem": {"rootdirectory": path("data")}});
        let mut config =
            json!({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}});
        if has_password {
            fs::write(path("htpasswd"), HTPASSWD).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "tests", "path": path("htpasswd")}});
        }
        fs::write(path("config.yml"), config.to_string()).unwrap();
        let log = path("log");
        let mut command = Command::new("docker-registry");
        command
            .arg("serve")
            .arg(path("config.yml"))
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap());
        let server = command
            .spawn()
            .expect("`tests/run tools` installs docker-registry");
        let mut registry = Self {
            host: String::new(),
            server,
            directory,
        };
        registry.host = eventually(|| {
            let log = fs::read_to_string(&log).unwrap();
            assert!(registry.server.try_wait().unwrap().is_none(), "{log}");
            Some(
                log.split_once("listening on ")?
                    .1
                    .split_once('"')?
                    .0
                    .to_owned(),
            )
        });
        registry
    }

    /// The reference of `NAME:TAG` or `NAME@DIGEST` in this registry.
    pub fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.host)
    }

    /// Does for `pen` what `docker login` would.
    pub fn log_in(&self, pen: &Pen, password: &str) {
        let auth = BASE64_STANDARD.encode(format!("publisher:{password}"));
        let docker = pen.root.join("docker");
        fs::create_dir_all(&docker).unwrap();
        fs::write(
            docker.join("config.json"),
            json!({"auths": {&self.host: {"auth": auth}}}).to_string(),
        )
        .unwrap();
    }

    /// The file in which the registry keeps a manifest, config or layer.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hash = digest.trim().strip_prefix("sha256:").unwrap();
        self.directory.path().join(format!(
            "data/docker/registry/v2/blobs/sha256/{}/{hash}/data",
            &hash[..2]
        ))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
