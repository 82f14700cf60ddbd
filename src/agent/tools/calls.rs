//! The tools that the model is offered, and its calls to them as typed values.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::{Tool, ToolCall};

#[derive(Debug, Deserialize)]
#[serde(tag = "name", content = "input", rename_all = "snake_case")]
pub enum Call {
    Read {
        path: String,
        #[serde(default)]
        from_line: usize,
        #[serde(default)]
        to_line: usize,
    },
    Search {
        pattern: String,
        #[serde(default)]
        path: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Write {
        path: String,
        content: String,
    },
    Delete {
        path: String,
    },
    RunTests {
        #[serde(default)]
        names: Vec<String>,
    },
    Finish {
        subject: String,
        summary: String,
        #[serde(default)]
        criteria: Vec<Covered>,
    },
    GiveUp {
        reason: String,
        #[serde(default)]
        needs: Vec<String>,
    },
}

#[derive(Debug, Deserialize)]
pub struct Covered {
    pub number: usize,
    pub tests: Vec<String>,
}

impl Call {
    pub fn parse(call: &ToolCall) -> Result<Self> {
        serde_json::from_value(json!({"name": call.name, "input": call.input}))
            .context("this call does not fit its tool")
    }

    pub fn written_path(&self) -> Option<&str> {
        match self {
            Self::Edit { path, .. } | Self::Write { path, .. } | Self::Delete { path } => {
                Some(path)
            }
            _ => None,
        }
    }
}

/// These go out with every call, so each word costs.
pub fn tools() -> Vec<Tool> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let texts = json!({"type": "array", "items": text});
    let criteria =
        json!({"type": "array", "items": object(&[("number", &number), ("tests", &texts)])});
    let tool = |name, description, fields: &[(&str, &Value)]| Tool {
        name,
        description,
        schema: object(fields),
    };
    vec![
        tool(
            "read",
            "Show lines of a file (`to_line` 0 for a full page), or list a folder (\".\" is the root).",
            &[
                ("path", &text),
                ("from_line", &number),
                ("to_line", &number),
            ],
        ),
        tool(
            "search",
            "Find lines in a file or folder by POSIX extended regular expression.",
            &[("pattern", &text), ("path", &text)],
        ),
        tool(
            "edit",
            "Replace the one place in a file that holds `old`.",
            &[("path", &text), ("old", &text), ("new", &text)],
        ),
        tool(
            "write",
            "Create a file, or replace all of a short one.",
            &[("path", &text), ("content", &text)],
        ),
        tool("delete", "Delete a file.", &[("path", &text)]),
        tool(
            "run_tests",
            "Run the named tests, or with none the whole command.",
            &[("names", &texts)],
        ),
        tool(
            "finish",
            "Submit the change for proof, with a commit subject, what changed and why, and the tests of each numbered criterion.",
            &[
                ("subject", &text),
                ("summary", &text),
                ("criteria", &criteria),
            ],
        ),
        tool(
            "give_up",
            "Stop, and say what you learned. `needs` lists files outside the scope that must change.",
            &[("reason", &text), ("needs", &texts)],
        ),
    ]
}

/// Strict schemas must require every field and allow no other.
fn object(fields: &[(&str, &Value)]) -> Value {
    let properties: Map<String, Value> = fields
        .iter()
        .map(|(name, schema)| (name.to_string(), (*schema).clone()))
        .collect();
    let required: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
