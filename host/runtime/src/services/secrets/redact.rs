//! Replacing secrets' values with `[secret NAME]`.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue};
use memchr::memmem::Finder;

use super::Secret;

/// Removes some secrets' values, in every known form, in one pass per form. A redactor is cheap to
/// make and to clone.
#[derive(Clone)]
pub(crate) struct Redactor(Arc<[Arc<Secret>]>);

/// The next place where one form of a secret occurs.
struct Match<'a> {
    start: usize,
    form: &'a Finder<'static>,
    name: &'a str,
}

impl Redactor {
    /// A redactor for `secrets`, or `None` when there is nothing to remove.
    pub fn of(secrets: &[Arc<Secret>]) -> Option<Self> {
        (!secrets.is_empty()).then(|| Self(secrets.into()))
    }

    /// Redacts `bytes`. The result borrows exactly when there was nothing to replace.
    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(bytes, |_| bytes.len()).0
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(redacted) => String::from_utf8_lossy(&redacted).into_owned().into(),
        }
    }

    /// Redacts the values, and drops each header whose name holds a secret.
    pub fn headers(&self, headers: &HeaderMap) -> HeaderMap {
        let redact = |value: &HeaderValue| match self.bytes(value.as_bytes()) {
            Cow::Borrowed(_) => Some(value.clone()),
            Cow::Owned(redacted) => HeaderValue::from_bytes(&redacted).ok(),
        };
        let kept = headers
            .iter()
            .filter(|(name, _)| !self.occurs_in_name(name));

        let mut redacted = HeaderMap::new();
        for (name, value) in kept.filter_map(|(name, value)| Some((name, redact(value)?))) {
            // Unlike `append`, this cannot panic on a full map.
            if redacted.try_append(name, value).is_err() {
                break;
            }
        }
        redacted
    }

    /// Redacts a body however it is split, holding back only what could be the start of a value.
    ///
    /// An error ends the stream, and what was held back is dropped.
    pub fn stream<E: Send, S: Stream<Item = Result<Bytes, E>> + Send>(
        &self,
        chunks: S,
    ) -> impl Stream<Item = Result<Bytes, E>> + Send + use<E, S> {
        let start = Some((self.clone(), Box::pin(chunks), Bytes::new()));
        let redacted = stream::unfold(start, |state| async move {
            let (redactor, mut chunks, mut held) = state?;
            loop {
                match chunks.next().await {
                    Some(Ok(chunk)) => {
                        let ready = redactor.advance(&mut held, chunk);
                        if !ready.is_empty() {
                            return Some((Ok(ready), Some((redactor, chunks, held))));
                        }
                    }
                    Some(Err(error)) => return Some((Err(error), None)),
                    None if held.is_empty() => return None,
                    None => return Some((Ok(redactor.bytes(&held).into_owned().into()), None)),
                }
            }
        });
        redacted.fuse()
    }

    /// What can be released now that `chunk` follows `held`. The rest becomes `held`.
    fn advance(&self, held: &mut Bytes, chunk: Bytes) -> Bytes {
        let input = if held.is_empty() {
            chunk
        } else {
            [&held[..], &chunk].concat().into()
        };

        let (ready, used) = self.replace(&input, |from| self.first_partial(&input, from));
        *held = input.slice(used..);
        match ready {
            Cow::Borrowed(_) => input.slice(..used),
            Cow::Owned(redacted) => redacted.into(),
        }
    }

    /// Replaces matches, leftmost and then longest first, and says how much of `input` it used.
    /// `stop` gives the first position, at or after its argument, that cannot be decided yet.
    fn replace<'a>(
        &self,
        input: &'a [u8],
        stop: impl Fn(usize) -> usize,
    ) -> (Cow<'a, [u8]>, usize) {
        let mut matches: Vec<_> = self
            .forms()
            .filter_map(|(name, form)| {
                Some(Match {
                    start: form.find(input)?,
                    form,
                    name,
                })
            })
            .collect();

        let mut output = Vec::new();
        let mut done = 0;
        let mut end = stop(0);
        while let Some(next) = matches
            .iter()
            .min_by_key(|found| (found.start, Reverse(found.form.needle().len())))
            && next.start < end
        {
            for piece in [
                &input[done..next.start],
                b"[secret ",
                next.name.as_bytes(),
                b"]",
            ] {
                output.extend_from_slice(piece);
            }
            done = next.start + next.form.needle().len();
            if done > end {
                end = stop(done);
            }

            // Only the forms that were overtaken search again, so that no text is searched twice.
            matches.retain_mut(|found| {
                if found.start >= done {
                    return true;
                }
                let Some(offset) = found.form.find(&input[done..]) else {
                    return false;
                };
                found.start = done + offset;
                true
            });
        }

        if output.is_empty() {
            return (input[..end].into(), end);
        }
        output.extend_from_slice(&input[done..end]);
        (output.into(), end)
    }

    /// The first position, at or after `from`, where a form begins that the end of `input` cuts
    /// off.
    fn first_partial(&self, input: &[u8], from: usize) -> usize {
        let partials = self.forms().filter_map(|(_, form)| {
            let form = form.needle();
            let tail = from.max((input.len() + 1).saturating_sub(form.len()));
            let mut starts =
                memchr::memchr_iter(*form.first()?, &input[tail..]).map(|offset| tail + offset);
            starts.find(|&start| form.starts_with(&input[start..]))
        });
        partials.min().unwrap_or(input.len())
    }

    /// Whether a form occurs in `name`, in any case. Header names arrive in lower case, whatever
    /// the server sent.
    fn occurs_in_name(&self, name: &HeaderName) -> bool {
        let name = name.as_str().as_bytes();
        let mut forms = self.forms().map(|(_, form)| form.needle());
        forms.any(|form| {
            name.windows(form.len())
                .any(|window| window.eq_ignore_ascii_case(form))
        })
    }

    fn forms(&self) -> impl Iterator<Item = (&str, &Finder<'static>)> {
        self.0
            .iter()
            .flat_map(|secret| secret.forms.iter().map(|form| (secret.name(), form)))
    }
}

#[cfg(test)]
mod tests;
