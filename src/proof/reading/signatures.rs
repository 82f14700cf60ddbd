//! "Do not change the signature": what a caller writes to call a function stays valid and means the same.

use itertools::Itertools;

use super::versions::{File, Version, Versions};
use super::{cite, contrast};
use crate::pattern;
use crate::policy::Ticket;
use crate::proof::Finding;
use crate::syntax::{Language, Node, Source, Symbol, SymbolKind, Tokens};

struct Function<'a> {
    symbol: Symbol,
    node: Node<'a>,
}

pub(super) fn check(versions: &Versions, ticket: &Ticket, rule: &str) -> Vec<Finding> {
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .map(str::to_owned)
            .collect_vec()
    };
    let (in_rule, in_ticket) = (names_in(rule), code_names(&ticket.text));
    let is_in_rule = |function: &Function| {
        words(&function.symbol.qualified)
            .iter()
            .any(|part| in_rule.contains(part))
    };
    let is_about_some = in_rule.iter().any(|name| versions.defines(name))
        || versions
            .files
            .iter()
            .flat_map(|file| functions(&file.old))
            .any(|old| is_in_rule(&old));
    let is_bound = |function: &Function| {
        if is_about_some {
            is_in_rule(function)
        } else {
            function.is_public() && function.is_reachable(versions)
                || in_ticket.contains(&function.symbol.name)
        }
    };
    let everywhere = versions
        .files
        .iter()
        .flat_map(|file| functions(&file.new))
        .into_group_map_by(|new| new.symbol.qualified.clone());
    let judge = |file: &File, old: Function| {
        let namesakes = everywhere
            .get(&old.symbol.qualified)
            .map_or(&[][..], Vec::as_slice);
        let path = file.new.as_ref().map(|new| new.source.path());
        let here = namesakes
            .iter()
            .filter(|new| Some(new.node.source().path()) == path)
            .collect_vec();
        let mut heirs = if here.is_empty() {
            namesakes.iter().collect()
        } else {
            here
        };
        // In Python the last definition is the one that callers get, unless decorators combine them.
        if old.node.language() == Language::Python
            && heirs
                .iter()
                .all(|new| new.node.parent() == heirs[0].node.parent())
        {
            heirs.drain(..heirs.len().saturating_sub(1));
        }
        let name = cite(&old.symbol.qualified);
        let finding = |what: String| {
            Finding::blocking(
                "signature-changed",
                format!("The ticket says to keep signatures, but {what}."),
            )
        };
        match heirs.last() {
            _ if heirs.iter().any(|new| old.is_kept_by(new, true)) => None,
            // Python does not enforce hints, and one type has many spellings.
            Some(new)
                if old.node.language() == Language::Python
                    && heirs.iter().any(|new| old.is_kept_by(new, false)) =>
            {
                let message = format!(
                    "The type hints of {name} changed, which its callers do not notice when they run."
                );
                Some(
                    Finding::advice("signature-changed", message)
                        .at(new.node.source().path(), new.node.line()),
                )
            }
            Some(new) => {
                let (before, after) = contrast(&old.symbol.signature, &new.symbol.signature);
                Some(
                    finding(format!("{name} went from {before} to {after}"))
                        .at(new.node.source().path(), new.node.line()),
                )
            }
            // An import or an assignment may still provide the name.
            None if file
                .new
                .as_ref()
                .is_some_and(|new| provides(new, &old.symbol)) =>
            {
                None
            }
            None => Some(
                finding(format!("{name} is gone")).at(old.node.source().path(), old.node.line()),
            ),
        }
    };
    let mut findings = Vec::new();
    for file in &versions.files {
        findings.extend(
            functions(&file.old)
                .into_iter()
                .filter(is_bound)
                .filter_map(|old| judge(file, old)),
        );
    }
    findings
}

/// The words of a constraint that could name code: not those that any such constraint has.
fn names_in(rule: &str) -> Vec<String> {
    const PROSE: &str = "do not don t dont never no change changes changed changing alter modify break keep preserve the a an any of or and to its it s as is \
        function functions method methods signature signatures public existing api must stay stays remain same unchanged be new return type types in for";
    let words = rule
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let is_prose = |word: &&str| {
        PROSE
            .split(' ')
            .any(|prose| prose.eq_ignore_ascii_case(word))
            && !rule.contains(&format!("`{word}`"))
    };
    words
        .filter(|word| !is_prose(word))
        .map(str::to_owned)
        .collect()
}

/// The words that a ticket writes as code: in backticks, before a bracket, or in snake or camel case.
fn code_names(text: &str) -> Vec<String> {
    let code = pattern!(r"`(?:\w+(?:\.|::))*(\w+)|(\w+)\(|\b(\w*_\w+|[a-z]+[A-Z]\w*)");
    let names = code
        .captures_iter(text)
        .filter_map(|found| found.iter().skip(1).flatten().next());
    names.map(|name| name.as_str().to_owned()).collect()
}

fn functions(version: &Option<Version>) -> Vec<Function<'_>> {
    let Some(Version { source, .. }) = version else {
        return Vec::new();
    };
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

fn provides(version: &Version, old: &Symbol) -> bool {
    let is_imported = old.kind == SymbolKind::Function
        && version
            .source
            .imports()
            .iter()
            .any(|import| import.names.contains(&old.name));
    let is_exported = |node: Node| {
        node.role() == "left"
            && node
                .name_path()
                .ends_with(&["exports".to_owned(), old.name.clone()])
    };
    is_imported
        || version.source.root().descendants().any(is_exported)
        || version
            .source
            .symbols()
            .iter()
            .any(|symbol| symbol.qualified == old.qualified)
}

/// A type or a default value, however its names are imported.
fn unqualified(tokens: &Tokens) -> String {
    pattern!(r"\b[a-z_]\w*(\.|::)([A-Z])")
        .replace_all(&tokens.concat(), "$2")
        .into_owned()
}

impl Function<'_> {
    fn has_keyword(&self, keyword: &str) -> bool {
        let header = self.symbol.signature.split('(').next().unwrap_or_default();
        header.split_whitespace().any(|word| word == keyword)
            || self.node.parts().any(|part| part.kind() == keyword)
    }

    fn is_public(&self) -> bool {
        let name = &self.symbol.name;
        let is_in = |kinds: &[&str]| {
            self.node
                .ancestors()
                .any(|above| kinds.contains(&above.kind()))
        };
        match self.node.language() {
            Language::Python => self
                .symbol
                .qualified
                .split('.')
                .all(|part| !part.starts_with('_') || part.ends_with("__")),
            Language::Rust => self.has_keyword("pub") || is_in(&["trait_item"]),
            Language::Go => name.starts_with(char::is_uppercase),
            Language::Java => !self.symbol.signature.contains("private "),
            Language::JavaScript | Language::TypeScript => {
                let exports = self.node.source().root().children().filter(|item| {
                    item.kind() == "export_statement" && item.field("declaration").is_none()
                        || item.text().contains("exports")
                });
                let is_listed = || {
                    exports.into_iter().any(|item| {
                        item.contains(self.node)
                            || !item.descendants().any(Node::is_function) && item.tokens().has(name)
                    })
                };
                !name.starts_with(['_', '#'])
                    && !self.has_keyword("private")
                    && (self.symbol.kind == SymbolKind::Method
                        || is_in(&["export_statement"])
                        || is_listed())
            }
        }
    }

    /// Whether users can get at the file: not a script or an example, nor a private module that nothing re-exports.
    fn is_reachable(&self, versions: &Versions) -> bool {
        let path = self.node.source().path();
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

    fn is_kept_by(&self, new: &Self, with_types: bool) -> bool {
        // Type hints that are only added change nothing for a caller.
        let is_optional = matches!(
            self.node.language(),
            Language::Python | Language::JavaScript | Language::TypeScript
        );
        let same_type = |old: &Option<Tokens>, new: &Option<Tokens>| {
            !with_types
                || old.as_ref().map(unqualified) == new.as_ref().map(unqualified)
                || is_optional && old.is_none()
        };
        let returns = |function: &Self| {
            ["return_type", "result", "type"]
                .iter()
                .find_map(|name| function.node.field(name))
                .map(Node::tokens)
        };
        let (before, after) = (self.parameters(), new.parameters());
        before.len() == after.len()
            && before
                .iter()
                .zip(&after)
                .all(|(old, new)| old.0 == new.0 && same_type(&old.1, &new.1))
            && same_type(&returns(self), &returns(new))
            && ["async", "static"]
                .iter()
                .all(|keyword| self.has_keyword(keyword) == new.has_keyword(keyword))
            && (new.is_public() || !self.is_public())
    }

    /// For each parameter: what a caller sees of it apart from its type, and its type.
    fn parameters(&self) -> Vec<(String, Option<Tokens>)> {
        let language = self.node.language();
        let list = self
            .node
            .field("parameters")
            .into_iter()
            .flat_map(Node::children)
            .chain(self.node.field("parameter"));
        let read = |parameter: Node| {
            let is_decoration = |part: &Node| {
                matches!(part.role(), "type")
                    || matches!(part.kind(), ":" | "," | "mutable_specifier" | "modifiers")
                        && parameter.kind() != "self_parameter"
            };
            let parts = if parameter.parts().next().is_some() {
                parameter.parts().collect()
            } else {
                vec![parameter]
            };
            // Only Python's callers can pass a parameter by its name.
            let is_local = |part: &Node| {
                language != Language::Python
                    && part.kind() == "identifier"
                    && !matches!(part.role(), "right" | "value")
            };
            let seen = parts
                .iter()
                .filter(|part| !is_decoration(part) && !is_local(part))
                .map(|part| unqualified(&part.tokens()))
                .join("");
            let count = parts
                .iter()
                .filter(|part| part.role() == "name")
                .count()
                .max(1);
            vec![(seen, parameter.field("type").map(Node::tokens)); count]
        };
        list.flat_map(read).collect()
    }
}
