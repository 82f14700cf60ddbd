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
    let import = |(module, names)| Import {
        module,
        names,
        line: node.line(),
    };
    if (node.language(), node.kind()) == (Language::Python, "import_statement") {
        let module = |name: Node| spelled(name.field("name").unwrap_or(name));
        return listed(node)
            .map(|name| import((module(name), names_in([name]))))
            .collect();
    }
    Vec::from_iter(module_and_names(node).map(import))
}

fn module_and_names(node: Node) -> Option<(String, Vec<String>)> {
    Some(match (node.language(), node.kind()) {
        (Language::Python, "import_from_statement") => {
            (spelled(node.field("module_name")?), names_in(listed(node)))
        }
        (Language::Rust, "use_declaration") => {
            let argument = node.field("argument")?;
            let path = match argument.field("path") {
                Some(path) if argument.kind() != "scoped_identifier" => spelled(path),
                _ => spelled(argument),
            };
            let module = path.trim_end_matches("::*").trim_start_matches("::");
            (module.to_owned(), names_in([argument]))
        }
        (Language::Rust, "extern_crate_declaration") => {
            (spelled(node.field("name")?), names_in([node]))
        }
        (Language::Go, "import_spec") => {
            (node.field("path")?.string()?, names_in(node.field("name")))
        }
        (Language::Java, "import_declaration") => {
            let path = node.children().next()?;
            (spelled(path), names_in(path.field("name")))
        }
        (_, "import_statement" | "export_statement" | "import_require_clause") => {
            (node.field("source")?.string()?, names_in([node]))
        }
        (_, "call" | "call_expression") => {
            let mut holders = node.ancestors().take(3);
            let binding = holders.find(|above| above.kind() == "variable_declarator");
            (
                loaded_by(node)?,
                names_in(binding.and_then(|it| it.field("name"))),
            )
        }
        _ => return None,
    })
}

/// The module that a call such as `require("fs")` loads, if its name is fixed.
fn loaded_by(node: Node) -> Option<String> {
    let call = node.as_call()?;
    let loads = match node.language() {
        Language::Python => matches!(call.name(), "__import__" | "import_module"),
        other => {
            other.is_script() && matches!(&*node.field("function")?.text(), "require" | "import")
        }
    };
    let argument = call.list.children().next().filter(|_| loads)?;
    let is_fixed = !argument.children().any(Node::is_interpolation);
    argument.string().filter(|_| is_fixed)
}

fn spelled(path: Node) -> String {
    path.tokens().concat()
}

fn listed(statement: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    statement.parts().filter(|part| part.role() == "name")
}

fn names_in<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> Vec<String> {
    let is_name = |node: &Node| node.kind().contains("identifier") && node.parts().next().is_none();
    let names = nodes
        .into_iter()
        .flat_map(Node::descendants)
        .filter(is_name);
    names.map(|name| name.text().into_owned()).collect()
}
