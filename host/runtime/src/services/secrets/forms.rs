//! The spellings in which an ordinary server echoes a value.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The shortest form that is redacted. Anything shorter would turn up in text that has nothing to
/// do with it.
pub(super) const MIN_LENGTH: usize = 8;

/// The characters that JSON encoders write as `\u00XX`: none for most, and then the sets of Go,
/// Gson and .NET.
const JSON_CODED: [&str; 4] = ["", "<>&", "<>&='", "<>&'+`\""];

/// The punctuation that URL encoders leave as it is.
const URL_KEPT: [&str; 7] = [
    "-._",
    "-._~",
    "-._*",
    "-._~/",
    "-._!*()",
    "-._~!*'()",
    "-._~!*'();/?:@&=+$,#",
];

/// What HTML escapers replace besides `&`, `<` and `>`.
const HTML_ENTITIES: [&[(char, &str)]; 10] = [
    &[],
    &[('"', "&quot;")],
    &[('"', "&quot;"), ('\'', "&#39;")],
    &[('"', "&quot;"), ('\'', "&#039;")],
    &[('"', "&quot;"), ('\'', "&#x27;")],
    &[('"', "&quot;"), ('\'', "&apos;")],
    &[
        ('"', "&quot;"),
        ('\'', "&#x27;"),
        ('=', "&#x3D;"),
        ('`', "&#x60;"),
    ],
    &[
        ('"', "&quot;"),
        ('\'', "&#39;"),
        ('=', "&#x3D;"),
        ('`', "&#x60;"),
        ('/', "&#x2F;"),
    ],
    &[('"', "&#34;"), ('\'', "&#39;")],
    &[('"', "&#34;"), ('\'', "&#39;"), ('+', "&#43;")],
];

/// Every form of `value`, which is sent as part of the header value `line`.
pub(super) fn forms(value: &str, line: &str) -> BTreeSet<String> {
    let mut plain = basic_credentials(line);
    plain.push(value.to_owned());
    plain.retain(|text| text.len() >= MIN_LENGTH);

    let mut forms = BTreeSet::new();
    for text in plain {
        forms.extend(json(&text).chain(percent(&text)).chain(html(&text)));
        for encoded in base64(&text) {
            forms.insert(encoded.replace('+', "-").replace('/', "_"));
            forms.extend(json(&encoded));
        }
        forms.insert(text);
    }
    forms
}

/// The `user:password` of a Basic header and each half of it, since either can be the key.
fn basic_credentials(line: &str) -> Vec<String> {
    let basic = line
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    let decoded = basic.and_then(|(_, encoded)| {
        STANDARD_NO_PAD
            .decode(encoded.trim_matches([' ', '=']))
            .ok()
    });
    let Some(decoded) = decoded else {
        return Vec::new();
    };

    let pair = String::from_utf8_lossy(&decoded);
    pair.splitn(2, ':')
        .chain([&*pair])
        .map(str::to_owned)
        .collect()
}

fn json(text: &str) -> impl Iterator<Item = String> {
    let escaped = JSON_CODED.into_iter().flat_map(move |coded| {
        [false, true].map(|upper| {
            escape(text, |c| match c {
                _ if coded.contains(c) => Some(if upper {
                    format!("\\u{:04X}", u32::from(c))
                } else {
                    format!("\\u{:04x}", u32::from(c))
                }),
                '"' | '\\' => Some(format!("\\{c}")),
                _ => None,
            })
        })
    });
    escaped.flat_map(|form| [form.replace('/', "\\/"), form])
}

fn percent(text: &str) -> impl Iterator<Item = String> {
    let escaped = URL_KEPT.into_iter().flat_map(move |kept| {
        let mut upper = String::new();
        let mut lower = String::new();
        for c in text.chars() {
            if c.is_ascii_alphanumeric() || kept.contains(c) {
                upper.push(c);
                lower.push(c);
            } else {
                let encoded =
                    utf8_percent_encode(c.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC).to_string();
                upper += &encoded;
                lower += &encoded.to_ascii_lowercase();
            }
        }
        [upper, lower]
    });
    escaped.flat_map(|form| [form.replace("%20", "+"), form])
}

fn html(text: &str) -> impl Iterator<Item = String> {
    HTML_ENTITIES.into_iter().map(move |more| {
        escape(text, |c| {
            let mut entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;")]
                .iter()
                .chain(more);
            entities
                .find(|(plain, _)| *plain == c)
                .map(|(_, entity)| (*entity).to_owned())
        })
    })
}

/// `text` encoded alone, and the characters that depend on `text` alone when it is encoded inside a
/// longer text, at each of three offsets.
fn base64(text: &str) -> impl Iterator<Item = String> {
    let inside = (0..3).map(move |offset| {
        let encoded = STANDARD.encode(" ".repeat(offset) + text);
        encoded[(offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6].to_owned()
    });
    inside.chain([STANDARD.encode(text), STANDARD_NO_PAD.encode(text)])
}

fn escape(text: &str, replacement: impl Fn(char) -> Option<String>) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match replacement(c) {
            Some(replacement) => escaped.push_str(&replacement),
            None => escaped.push(c),
        }
    }
    escaped
}
