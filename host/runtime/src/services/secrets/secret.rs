//! A secret with its value, ready to be sent and to be redacted.

use http::{HeaderName, HeaderValue};
use memchr::memmem::Finder;
use url::{Origin, Url};

use super::SecretError;
use super::binding::{Binding, is_printable};
use super::forms::{MIN_LENGTH, forms};

/// Servers refuse headers long before this.
pub(super) const MAX_LENGTH: usize = 16 * 1024;

/// A secret with its value. The type has no `Debug` and no `Serialize`, so that its value cannot be
/// logged by accident.
pub(crate) struct Secret {
    name: String,
    origin: Origin,
    header: (HeaderName, HeaderValue),
    /// Every spelling of the value that is redacted.
    pub(super) forms: Vec<Finder<'static>>,
}

impl Secret {
    pub(super) fn new(name: &str, binding: &Binding, value: &str) -> Result<Self, SecretError> {
        let value = checked_value(name, value)?;
        let line = binding.header.template.replacen("{}", value, 1);
        let mut sent = HeaderValue::from_str(&line)
            .map_err(|_| SecretError::ValueNotAHeader(name.to_owned()))?;
        sent.set_sensitive(true);

        Ok(Self {
            name: name.to_owned(),
            origin: binding.origin.0.clone(),
            header: (binding.header.name.clone(), sent),
            forms: forms(value, &line)
                .iter()
                .map(|form| Finder::new(form).into_owned())
                .collect(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether `url` has exactly the scheme, host and port that the secret is bound to.
    pub fn is_for(&self, url: &Url) -> bool {
        url.origin() == self.origin
    }

    /// The header that carries the value, marked as sensitive.
    pub fn header(&self) -> (HeaderName, HeaderValue) {
        self.header.clone()
    }
}

/// `text` without the byte order mark and the line ending that a file adds, if it can be sent and
/// redacted.
pub(super) fn checked_value<'a>(name: &str, text: &'a str) -> Result<&'a str, SecretError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let value = text
        .strip_suffix("\r\n")
        .or_else(|| text.strip_suffix('\n'))
        .unwrap_or(text);

    if value.len() < MIN_LENGTH {
        return Err(SecretError::ValueTooShort(name.to_owned()));
    }
    if value.len() > MAX_LENGTH {
        return Err(SecretError::ValueTooLong(name.to_owned()));
    }
    // Servers trim and recode anything else, and would echo it in a form that is not known.
    if !is_printable(value) || value.trim() != value {
        return Err(SecretError::ValueNotPrintable(name.to_owned()));
    }

    Ok(value)
}
