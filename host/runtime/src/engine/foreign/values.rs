//! Between JSON and WIT values, as `schema` describes them.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// `None` if it does not fit, which the schema has ruled out for all but the edges of number ranges.
pub(super) fn from_json(json: Value, ty: &Type) -> Option<Val> {
    Some(match (ty, json) {
        (Type::Bool, json) => Val::Bool(plain(json)?),
        (Type::S8, json) => Val::S8(plain(json)?),
        (Type::U8, json) => Val::U8(plain(json)?),
        (Type::S16, json) => Val::S16(plain(json)?),
        (Type::U16, json) => Val::U16(plain(json)?),
        (Type::S32, json) => Val::S32(plain(json)?),
        (Type::U32, json) => Val::U32(plain(json)?),
        (Type::S64, json) => Val::S64(plain(json)?),
        (Type::U64, json) => Val::U64(plain(json)?),
        (Type::Float32, json) => Val::Float32(plain(json)?),
        (Type::Float64, json) => Val::Float64(plain(json)?),
        (Type::Char, json) => Val::Char(plain(json)?),
        (Type::String, json) => Val::String(plain(json)?),
        (Type::Enum(_), json) => Val::Enum(plain(json)?),
        (Type::Flags(_), json) => Val::Flags(plain(json)?),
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
                Some((
                    field.name.into(),
                    from_json(
                        members.swap_remove(field.name).unwrap_or_default(),
                        &field.ty,
                    )?,
                ))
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

fn plain<T: DeserializeOwned>(json: Value) -> Option<T> {
    serde_json::from_value(json).ok()
}

fn case(json: Value) -> Option<(String, Value)> {
    match json {
        Value::String(name) => Some((name, Value::Null)),
        Value::Object(members) => members.into_iter().next(),
        _ => None,
    }
}

fn payload(json: Value, ty: Option<Type>) -> Option<Option<Box<Val>>> {
    ty.map_or(Some(None), |ty| {
        from_json(json, &ty).map(|value| Some(Box::new(value)))
    })
}

pub(super) fn to_json(value: Val) -> Value {
    let case = |name: &str, payload: Option<Box<Val>>| {
        payload.map_or_else(|| name.into(), |it| json!({ name: to_json(*it) }))
    };
    let number = |float: f64| {
        if float.is_finite() {
            float.into()
        } else {
            float.to_string().into()
        }
    };
    match value {
        Val::Bool(it) => it.into(),
        Val::S8(it) => it.into(),
        Val::U8(it) => it.into(),
        Val::S16(it) => it.into(),
        Val::U16(it) => it.into(),
        Val::S32(it) => it.into(),
        Val::U32(it) => it.into(),
        Val::S64(it) => it.into(),
        Val::U64(it) => it.into(),
        // By way of its digits, so that 0.1 does not become 0.10000000149011612.
        Val::Float32(it) => number(it.to_string().parse().unwrap_or(f64::NAN)),
        Val::Float64(it) => number(it),
        Val::Char(it) => it.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Flags(names) => names.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, to_json(field)))
            .collect(),
        Val::Option(some) => some.map_or(Value::Null, |it| to_json(*it)),
        Val::Variant(name, payload) => case(&name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        // A function with any other type is no tool.
        _ => Value::Null,
    }
}
