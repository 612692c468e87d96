//! Repairs the small mistakes that models make in arguments, where only one thing can have been
//! meant.

use std::fmt;

use serde_json::Value;

use super::Schema;
use super::problems::Problems;
use super::shape::{Shape, Types};
use crate::types::json::weight;

/// Defaults are copied into each element of an array, so they could dwarf the arguments.
const MAX_DEFAULTS_WEIGHT: usize = 16 << 20;
/// Up to here a float holds every integer exactly.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// Repairs `arguments` in place, and returns what it found that cannot be repaired.
/// Returns `None`, with the repair part done, if it would add more than `spare_weight`.
pub(super) fn repair(
    shape: &Shape,
    arguments: &mut Value,
    spare_weight: usize,
) -> Option<Problems> {
    if arguments.is_null() {
        *arguments = Schema::new().into();
    }

    let mut repair = Repair {
        problems: Problems::default(),
        defaults_weight: 0,
        spare_weight: Some(spare_weight),
    };
    repair.value(shape, arguments, &Location::Root);

    if repair.defaults_weight > MAX_DEFAULTS_WEIGHT {
        let limit = MAX_DEFAULTS_WEIGHT >> 20;
        repair
            .problems
            .add(|| format!("the defaults come to over {limit} MiB; send fewer items"));
    }
    repair.spare_weight.map(|_| repair.problems)
}

/// Where a value is. A location lives on the stack, and becomes text only for a message.
enum Location<'a> {
    Root,
    Property(&'a Location<'a>, &'a str),
    Item(&'a Location<'a>, usize),
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Property(Self::Root, name) => f.write_str(name),
            Self::Property(parent, name) => write!(f, "{parent}.{name}"),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

struct Repair {
    problems: Problems,
    defaults_weight: usize,
    /// How much weight may still be added. `None` once the repair has given up.
    spare_weight: Option<usize>,
}

impl Repair {
    fn grow(&mut self, weight: usize) {
        self.spare_weight = self
            .spare_weight
            .and_then(|spare_weight| spare_weight.checked_sub(weight));
    }

    fn value(&mut self, shape: &Shape, value: &mut Value, location: &Location<'_>) {
        if self.spare_weight.is_none() {
            return;
        }

        let was_text = value.is_string();
        convert(shape.types, value);
        if was_text && !value.is_string() {
            self.grow(weight(value));
        }

        if shape.closed
            && let Value::Object(object) = value
        {
            for name in object.keys().filter(|name| !shape.names.contains(*name)) {
                self.problems
                    .unknown(&Location::Property(location, name), name, &shape.names);
            }
        }

        self.children(shape, value, location);
    }

    fn children(&mut self, shape: &Shape, value: &mut Value, location: &Location<'_>) {
        match value {
            _ if self.spare_weight.is_none() => return,
            Value::Object(object) => self.properties(shape, object, location),
            Value::Array(items) => {
                let rest = shape.items.as_deref().into_iter().cycle();
                let shapes = shape.prefix_items.iter().chain(rest);
                for (index, (item, shape)) in items.iter_mut().zip(shapes).enumerate() {
                    self.value(shape, item, &Location::Item(location, index));
                }
            }
            _ => return,
        }

        for branch in shape.parts.iter().chain(shape.alternative_for(value)) {
            self.children(branch, value, location);
        }
    }

    fn properties(&mut self, shape: &Shape, object: &mut Schema, location: &Location<'_>) {
        object.retain(|name, value| !(value.is_null() && null_means_absent(shape, name)));

        for (name, property) in &shape.properties {
            if let Some(default) = &property.default
                && !object.contains_key(name)
                && self.defaults_weight <= MAX_DEFAULTS_WEIGHT
            {
                let added = name.len() + weight(default);
                self.defaults_weight += added;
                self.grow(added);
                object.insert(name.clone(), default.clone());
            }
        }

        for (name, value) in object {
            if let Some(shape) = shape.properties.get(name).or(shape.additional.as_deref()) {
                self.value(shape, value, &Location::Property(location, name));
            }
        }
    }
}

/// Models in strict mode must send every property, so they send null for those that they omit.
/// Only where null is a valid value, and no default competes with it, does it stay.
fn null_means_absent(object: &Shape, name: &str) -> bool {
    object.properties.get(name).is_some_and(|property| {
        !object.required.contains(name)
            && (property.default.is_some() || !property.types.admit(&Value::Null))
    })
}

/// Unwraps JSON that was sent as a string, and turns `3.0` into `3`, if the types call for it.
fn convert(types: Types, value: &mut Value) {
    if let Value::String(text) = &*value
        && !types.admit(value)
        && let Ok(parsed) = serde_json::from_str::<Value>(text)
        && types.admit(&parsed)
    {
        *value = parsed;
    }

    // A schema takes 3.0 for an integer, but most guests' parsers do not.
    if value.is_f64()
        && types.include(Types::INTEGER)
        && !types.include(Types::FRACTION)
        && let Some(number) = value.as_f64()
        && number.fract() == 0.0
        && number.abs() <= MAX_EXACT_INTEGER
    {
        *value = (number as i64).into();
    }
}
