//! The JSON Schema of a WIT type. `values` converts by the same rules.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use crate::types::json::weight;

/// Types can share parts, so a small component can have a vast schema. This bounds the total,
/// roughly in bytes.
const MAX_WEIGHT: usize = 2 << 20;

/// What a type has that JSON cannot carry.
pub(super) struct Unmappable(pub &'static str);

const TOO_LARGE: Unmappable = Unmappable("types that are too large");

/// Builds the schemas of one component's functions, within one budget.
#[derive(Default)]
pub(super) struct Schemas {
    /// The weight of all that has been built.
    spent: usize,
    is_output: bool,
}

impl Schemas {
    pub fn of_output(&mut self, ty: &Type) -> Result<Value, Unmappable> {
        self.is_output = true;
        let schema = self.of(ty);
        self.is_output = false;
        schema
    }

    pub fn of(&mut self, ty: &Type) -> Result<Value, Unmappable> {
        let before = self.spent;
        if before > MAX_WEIGHT {
            return Err(TOO_LARGE);
        }

        let schema = self.build(ty)?;
        self.spent = self.spent.max(before + weight(&schema));
        if self.spent > MAX_WEIGHT {
            return Err(TOO_LARGE);
        }
        Ok(schema)
    }

    fn build(&mut self, ty: &Type) -> Result<Value, Unmappable> {
        Ok(match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::S8 => integer(i8::MIN, i8::MAX),
            Type::U8 => integer(u8::MIN, u8::MAX),
            Type::S16 => integer(i16::MIN, i16::MAX),
            Type::U16 => integer(u16::MIN, u16::MAX),
            Type::S32 => integer(i32::MIN, i32::MAX),
            Type::U32 => integer(u32::MIN, u32::MAX),
            Type::S64 => integer(i64::MIN, i64::MAX),
            Type::U64 => integer(u64::MIN, u64::MAX),
            // JSON has no infinity and no NaN, so those come back as strings.
            Type::Float32 | Type::Float64 if self.is_output => {
                json!({ "type": ["number", "string"] })
            }
            Type::Float32 | Type::Float64 => json!({ "type": "number" }),
            Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Type::String => json!({ "type": "string" }),
            Type::List(list) => json!({ "type": "array", "items": self.of(&list.ty())? }),
            Type::Tuple(tuple) => {
                let items = tuple
                    .types()
                    .map(|ty| self.of(&ty))
                    .collect::<Result<Vec<_>, _>>()?;
                json!({
                    "type": "array",
                    "minItems": items.len(),
                    "maxItems": items.len(),
                    "items": { "anyOf": items },
                    "prefixItems": items,
                })
            }
            Type::Record(record) => {
                self.object(record.fields().map(|field| (field.name, field.ty)))?
            }
            Type::Enum(cases) => string_enum(cases.names()),
            Type::Flags(flags) => {
                json!({ "type": "array", "items": string_enum(flags.names()), "uniqueItems": true })
            }
            Type::Option(option) if matches!(option.ty(), Type::Option(_)) => {
                return Err(Unmappable("an option of an option"));
            }
            Type::Option(option) => {
                json!({ "anyOf": [self.of(&option.ty())?, { "type": "null" }] })
            }
            Type::Variant(variant) => {
                self.cases(variant.cases().map(|case| (case.name, case.ty)))?
            }
            Type::Result(result) => {
                self.cases([("ok", result.ok()), ("err", result.err())].into_iter())?
            }
            Type::Own(_) | Type::Borrow(_) => {
                return Err(Unmappable("a resource, which cannot outlive a call"));
            }
            _ => return Err(Unmappable("a stream, future, map or fixed-length list")),
        })
    }

    /// The schema of a record, or of a function's parameters. An option may be left out.
    pub fn object<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Type)>,
    ) -> Result<Value, Unmappable> {
        let mut properties = Map::new();
        let mut required = Vec::new();

        for (name, ty) in fields {
            self.spent += name.len();
            let mut schema = self.of(&ty)?;
            match ty {
                Type::Option(_) if !self.is_output => schema = schema["anyOf"][0].take(),
                _ => required.push(name),
            }
            properties.insert(name.into(), schema);
        }

        Ok(closed_object(properties.into(), &required))
    }

    /// A case with no payload is its name. One with a payload is `{name: payload}`.
    fn cases<'a>(
        &mut self,
        cases: impl Iterator<Item = (&'a str, Option<Type>)>,
    ) -> Result<Value, Unmappable> {
        let schemas = cases.map(|(name, payload)| {
            let Some(payload) = payload else {
                return Ok(string_enum([name].into_iter()));
            };
            Ok(closed_object(json!({ name: self.of(&payload)? }), &[name]))
        });
        Ok(json!({ "anyOf": schemas.collect::<Result<Vec<_>, _>>()? }))
    }
}

fn closed_object(properties: Value, required: &[&str]) -> Value {
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn integer(minimum: impl Into<Value>, maximum: impl Into<Value>) -> Value {
    json!({ "type": "integer", "minimum": minimum.into(), "maximum": maximum.into() })
}

fn string_enum<'a>(names: impl Iterator<Item = &'a str>) -> Value {
    json!({ "type": "string", "enum": names.collect::<Vec<_>>() })
}
