use super::percent_encode;
use crate::{Failure, Result};

/// A URL in the three parts that `wasi:http` takes. The host checks and normalises them.
#[derive(Debug, PartialEq)]
pub struct Address<'a> {
    pub secure: bool,
    pub authority: &'a str,
    pub path_and_query: String,
}

impl<'a> Address<'a> {
    pub fn parse(url: &'a str) -> Result<Self> {
        let (secure, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            _ => {
                return Err(Failure::new(
                    "invalid_request",
                    "the URL must start with https:// or http://",
                ));
            }
        };
        let rest = rest
            .split_once('#')
            .map_or(rest, |(before, _fragment)| before);
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let mut path_and_query = percent_encode(rest, |byte| {
            byte.is_ascii_graphic() && !b"\"<>`".contains(&byte)
        });
        if !path_and_query.starts_with('/') {
            path_and_query.insert(0, '/');
        }
        Ok(Self {
            secure,
            authority,
            path_and_query,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_and_its_fragment_stays_behind() {
        for (url, secure, authority, path) in [
            ("HTTPS://a.example", true, "a.example", "/"),
            ("http://[::1]:80?q=/", false, "[::1]:80", "/?q=/"),
            ("http://a.example#b/c", false, "a.example", "/"),
            (
                "https://a.example/é %20?b=\"c\"#d",
                true,
                "a.example",
                "/%C3%A9%20%20?b=%22c%22",
            ),
        ] {
            assert_eq!(
                Address::parse(url),
                Ok(Address {
                    secure,
                    authority,
                    path_and_query: path.into()
                })
            );
        }
    }

    #[test]
    fn other_schemes_are_refused() {
        for url in ["", "a.example/b", "ftp://a.example"] {
            assert_eq!(Address::parse(url).unwrap_err().code, "invalid_request");
        }
    }
}
