//! Logging in to a registry with Docker's credentials.
//!
//! This is not left to oci-client, which would send the password to any URL that a registry names,
//! even over plain HTTP, and would read a reply of any size.

use std::slice;

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::{AUTHORIZATION, HeaderMap, InvalidHeaderValue, WWW_AUTHENTICATE};
use http_auth::{ChallengeParser, ChallengeRef};
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use url::Url;

use super::download::{DownloadError, Downloader};
use crate::source::{UnsafeUrl, check_redirect};

const TOKEN_REPLY_LIMIT: u64 = 1 << 20;

/// Logging in to a registry failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// Docker has only an identity token for this registry, which is not supported.
    #[error(
        "Docker holds an identity token for {0}. \
         Run `docker login {0}` with a user name and password"
    )]
    IdentityToken(String),
    /// Docker's credentials for this registry cannot be read.
    #[error("cannot read Docker's credentials for {0}: {1}. Check Docker's config.json")]
    Credentials(String, CredentialRetrievalError),
    /// The registry did not say how to log in.
    #[error(transparent)]
    Challenge(DownloadError),
    /// The registry wants a token, and does not say where to get one.
    #[error("it names no token server")]
    NoTokenServer,
    /// Sending the password to the token server would expose it.
    #[error("the token server that it names is not safe to log in to")]
    UnsafeTokenServer(#[source] UnsafeUrl),
    /// The request for a token failed.
    #[error("its token server")]
    TokenRequest(#[source] DownloadError),
    /// The token server's reply holds no token.
    #[error("its token server gave no token")]
    NoToken,
    /// The token cannot be sent in a header.
    #[error("its token is not valid")]
    InvalidToken(#[from] InvalidHeaderValue),
}

pub(super) struct Login {
    pub credentials: RegistryAuth,
    /// Where the registry sends the clients that need a token.
    token_server: Option<Url>,
}

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    /// Asks the registry `host`, at `origin`, how to log in.
    pub async fn discover(host: &str, origin: &Url) -> Result<Self, LoginError> {
        let credentials = docker_credentials(host)?;

        let mut api_root = origin.clone();
        api_root.set_path("/v2/");
        let headers = Downloader::new(origin, HeaderMap::new())
            .map_err(LoginError::Challenge)?
            .headers(api_root)
            .await
            .map_err(LoginError::Challenge)?;

        Ok(Self {
            credentials,
            token_server: token_server(origin, &headers)?,
        })
    }

    /// The headers with which `repository` can be read.
    pub async fn pull_headers(&self, repository: &str) -> Result<HeaderMap, LoginError> {
        let basic = match &self.credentials {
            RegistryAuth::Basic(user, password) => {
                let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
                authorization("Basic", &encoded)?
            }
            _ => HeaderMap::new(),
        };
        let Some(mut url) = self.token_server.clone() else {
            return Ok(basic);
        };

        url.query_pairs_mut()
            .append_pair("scope", &format!("repository:{repository}:pull"));
        let reply = Downloader::new(&url, basic)
            .map_err(LoginError::TokenRequest)?
            .get(url, TOKEN_REPLY_LIMIT)
            .await
            .map_err(LoginError::TokenRequest)?;

        let token = serde_json::from_slice::<TokenReply>(&reply)
            .ok()
            .and_then(|reply| reply.token.or(reply.access_token))
            .ok_or(LoginError::NoToken)?;
        authorization("Bearer", &token)
    }
}

fn authorization(scheme: &str, value: &str) -> Result<HeaderMap, LoginError> {
    let value = format!("{scheme} {value}").try_into()?;
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

/// The URL that the registry's `Bearer` challenge names, if the registry makes such a challenge.
fn token_server(origin: &Url, headers: &HeaderMap) -> Result<Option<Url>, LoginError> {
    let bearer = headers
        .get_all(WWW_AUTHENTICATE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(ChallengeParser::new)
        .flatten()
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let Some(bearer) = bearer else {
        return Ok(None);
    };

    let mut url: Url = parameter(&bearer, "realm")
        .and_then(|realm| realm.parse().ok())
        .ok_or(LoginError::NoTokenServer)?;
    check_redirect(slice::from_ref(origin), &url).map_err(LoginError::UnsafeTokenServer)?;

    if let Some(service) = parameter(&bearer, "service") {
        url.query_pairs_mut().append_pair("service", &service);
    }
    Ok(Some(url))
}

/// The last parameter of a name counts, because oci-client takes that one when it pushes.
fn parameter(challenge: &ChallengeRef, name: &str) -> Option<String> {
    challenge
        .params
        .iter()
        .rfind(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.to_unescaped())
}

fn docker_credentials(host: &str) -> Result<RegistryAuth, LoginError> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
    };

    let server = match host {
        "index.docker.io" => "https://index.docker.io/v1/",
        _ => host,
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => Err(LoginError::IdentityToken(host.to_owned())),
        // A helper fails when it holds nothing for the host, and public plugins need nothing.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(error) => Err(LoginError::Credentials(host.to_owned(), error)),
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
        for realm in ["http://example.org/t", "http://localhost/t", "/t"] {
            assert!(server(realm).is_err(), "{realm}");
        }
    }
}
