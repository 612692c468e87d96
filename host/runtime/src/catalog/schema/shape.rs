//! The outline of a schema that repairs need, worked out once so that a call looks nothing up.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// A set of JSON types, in which whole numbers and fractions are distinct.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Types(u8);

impl Types {
    const NONE: Self = Self(0);
    const NULL: Self = Self(1);
    const BOOLEAN: Self = Self(1 << 1);
    pub(super) const INTEGER: Self = Self(1 << 2);
    pub(super) const FRACTION: Self = Self(1 << 3);
    const STRING: Self = Self(1 << 4);
    const ARRAY: Self = Self(1 << 5);
    const OBJECT: Self = Self(1 << 6);
    const ALL: Self = Self(u8::MAX);

    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(n) if n.as_f64().is_some_and(|n| n.fract() == 0.0) => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    fn named(name: &Value) -> Self {
        match name.as_str() {
            Some("null") => Self::NULL,
            Some("boolean") => Self::BOOLEAN,
            Some("integer") => Self::INTEGER,
            Some("number") => Self(Self::INTEGER.0 | Self::FRACTION.0),
            Some("string") => Self::STRING,
            Some("array") => Self::ARRAY,
            Some("object") => Self::OBJECT,
            _ => Self::ALL,
        }
    }

    /// The union of the sets, or every type when a schema lists none.
    fn any_of(sets: impl Iterator<Item = Self>) -> Self {
        sets.reduce(|a, b| Self(a.0 | b.0)).unwrap_or(Self::ALL)
    }

    fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn include(self, other: Self) -> bool {
        self.and(other) != Self::NONE
    }

    pub(super) fn admit(self, value: &Value) -> bool {
        self.include(Self::of(value))
    }
}

/// What a schema says about the structure of a value. A shape admits at least what the schema does.
pub(super) struct Shape {
    pub(super) types: Types,
    /// The only values allowed, from `const` or `enum`; empty if the schema lists none.
    options: Vec<Value>,
    pub(super) default: Option<Value>,
    pub(super) properties: BTreeMap<String, Shape>,
    pub(super) required: BTreeSet<String>,
    /// The shape of the values of undeclared properties.
    pub(super) additional: Option<Box<Shape>>,
    pub(super) prefix_items: Vec<Shape>,
    pub(super) items: Option<Box<Shape>>,
    /// The shapes that the value must also have, from `allOf`.
    pub(super) parts: Vec<Shape>,
    /// The shapes of which the value must have at least one, from `anyOf` and `oneOf`.
    alternatives: Vec<Shape>,
    /// Every property that this schema or a branch of it names.
    pub(super) names: BTreeSet<String>,
    /// Whether this schema or a branch of it allows other properties.
    extensible: bool,
    /// Whether a property outside `names` is an error.
    pub(super) closed: bool,
}

impl Shape {
    /// The shape of a schema that has no references.
    pub(super) fn of(schema: &Value) -> Self {
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let child = |keyword: &str| schema.get(keyword).map(|child| Box::new(Self::of(child)));
        let properties = schema["properties"].as_object().into_iter().flatten();
        let has_patterns = schema.get("patternProperties").is_some();

        let mut shape = Self {
            types: Types::any_of(match &schema["type"] {
                Value::Array(names) => names.iter().map(Types::named),
                name => std::slice::from_ref(name).iter().map(Types::named),
            }),
            options: list("enum").chain(schema.get("const")).cloned().collect(),
            default: None,
            properties: properties
                .map(|(name, property)| (name.clone(), Self::of(property)))
                .collect(),
            required: list("required")
                .filter_map(Value::as_str)
                .map(String::from)
                .collect(),
            additional: if has_patterns {
                None
            } else {
                child("additionalProperties")
            },
            prefix_items: list("prefixItems").map(Self::of).collect(),
            items: child("items"),
            parts: list("allOf").map(Self::of).collect(),
            alternatives: list("anyOf").chain(list("oneOf")).map(Self::of).collect(),
            names: BTreeSet::new(),
            extensible: has_patterns,
            closed: false,
        };

        let mut conditional = Vec::from_iter(
            ["then", "else"]
                .into_iter()
                .filter_map(child)
                .map(|shape| *shape),
        );
        // `portable_input` moves a root's combinators under an `if` that always holds.
        if schema["if"].as_object().is_some_and(|test| test.is_empty()) && schema["else"].is_null()
        {
            shape.parts.append(&mut conditional);
        }
        let dependent = schema["dependentSchemas"].as_object().into_iter().flatten();
        conditional.extend(dependent.map(|(_, schema)| Self::of(schema)));

        shape.narrow_types();
        shape.collect_names(schema, &conditional);

        // `"default": null` on a string is a common way to say that there is none.
        shape.default = schema
            .get("default")
            .filter(|value| shape.allows(value))
            .cloned();
        shape
    }

    fn narrow_types(&mut self) {
        let options = Types::any_of(self.options.iter().map(Types::of));
        let alternatives = Types::any_of(self.alternatives.iter().map(|shape| shape.types));
        let parts = self.parts.iter().map(|shape| shape.types);
        self.types = parts
            .chain([options, alternatives])
            .fold(self.types, Types::and);
    }

    fn collect_names(&mut self, schema: &Value, conditional: &[Self]) {
        self.names
            .extend(self.properties.keys().chain(&self.required).cloned());
        for branch in self
            .parts
            .iter()
            .chain(&self.alternatives)
            .chain(conditional)
        {
            self.names.extend(branch.names.iter().cloned());
            self.extensible |= branch.extensible;
        }

        let others = schema
            .get("additionalProperties")
            .or(schema.get("unevaluatedProperties"));
        self.extensible |= others.is_some_and(|others| others != false);

        let mut objects = self
            .alternatives
            .iter()
            .filter(|shape| shape.types.include(Types::OBJECT));
        let declares_properties = !self.properties.is_empty()
            || self.parts.iter().any(|part| part.closed)
            || (!self.alternatives.is_empty() && objects.all(|object| object.closed));
        self.closed = !self.extensible && (declares_properties || others.is_some());
    }

    fn allows(&self, value: &Value) -> bool {
        // `1` and `1.0` are one number to a schema but not to `==`, so numbers are left open.
        self.types.admit(value)
            && (self.options.is_empty() || value.is_number() || self.options.contains(value))
    }

    /// The one alternative that `value` could be meant for, going by its type, its tag and its
    /// required properties. With several, a repair might spoil a value that fits another.
    pub(super) fn alternative_for(&self, value: &Value) -> Option<&Self> {
        let typed = || self.alternatives.iter().filter(|shape| shape.allows(value));
        only(typed()).or_else(|| only(typed().filter(|shape| shape.could_describe(value))))
    }

    fn could_describe(&self, object: &Value) -> bool {
        let tag_fits = |(name, shape): (&String, &Self)| {
            shape.options.is_empty() || object[name].is_null() || shape.allows(&object[name])
        };
        self.required.iter().all(|name| object.get(name).is_some())
            && self.properties.iter().all(tag_fits)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
