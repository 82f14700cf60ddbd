//! GitHub's published description of its API, and its published examples of events.
//!
//! `OCTOKIT` names a folder that holds the npm packages `@octokit/openapi` and
//! `@octokit/webhooks-examples`, such as `node_modules/@octokit`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Map, Value, json};

use super::fake::{Call, Reply};

static API: LazyLock<Value> = LazyLock::new(|| read("openapi/generated/api.github.com.json"));
static EVENTS: LazyLock<Value> =
    LazyLock::new(|| read("webhooks-examples/api.github.com/index.json"));

fn read(file: &str) -> Value {
    let path = Path::new(&std::env::var_os("OCTOKIT").unwrap()).join(file);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn examples(event: &str) -> &'static [Value] {
    let found = EVENTS
        .as_array()
        .unwrap()
        .iter()
        .find(|known| known["name"] == event);
    found.unwrap()["examples"].as_array().unwrap()
}

/// Holds a request to its operation, and fills in and checks the fake's reply.
pub fn conform(call: &Call, reply: &mut Reply) -> Result<(), String> {
    let operation = operation(call).ok_or("GitHub has no such operation")?;
    let parameters = operation["parameters"]
        .as_array()
        .into_iter()
        .flatten()
        .map(resolve);
    for (name, value) in &call.query {
        let parameter = parameters
            .clone()
            .find(|known| known["name"] == **name && known["in"] == "query");
        let schema =
            Schema::of(&parameter.ok_or(format!("no parameter is named {name}"))?["schema"]);
        schema.check(&if schema.plain["type"] == "integer" {
            value.parse().unwrap()
        } else {
            json!(value)
        })?;
    }
    let content = |part: &'static Value| &resolve(part)["content"]["application/json"]["schema"];
    if !call.body.is_null() {
        let schema = Schema::of(content(&operation["requestBody"]));
        complete(&schema.plain, &mut call.body.clone())?;
        schema.check(&call.body)?;
    }
    if reply.status >= 400 {
        return Ok(());
    }
    let documented = operation["responses"].get(reply.status.to_string());
    let documented =
        content(documented.ok_or(format!("{} is not a documented answer", reply.status))?);
    if documented.is_null() {
        return Ok(());
    }
    let schema = Schema::of(documented);
    complete(&schema.plain, &mut reply.body)?;
    schema.check(&reply.body)
}

struct Schema {
    plain: Value,
    validator: jsonschema::Validator,
}

impl Schema {
    /// Compiles each part of the description once. Its address tells one part from another.
    fn of(part: &'static Value) -> Arc<Self> {
        static COMPILED: Mutex<BTreeMap<usize, Arc<Schema>>> = Mutex::new(BTreeMap::new());
        let compile = || {
            let plain = plain(part);
            let validator = jsonschema::draft7::options()
                .should_validate_formats(true)
                .build(&plain)
                .unwrap();
            Arc::new(Self { plain, validator })
        };
        Arc::clone(
            COMPILED
                .lock()
                .unwrap()
                .entry(std::ptr::from_ref(resolve(part)).addr())
                .or_insert_with(compile),
        )
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        self.validator
            .validate(value)
            .map_err(|error| format!("{error} at {}", error.instance_path()))
    }
}

/// The operation whose template has the most words in common with the path.
fn operation(call: &Call) -> Option<&'static Value> {
    let words: Vec<_> = call.path.strip_prefix("/api/v3")?.split('/').collect();
    let fits = |template: &str| {
        template.split('/').count() == words.len()
            && template
                .split('/')
                .zip(&words)
                .all(|(part, word)| part == *word || part.starts_with('{'))
    };
    let candidates = API["paths"]
        .as_object()?
        .iter()
        .filter(|(template, _)| fits(template));
    candidates
        .min_by_key(|(template, _)| template.matches('{').count())?
        .1
        .get(call.method.to_lowercase())
}

fn resolve(value: &'static Value) -> &'static Value {
    value["$ref"].as_str().map_or(value, |pointer| {
        resolve(API.pointer(&pointer[1..]).unwrap())
    })
}

/// An OpenAPI 3.0 schema as JSON Schema, without references.
fn plain(schema: &'static Value) -> Value {
    let Some(keywords) = resolve(schema).as_object() else {
        return Value::Null;
    };
    let mut result = Map::new();
    for (keyword, value) in keywords {
        let value = match keyword.as_str() {
            "description" | "example" | "title" | "nullable" => continue,
            "properties" => Value::Object(
                value
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, it)| (name.clone(), plain(it)))
                    .collect(),
            ),
            "oneOf" | "anyOf" | "allOf" => value.as_array().unwrap().iter().map(plain).collect(),
            "items" | "additionalProperties" if value.is_object() => plain(value),
            _ => value.clone(),
        };
        result.insert(keyword.clone(), value);
    }
    // Listing the parts' fields here too lets `complete` see them all at once.
    for part in result
        .get("allOf")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default()
    {
        let properties = result
            .entry("properties")
            .or_insert(json!({}))
            .as_object_mut()
            .unwrap();
        properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
        let required = result
            .entry("required")
            .or_insert(json!([]))
            .as_array_mut()
            .unwrap();
        required.extend(part["required"].as_array().cloned().unwrap_or_default());
    }
    if resolve(schema)["nullable"] == true {
        json!({"anyOf": [result, {"type": "null"}]})
    } else {
        result.into()
    }
}

/// Adds the required fields that the fake has no opinion on, and refuses a field that GitHub lacks.
fn complete(schema: &Value, value: &mut Value) -> Result<(), String> {
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    match value {
        Value::Object(_) | Value::Array(_) if choices.is_some() => {
            let mut last = Ok(());
            for choice in choices
                .into_iter()
                .flatten()
                .filter(|choice| choice["type"] != "null" && choice["type"] != "string")
            {
                let mut attempt = value.clone();
                last = complete(choice, &mut attempt).map(|()| *value = attempt);
                if last.is_ok() {
                    break;
                }
            }
            last
        }
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| complete(&schema["items"], item)),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                let property = schema["properties"]
                    .get(name)
                    .ok_or(format!("GitHub has no field {name} here"))?;
                if property["enum"]
                    .as_array()
                    .is_some_and(|allowed| !allowed.contains(field))
                {
                    return Err(format!("{field} is not a value of {name}"));
                }
                complete(property, field)?;
            }
            for name in schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
            {
                fields
                    .entry(name)
                    .or_insert_with(|| filler(&schema["properties"][name]));
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn filler(schema: &Value) -> Value {
    let mut value = match (schema["type"].as_str(), schema["format"].as_str()) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (Some("string"), Some("date-time")) => json!("2020-01-01T00:00:00Z"),
        (Some("string"), Some("email")) => json!("someone@example.com"),
        (Some("string"), _) => json!("https://example.com/"),
        (Some("integer" | "number"), _) => json!(0),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        (Some("object"), _) => json!({}),
        _ => Value::Null,
    };
    complete(schema, &mut value).unwrap();
    value
}
