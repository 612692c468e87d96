//! Conversion between JSON and WIT values, as `schema` describes them.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// Converts `json` to a value of the type `ty`. Gives `None` if it does not fit, which the schema
/// has ruled out for all but the edges of number ranges.
pub(super) fn from_json(json: Value, ty: &Type) -> Option<Val> {
    Some(match (ty, json) {
        (Type::Bool, json) => Val::Bool(deserialize(json)?),
        (Type::S8, json) => Val::S8(deserialize(json)?),
        (Type::U8, json) => Val::U8(deserialize(json)?),
        (Type::S16, json) => Val::S16(deserialize(json)?),
        (Type::U16, json) => Val::U16(deserialize(json)?),
        (Type::S32, json) => Val::S32(deserialize(json)?),
        (Type::U32, json) => Val::U32(deserialize(json)?),
        (Type::S64, json) => Val::S64(deserialize(json)?),
        (Type::U64, json) => Val::U64(deserialize(json)?),
        (Type::Float32, json) => Val::Float32(deserialize(json)?),
        (Type::Float64, json) => Val::Float64(deserialize(json)?),
        (Type::Char, json) => Val::Char(deserialize(json)?),
        (Type::String, json) => Val::String(deserialize(json)?),
        (Type::Enum(_), json) => Val::Enum(deserialize(json)?),
        (Type::Flags(_), json) => Val::Flags(deserialize(json)?),
        (Type::List(list), Value::Array(items)) => {
            let ty = list.ty();
            Val::List(
                items
                    .into_iter()
                    .map(|item| from_json(item, &ty))
                    .collect::<Option<_>>()?,
            )
        }
        (Type::Tuple(tuple), Value::Array(items)) => Val::Tuple(
            items
                .into_iter()
                .zip(tuple.types())
                .map(|(item, ty)| from_json(item, &ty))
                .collect::<Option<_>>()?,
        ),
        (Type::Record(record), Value::Object(mut members)) => {
            let fields = record.fields().map(|field| {
                let member = members.swap_remove(field.name).unwrap_or_default();
                Some((field.name.into(), from_json(member, &field.ty)?))
            });
            Val::Record(fields.collect::<Option<_>>()?)
        }
        (Type::Option(_), Value::Null) => Val::Option(None),
        (Type::Option(option), json) => Val::Option(payload(json, Some(option.ty()))?),
        (Type::Variant(variant), json) => {
            let (name, json) = case(json)?;
            let ty = variant.cases().find(|case| case.name == name)?.ty;
            Val::Variant(name, payload(json, ty)?)
        }
        (Type::Result(result), json) => Val::Result(match case(json)? {
            (name, json) if name == "ok" => Ok(payload(json, result.ok())?),
            (_, json) => Err(payload(json, result.err())?),
        }),
        _ => return None,
    })
}

fn deserialize<T: DeserializeOwned>(json: Value) -> Option<T> {
    serde_json::from_value(json).ok()
}

/// The name and payload of a variant's case.
fn case(json: Value) -> Option<(String, Value)> {
    match json {
        Value::String(name) => Some((name, Value::Null)),
        Value::Object(members) => members.into_iter().next(),
        _ => None,
    }
}

/// The payload of a case, which is `Some(None)` when the case has no type.
fn payload(json: Value, ty: Option<Type>) -> Option<Option<Box<Val>>> {
    ty.map_or(Some(None), |ty| {
        from_json(json, &ty).map(|value| Some(Box::new(value)))
    })
}

pub(super) fn to_json(value: Val) -> Value {
    let case = |name: &str, payload: Option<Box<Val>>| {
        payload.map_or_else(|| name.into(), |inner| json!({ name: to_json(*inner) }))
    };
    let number = |float: f64| {
        if float.is_finite() {
            float.into()
        } else {
            float.to_string().into()
        }
    };

    match value {
        Val::Bool(inner) => inner.into(),
        Val::S8(inner) => inner.into(),
        Val::U8(inner) => inner.into(),
        Val::S16(inner) => inner.into(),
        Val::U16(inner) => inner.into(),
        Val::S32(inner) => inner.into(),
        Val::U32(inner) => inner.into(),
        Val::S64(inner) => inner.into(),
        Val::U64(inner) => inner.into(),
        // The conversion goes through its digits, so that 0.1 does not become 0.10000000149011612.
        Val::Float32(inner) => number(inner.to_string().parse().unwrap_or(f64::NAN)),
        Val::Float64(inner) => number(inner),
        Val::Char(inner) => inner.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Flags(names) => names.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, to_json(field)))
            .collect(),
        Val::Option(some) => some.map_or(Value::Null, |inner| to_json(*inner)),
        Val::Variant(name, payload) => case(&name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        // A function with any other type is no tool.
        _ => Value::Null,
    }
}
