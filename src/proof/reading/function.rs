//! A function of the project as its callers see it.

use itertools::Itertools;

use super::versions::{Version, Versions};
use crate::pattern;
use crate::syntax::{Language, Node, Source, Symbol, SymbolKind};

pub(super) struct Function<'a> {
    pub symbol: Symbol,
    pub node: Node<'a>,
}

#[derive(Clone)]
struct Parameter {
    /// What a caller sees of it, apart from its type.
    seen: String,
    declared: Option<String>,
}

/// The functions and methods of a file, apart from its tests.
pub(super) fn functions(Version { source, .. }: &Version) -> Vec<Function<'_>> {
    let symbols = source
        .symbols()
        .into_iter()
        .filter(|symbol| matches!(symbol.kind, SymbolKind::Function | SymbolKind::Method));
    symbols
        .map(|symbol| Function {
            node: source.definition(&symbol),
            symbol,
        })
        .filter(|function| !function.node.is_test_code())
        .collect()
}

/// A type or a default value, however its names are imported.
fn unqualified(node: Node) -> String {
    pattern!(r"\b[a-z_]\w*(\.|::)([A-Z])")
        .replace_all(&node.tokens().concat(), "$2")
        .into_owned()
}

impl Function<'_> {
    pub fn path(&self) -> &str {
        self.node.source().path()
    }

    fn has_keyword(&self, keyword: &str) -> bool {
        let header = self.symbol.signature.split('(').next().unwrap_or_default();
        header.split_whitespace().any(|word| word == keyword)
            || self.node.parts().any(|part| part.kind() == keyword)
    }

    pub fn is_public(&self) -> bool {
        let name = &self.symbol.name;
        let is_in = |kind: &str| self.node.ancestors().any(|above| above.kind() == kind);
        match self.node.language() {
            Language::Python => self
                .symbol
                .qualified
                .split('.')
                .all(|part| !part.starts_with('_') || part.ends_with("__")),
            Language::Rust => self.has_keyword("pub") || is_in("trait_item"),
            Language::Go => name.starts_with(char::is_uppercase),
            Language::Java => !self.symbol.signature.contains("private "),
            Language::JavaScript | Language::TypeScript => {
                !name.starts_with(['_', '#'])
                    && !self.has_keyword("private")
                    && (self.symbol.kind == SymbolKind::Method
                        || is_in("export_statement")
                        || self.is_listed())
            }
        }
    }

    /// Whether a script's `export { … }` or `module.exports` has the function.
    fn is_listed(&self) -> bool {
        self.node.source().root().children().any(|item| {
            let is_list = item.kind() == "export_statement" && item.field("declaration").is_none();
            let names_it = || {
                !item.descendants().any(Node::is_function) && item.tokens().has(&self.symbol.name)
            };
            (is_list || item.text().contains("exports")) && (item.contains(self.node) || names_it())
        })
    }

    /// Whether users can get at the file: not a script or an example, nor a private module that nothing re-exports.
    pub fn is_reachable(&self, versions: &Versions) -> bool {
        let path = self.path();
        let outermost = self.symbol.qualified.split('.').next().unwrap_or_default();
        let exports = |source: Source| {
            source.path().ends_with("__init__.py")
                && source
                    .imports()
                    .iter()
                    .any(|import| import.names.iter().any(|name| name == outermost))
        };
        let is_exported = || {
            versions
                .mentioning(&versions.change.claim.base, outermost)
                .map_or(true, |mut sources| sources.any(exports))
        };
        !pattern!(r"^(docs?|examples?|bench(es|marks?)?|scripts|bin)/|^(\w*(setup|build)|noxfile|tasks|versioneer)\.py$")
            .is_match(path)
            && (!pattern!(r"(^|/)_[a-z]\w*(/.*)?\.py$").is_match(path) || is_exported())
    }

    /// Whether a call of this function is a call of `new` too, types aside.
    pub fn is_called_like(&self, new: &Self) -> bool {
        let seen = |function: &Self| function.parameters().into_iter().map(|it| it.seen);
        let agrees = |keyword: &str| self.has_keyword(keyword) == new.has_keyword(keyword);
        seen(self).eq(seen(new))
            && agrees("async")
            && agrees("static")
            && (new.is_public() || !self.is_public())
    }

    pub fn is_typed_like(&self, new: &Self) -> bool {
        // Type hints that are only added change nothing for a caller.
        let language = self.node.language();
        let is_optional = language == Language::Python || language.is_script();
        let mut pairs = self.types().into_iter().zip(new.types());
        pairs.all(|(old, new)| old == new || is_optional && old.is_none())
    }

    /// The type of each parameter, and then that of the result.
    fn types(&self) -> Vec<Option<String>> {
        let mut fields = ["return_type", "result", "type"].into_iter();
        let result = fields.find_map(|name| self.node.field(name));
        let types = self.parameters().into_iter().map(|it| it.declared);
        types.chain([result.map(unqualified)]).collect()
    }

    fn parameters(&self) -> Vec<Parameter> {
        let listed = self
            .node
            .field("parameters")
            .into_iter()
            .flat_map(Node::children);
        listed
            .chain(self.node.field("parameter"))
            .flat_map(declared_by)
            .collect()
    }
}

/// One parameter, or in Go as many as share a type.
fn declared_by(declaration: Node) -> Vec<Parameter> {
    let mut parts = declaration.parts().collect_vec();
    if parts.is_empty() {
        parts.push(declaration);
    }
    let count = parts.iter().filter(|part| part.role() == "name").count();
    let is_seen = |part: &Node| match (part.role(), part.kind()) {
        ("type", _) => false,
        (_, ":" | "," | "mutable_specifier" | "modifiers") => {
            declaration.kind() == "self_parameter"
        }
        ("right" | "value", _) => true,
        // Only Python's callers can pass a parameter by its name.
        (_, "identifier") => part.language() == Language::Python,
        _ => true,
    };
    let parameter = Parameter {
        seen: parts.into_iter().filter(is_seen).map(unqualified).collect(),
        declared: declaration.field("type").map(unqualified),
    };
    vec![parameter; count.max(1)]
}
