//! What a file imports.

use super::{Language, Node, Source};

/// One imported module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// As the source spells it: `os.path`, `..models`, `crate::git`, `./sizes.js`, `net/http`, `java.util.List`.
    pub module: String,
    /// The names that the statement takes from the module or gives to it.
    pub names: Vec<String>,
    pub line: u32,
}

impl Source {
    /// Every import in source order, those inside functions and dynamic ones of a fixed name included.
    pub fn imports(&self) -> Vec<Import> {
        self.root().descendants().flat_map(imports_at).collect()
    }
}

fn imports_at(node: Node) -> Vec<Import> {
    let import = |module: String, names: Option<Node>| {
        let leaves = names
            .into_iter()
            .flat_map(Node::descendants)
            .filter(|name| name.kind().contains("identifier"));
        let names = leaves
            .filter(|name| name.parts().next().is_none())
            .map(|name| name.text().into_owned())
            .collect();
        Import {
            module,
            names,
            line: node.line(),
        }
    };
    let spelled = |path: Node| path.tokens().concat();
    let listed = || node.parts().filter(|part| part.role() == "name");
    let one = || match (node.language(), node.kind()) {
        (Language::Python, "import_from_statement") => {
            let names = listed()
                .flat_map(|name| import(String::new(), Some(name)).names)
                .collect();
            Some(Import {
                module: spelled(node.field("module_name")?),
                names,
                line: node.line(),
            })
        }
        (Language::Rust, "use_declaration") => {
            let argument = node.field("argument")?;
            let path = argument
                .field("path")
                .filter(|_| argument.kind() != "scoped_identifier")
                .unwrap_or(argument);
            Some(import(
                spelled(path)
                    .trim_end_matches("::*")
                    .trim_start_matches("::")
                    .to_owned(),
                Some(argument),
            ))
        }
        (Language::Rust, "extern_crate_declaration") => {
            Some(import(spelled(node.field("name")?), Some(node)))
        }
        (Language::Go, "import_spec") => {
            Some(import(node.field("path")?.string()?, node.field("name")))
        }
        (Language::Java, "import_declaration") => {
            let path = node.children().next()?;
            Some(import(spelled(path), path.field("name")))
        }
        (_, "import_statement" | "export_statement" | "import_require_clause") => {
            Some(import(node.field("source")?.string()?, Some(node)))
        }
        (_, "call" | "call_expression") => {
            let call = node.as_call()?;
            let loads = match node.language() {
                Language::Python => matches!(call.name(), "__import__" | "import_module"),
                language => {
                    language.is_script()
                        && matches!(
                            node.field("function")?.text().as_ref(),
                            "require" | "import"
                        )
                }
            };
            let argument = call.list.children().next().filter(|_| loads)?;
            let is_fixed = !argument
                .children()
                .any(|part| matches!(part.kind(), "interpolation" | "template_substitution"));
            let binding = node
                .ancestors()
                .take(3)
                .find(|above| above.kind() == "variable_declarator");
            Some(import(
                argument.string().filter(|_| is_fixed)?,
                binding.and_then(|binding| binding.field("name")),
            ))
        }
        _ => None,
    };
    if (node.language(), node.kind()) == (Language::Python, "import_statement") {
        return listed()
            .map(|name| import(spelled(name.field("name").unwrap_or(name)), Some(name)))
            .collect();
    }
    one().into_iter().collect()
}
