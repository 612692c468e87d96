//! Rewrites a plugin's schema into the self-contained form that every client accepts.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::problems::preview;
use super::{Schema, SchemaError};
use crate::types::json::{NODE_WEIGHT, has_type, weight};

pub(super) const MAX_DEPTH: usize = 48;
const MAX_WEIGHT: usize = 256 << 10;
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The schema to list for a tool's arguments: [`portable_output`], with a plain object at the root.
pub(crate) fn portable_input(schema: &Value) -> Result<Schema, SchemaError> {
    let mut root = portable_output(schema)?;
    if root.contains_key("type") && !has_type(&root, "object") {
        return Err(SchemaError::NotAnObject);
    }

    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    lower_combinators(&mut root);
    Ok(root)
}

/// The schema with its references inlined and any missing `type`, `properties` or `items` filled
/// in. Where a type contains itself, the inner occurrence keeps only its `type` and `description`.
pub(crate) fn portable_output(schema: &Value) -> Result<Schema, SchemaError> {
    let mut inliner = Inliner {
        root: schema,
        expanding: vec![schema],
        budget: MAX_WEIGHT,
    };
    match inliner.value_schema(schema, 0)? {
        Value::Object(root) => Ok(root),
        Value::Null => Ok(Schema::new()),
        other => Err(SchemaError::Invalid(format!(
            "expected an object, got {}",
            preview(&other)
        ))),
    }
}

struct Inliner<'a> {
    root: &'a Value,
    /// The targets of the references that lead to the current schema.
    expanding: Vec<&'a Value>,
    /// The weight that may still be produced. References can multiply a schema exponentially.
    budget: usize,
}

impl<'a> Inliner<'a> {
    /// A schema that describes a whole value, as opposed to one branch or condition of it.
    fn value_schema(&mut self, schema: &'a Value, depth: usize) -> Result<Value, SchemaError> {
        let mut schema = self.schema(schema, depth)?;
        if let Value::Object(schema) = &mut schema {
            infer_type(schema);
            add_missing_children(schema);
        }
        Ok(schema)
    }

    fn schema(&mut self, schema: &'a Value, depth: usize) -> Result<Value, SchemaError> {
        if depth > MAX_DEPTH {
            return Err(SchemaError::TooDeep);
        }
        self.spend(NODE_WEIGHT)?;

        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) => return Ok(json!({})),
            other => return self.copy(other),
        };

        let mut inlined = Schema::new();
        for (keyword, value) in keywords {
            self.spend(keyword.len())?;
            if let Some(value) = self.keyword(keyword, value, depth + 1)? {
                inlined.insert(keyword.clone(), value);
            }
        }

        modernise(&mut inlined);

        // Older libraries wrap a reference in `allOf` to give it a description.
        if let Some(Value::Array(parts)) = inlined.get_mut("allOf")
            && let [only] = parts.as_mut_slice()
        {
            let only = only.take();
            inlined.shift_remove("allOf");
            merge(&mut inlined, only);
        }
        if let Some(reference) = keywords.get("$ref") {
            merge(&mut inlined, self.inline_reference(reference, depth + 1)?);
        }

        add_missing_children(&mut inlined);
        Ok(inlined.into())
    }

    /// The inlined value of one keyword, or `None` for a keyword that is dropped.
    fn keyword(
        &mut self,
        keyword: &str,
        value: &'a Value,
        depth: usize,
    ) -> Result<Option<Value>, SchemaError> {
        let inlined = match (keyword, value) {
            ("$ref" | "$schema" | "$id" | "$anchor" | "$defs" | "definitions", _) => {
                return Ok(None);
            }
            ("$dynamicRef" | "$recursiveRef", _) => {
                return Err(SchemaError::Invalid(format!(
                    "use `$ref` in place of `{keyword}`"
                )));
            }
            ("properties" | "patternProperties", Value::Object(schemas)) => {
                self.each_named(schemas, |this, schema| this.value_schema(schema, depth))?
            }
            ("dependentSchemas" | "dependencies", Value::Object(schemas)) => {
                self.each_named(schemas, |this, schema| this.schema(schema, depth))?
            }
            ("items" | "prefixItems", Value::Array(schemas)) => schemas
                .iter()
                .map(|item| self.value_schema(item, depth))
                .collect::<Result<_, _>>()?,
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => schemas
                .iter()
                .map(|branch| self.schema(branch, depth))
                .collect::<Result<_, _>>()?,
            ("items", _) | ("additionalItems" | "additionalProperties", Value::Object(_)) => {
                self.value_schema(value, depth)?
            }
            (
                "not"
                | "if"
                | "then"
                | "else"
                | "contains"
                | "propertyNames"
                | "contentSchema"
                | "unevaluatedItems"
                | "unevaluatedProperties",
                Value::Object(_),
            ) => self.schema(value, depth)?,
            _ => self.copy(value)?,
        };
        Ok(Some(inlined))
    }

    fn each_named(
        &mut self,
        schemas: &'a Schema,
        inline: impl Fn(&mut Self, &'a Value) -> Result<Value, SchemaError>,
    ) -> Result<Value, SchemaError> {
        let entry = |(name, schema): (&String, &'a Value)| {
            self.spend(name.len())?;
            Ok((name.clone(), inline(self, schema)?))
        };
        schemas.iter().map(entry).collect()
    }

    fn inline_reference(&mut self, reference: &Value, depth: usize) -> Result<Value, SchemaError> {
        self.spend(weight(reference))?;
        let pointer = reference.as_str().and_then(|text| text.strip_prefix('#'));
        let pointer = pointer.ok_or_else(|| SchemaError::RemoteReference(preview(reference)))?;
        let target = percent_decode_str(pointer)
            .decode_utf8()
            .ok()
            .and_then(|pointer| self.root.pointer(&pointer));
        let target = target.ok_or_else(|| SchemaError::DanglingReference(preview(reference)))?;

        if self
            .expanding
            .iter()
            .any(|outer| std::ptr::eq(*outer, target))
        {
            let kept = ["type", "description"].into_iter();
            let kept = kept.filter_map(|keyword| Some((keyword, target.get(keyword)?)));
            return kept
                .map(|(keyword, value)| Ok((keyword, self.copy(value)?)))
                .collect();
        }

        self.expanding.push(target);
        let inlined = self.schema(target, depth);
        self.expanding.pop();
        inlined
    }

    fn copy(&mut self, value: &Value) -> Result<Value, SchemaError> {
        self.spend(weight(value))?;
        Ok(value.clone())
    }

    fn spend(&mut self, weight: usize) -> Result<(), SchemaError> {
        self.budget = self
            .budget
            .checked_sub(weight)
            .ok_or(SchemaError::TooLarge)?;
        Ok(())
    }
}

/// Makes `schema` also demand `other`: in one object, unless their constraints would collide.
fn merge(schema: &mut Schema, other: Value) {
    let collides = |(keyword, value): (&String, &Value)| {
        !matches!(
            keyword.as_str(),
            "title" | "description" | "default" | "examples"
        ) && schema.get(keyword).is_some_and(|own| own != value)
    };
    match other {
        Value::Object(other) if !other.iter().any(collides) => {
            for (keyword, value) in other {
                schema.entry(keyword).or_insert(value);
            }
        }
        other => {
            if let Value::Array(parts) = schema.entry("allOf").or_insert_with(|| json!([])) {
                parts.push(other);
            }
        }
    }
}

/// Rewrites the keywords that would change its meaning once `$schema` is gone and draft 2020-12
/// applies.
fn modernise(schema: &mut Schema) {
    if schema.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = schema.shift_remove(old) {
                schema.insert(new.into(), value);
            }
        }
    }

    if schema.get("nullable") == Some(&Value::Bool(true))
        && let Some(name) = schema.get_mut("type")
        && name.as_str().is_some_and(|name| name != "null")
    {
        *name = json!([name, "null"]);
    }
}

fn infer_type(schema: &mut Schema) {
    let options = schema.get("enum").and_then(Value::as_array);
    let inferred = if schema.contains_key("properties") {
        "object"
    } else if schema.contains_key("items") || schema.contains_key("prefixItems") {
        "array"
    } else if options.is_some_and(|options| options.iter().all(Value::is_string)) {
        "string"
    } else {
        return;
    };
    schema.entry("type").or_insert_with(|| inferred.into());
}

fn add_missing_children(schema: &mut Schema) {
    for (name, children) in [("object", "properties"), ("array", "items")] {
        if has_type(schema, name) {
            schema.entry(children).or_insert_with(|| json!({}));
        }
    }
}

/// Model APIs reject a whole tool list over one `anyOf` at a root. So the branches' properties are
/// listed at the root, and the branches move under an `if` that always holds, where they still
/// bind.
fn lower_combinators(root: &mut Schema) {
    if !COMBINATORS
        .iter()
        .any(|keyword| root.contains_key(*keyword))
    {
        return;
    }

    let moved = COMBINATORS.into_iter().chain(["if", "then", "else"]);
    let lowered: Schema = moved
        .filter_map(|keyword| root.shift_remove_entry(keyword))
        .collect();

    let mut variants = Vec::new();
    branch_properties(&lowered, &mut variants);
    if let Some(Value::Object(properties)) = root.get_mut("properties") {
        variants.retain(|(name, _)| !properties.contains_key(*name));
        for (name, schema) in variants {
            let mut schema = schema.clone();
            // A default belongs to its own branch, and could break the others.
            if let Value::Object(schema) = &mut schema {
                schema.shift_remove("default");
            }
            match properties.entry(name).or_insert_with(|| schema.clone()) {
                listed if *listed == schema => {}
                listed => add_alternative(listed, schema),
            }
        }
    }

    root.insert("if".into(), json!({}));
    root.insert("then".into(), lowered.into());
}

fn branch_properties<'a>(schema: &'a Schema, found: &mut Vec<(&'a String, &'a Value)>) {
    let lists = COMBINATORS
        .iter()
        .filter_map(|keyword| schema.get(*keyword)?.as_array());
    for branch in lists.flatten().filter_map(Value::as_object) {
        found.extend(
            branch
                .get("properties")
                .and_then(Value::as_object)
                .into_iter()
                .flatten(),
        );
        branch_properties(branch, found);
    }
}

fn add_alternative(schema: &mut Value, alternative: Value) {
    let is_bare = schema.as_object().is_some_and(|schema| schema.len() == 1);
    match schema.get_mut("anyOf") {
        Some(Value::Array(alternatives)) if is_bare => alternatives.push(alternative),
        _ => *schema = json!({"anyOf": [schema, alternative]}),
    }
}

#[cfg(test)]
mod tests;
