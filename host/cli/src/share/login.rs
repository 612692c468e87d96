//! Logging in to a registry with Docker's credentials.
//!
//! oci-client would send the password to any URL that a registry names, even over plain HTTP, and read a reply of any size.

use std::slice;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::{AUTHORIZATION, HeaderMap, WWW_AUTHENTICATE};
use http_auth::ChallengeParser;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use url::Url;

use super::download::{Downloader, check_redirect};

const REPLY_LIMIT: u64 = 1 << 20;

pub struct Login {
    pub credentials: RegistryAuth,
    /// Where the registry sends those who need a token.
    token_server: Option<Url>,
}

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    /// Asks the registry `host`, at `origin`, how to log in. Fails if that would expose the password.
    pub async fn to(host: &str, origin: &Url) -> Result<Self> {
        let credentials = credentials(host)?;
        let headers = Downloader::new(origin, HeaderMap::new())?
            .headers(origin.join("/v2/")?)
            .await?;
        Ok(Self {
            credentials,
            token_server: token_server(origin, &headers)?,
        })
    }

    /// The headers with which `repository` can be read.
    pub async fn for_pulling(&self, repository: &str) -> Result<HeaderMap> {
        let password = match &self.credentials {
            RegistryAuth::Basic(user, password) => authorization(
                "Basic",
                &BASE64_STANDARD.encode(format!("{user}:{password}")),
            )?,
            _ => HeaderMap::new(),
        };
        let Some(mut url) = self.token_server.clone() else {
            return Ok(password);
        };
        url.query_pairs_mut()
            .append_pair("scope", &format!("repository:{repository}:pull"));
        let reply = Downloader::new(&url, password)?
            .get(url, REPLY_LIMIT)
            .await
            .context("its token server")?;
        let token = serde_json::from_slice(&reply)
            .ok()
            .and_then(|it: TokenReply| it.token.or(it.access_token));
        authorization("Bearer", &token.context("its token server gave no token")?)
    }
}

fn authorization(scheme: &str, value: &str) -> Result<HeaderMap> {
    Ok(HeaderMap::from_iter([(
        AUTHORIZATION,
        format!("{scheme} {value}").try_into()?,
    )]))
}

fn token_server(origin: &Url, headers: &HeaderMap) -> Result<Option<Url>> {
    let challenges = headers
        .get_all(WWW_AUTHENTICATE)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut challenges = challenges.flat_map(ChallengeParser::new).flatten();
    let Some(bearer) = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(None);
    };
    let parameter = |name| {
        bearer
            .params
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.to_unescaped())
    };
    let mut url: Url = parameter("realm")
        .and_then(|realm| realm.parse().ok())
        .context("it names no token server")?;
    check_redirect(slice::from_ref(origin), &url)
        .context("the token server that it names is not safe to log in to")?;
    if let Some(service) = parameter("service") {
        url.query_pairs_mut().append_pair("service", &service);
    }
    Ok(Some(url))
}

fn credentials(host: &str) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
    };
    let server = if host == "index.docker.io" {
        "https://index.docker.io/v1/"
    } else {
        host
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => {
            bail!(
                "Docker holds an identity token for {host}. Run `docker login {host}` with a user name and password"
            )
        }
        // A helper fails when it holds nothing for the host, and public plugins need nothing.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(error) => bail!(
            "cannot read Docker's credentials for {host}: {error}. Check Docker's config.json"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_only_where_a_redirect_could() {
        let server = |realm: &str| {
            let challenge = format!(r#"Basic realm="r", Bearer realm="{realm}",service="a b""#);
            let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, challenge.try_into().unwrap())]);
            token_server(&"https://example.org".parse().unwrap(), &headers)
        };
        assert_eq!(
            server("https://example.net/t").unwrap().unwrap().as_str(),
            "https://example.net/t?service=a+b"
        );
        assert!(
            ["http://example.org/t", "http://localhost/t", "/t"]
                .iter()
                .all(|realm| server(realm).is_err())
        );
    }
}
