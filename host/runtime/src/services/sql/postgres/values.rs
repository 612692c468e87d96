//! Conversion between JSON and PostgreSQL's text for a value. Every type has such a text, and it
//! loses nothing.

use std::error::Error;

use bytes::BytesMut;
use serde_json::Value;
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::services::sql::rows::BoundedJson;

/// A decimal of this many digits survives being read as a double.
const EXACT_DIGITS: usize = 15;
/// Readers stop at a depth of 128, of which the reply takes some.
const MAX_DEPTH: usize = 100;

/// A parameter, which the server parses as whatever type the query needs.
#[derive(Debug)]
pub(super) struct Param<'a>(pub &'a Value);

/// A value of one of the types whose binary form is their text.
pub(super) struct Text<'a>(pub &'a str);

/// Writes a value as JSON's own kind of it where that is exact, and otherwise as its text.
pub(super) fn write(json: &mut BoundedJson, type_: &Type, text: Option<&str>) {
    let Some(text) = text else {
        return json.value(());
    };

    match (type_, type_.kind()) {
        (_, Kind::Domain(base)) => write(json, base, Some(text)),
        // Boxes are set apart by semicolons, and an array that does not start at 1 opens with its
        // bounds.
        (_, Kind::Array(item)) if text.starts_with('{') && *item != Type::BOX => {
            write_array(json, item, text)
        }
        (&Type::BOOL, _) => json.value(text == "t"),
        (&Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::OID, _)
            if let Ok(number) = text.parse() =>
        {
            json.integer(number)
        }
        (&Type::FLOAT4 | &Type::FLOAT8, _) if text.parse().is_ok_and(f64::is_finite) => {
            json.raw(text)
        }
        (&Type::JSON | &Type::JSONB, _) if survives_reading(text) => json.raw(text),
        _ => json.value(text),
    }
}

fn write_array(json: &mut BoundedJson, type_: &Type, text: &str) {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '{' => json.open(),
            '}' => json.close(),
            ',' => {}
            '"' => {
                let mut item = String::new();
                while let Some(c) = chars.next().filter(|&c| c != '"') {
                    item.extend(if c == '\\' { chars.next() } else { Some(c) });
                }
                write(json, type_, Some(&item));
            }
            first => {
                let rest = std::iter::from_fn(|| chars.next_if(|c| !matches!(c, ',' | '}')));
                let item: String = std::iter::once(first).chain(rest).collect();
                write(
                    json,
                    type_,
                    Some(item.as_str()).filter(|&item| item != "NULL"),
                );
            }
        }
    }
}

/// Whether an ordinary reader takes this JSON, and rounds none of its numbers.
fn survives_reading(json: &str) -> bool {
    let mut rest = json;
    let mut depth = 0_usize;

    while let Some(start) = rest.find(|c| matches!(c, '"' | '[' | ']' | '{' | '}' | '0'..='9')) {
        rest = &rest[start..];
        let length = match rest.as_bytes()[0] {
            b'"' => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
                let Some(Ok(_)) = strings.next() else {
                    return false;
                };
                strings.byte_offset()
            }
            b'[' | b'{' if depth == MAX_DEPTH => return false,
            b'[' | b'{' => {
                depth += 1;
                1
            }
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                1
            }
            _ => {
                let length = rest
                    .find(|c| !matches!(c, '0'..='9' | '.' | 'e' | 'E' | '+' | '-'))
                    .unwrap_or(rest.len());
                if !is_exact_as_double(&rest[..length]) {
                    return false;
                }
                length
            }
        };
        rest = &rest[length..];
    }
    true
}

fn is_exact_as_double(number: &str) -> bool {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let significant = mantissa.replace('.', "").trim_matches('0').len();

    significant == 0 || (significant <= EXACT_DIGITS && number.parse().is_ok_and(f64::is_normal))
}

/// The text that PostgreSQL parses as `value` of this type.
fn parameter_text(value: &Value, type_: &Type) -> String {
    match (value, type_.kind()) {
        (_, Kind::Domain(base)) => parameter_text(value, base),
        (Value::String(text), _) => text.clone(),
        (Value::Array(items), Kind::Array(item_type)) => {
            let items = items.iter().map(|item| match item {
                Value::Null => "NULL".into(),
                Value::Array(_) if !matches!(*item_type, Type::JSON | Type::JSONB) => {
                    parameter_text(item, type_)
                }
                _ => format!(
                    "\"{}\"",
                    parameter_text(item, item_type)
                        .replace('\\', r"\\")
                        .replace('"', "\\\"")
                ),
            });
            format!("{{{}}}", items.collect::<Vec<_>>().join(","))
        }
        _ => value.to_string(),
    }
}

impl ToSql for Param<'_> {
    fn to_sql(
        &self,
        type_: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        if self.0.is_null() {
            return Ok(IsNull::Yes);
        }

        out.extend_from_slice(parameter_text(self.0, type_).as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Text<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(str::from_utf8(raw)?))
    }

    fn accepts(type_: &Type) -> bool {
        matches!(*type_, Type::TEXT | Type::JSON | Type::XML)
    }
}
