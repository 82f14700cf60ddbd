//! The outline of a file: its functions, methods, types and constants.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::{Language, Node, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Function,
    Method,
    /// A class, struct, enum, trait, interface or type alias.
    Class,
    /// A constant or variable outside any function.
    Constant,
}

/// A definition outside any function body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    /// The name behind those of its types and inline modules: `Cart.total`, or `Cart::total` in Rust.
    pub qualified: String,
    pub kind: SymbolKind,
    /// The whole definition, from its first decorator, attribute or `export`.
    pub bytes: Range<usize>,
    pub lines: RangeInclusive<u32>,
    /// The definition up to its body, on one line.
    pub signature: String,
    index: usize,
}

impl Source {
    /// The file's symbols in source order. A class comes before its members.
    pub fn symbols(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        let mut nodes = self.root().descendants().peekable();
        while let Some(node) = nodes.next() {
            symbols.extend(symbol(node));
            if node.is_function() {
                while nodes.next_if(|inner| node.contains(*inner)).is_some() {}
            }
        }
        symbols
    }

    /// The node that defines a symbol of this file. For `const f = () => {}` that is the function.
    pub fn definition(&self, symbol: &Symbol) -> Node<'_> {
        self.node(symbol.index)
    }
}

fn is_type(node: Node) -> bool {
    matches!(
        node.kind(),
        "class_definition"
            | "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration"
            | "type_alias_declaration"
            | "struct_item"
            | "enum_item"
            | "union_item"
            | "trait_item"
            | "type_item"
            | "type_spec"
            | "type_alias"
    )
}

/// A function without a body, or a macro.
fn is_declaration(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_signature_item"
            | "function_signature"
            | "method_signature"
            | "abstract_method_signature"
            | "method_elem"
            | "macro_definition"
    )
}

fn symbol(node: Node) -> Option<Symbol> {
    let (name, definition) = name_and_definition(node)?;
    let name = name.string().or_else(|| name.name_path().pop())?;
    let own_name = definition.name().filter(|_| name == "exports");
    let name = own_name.map_or(name, String::from);
    let is_owner = |above: Node| is_type(above) || matches!(above.kind(), "impl_item" | "class");
    let is_member = node.field("receiver").is_some() || node.ancestors().any(is_owner);
    let kind = match (definition.is_function() || is_declaration(node), is_member) {
        (true, true) => SymbolKind::Method,
        (true, false) => SymbolKind::Function,
        _ if is_type(node) => SymbolKind::Class,
        _ => SymbolKind::Constant,
    };
    let (bytes, lines) = statement_of(node).extent();
    let separator = node.language().separator();
    let qualified = node.owners().iter().chain([&name]).join(separator);
    Some(Symbol {
        name,
        qualified,
        kind,
        bytes,
        lines,
        signature: signature(node, definition)?,
        index: definition.index,
    })
}

/// The name that a node defines, and the node that it stands for.
fn name_and_definition(node: Node) -> Option<(Node, Node)> {
    let function = |field: &str| node.field(field).filter(|value| value.is_function());
    Some(match node.kind() {
        "function_expression" | "generator_function" => return None,
        _ if node.is_function() || is_declaration(node) || is_type(node) => {
            (node.field("name")?, node)
        }
        "const_item" | "static_item" | "const_spec" | "var_spec" => (node.field("name")?, node),
        "assignment" => (
            node.field("left").filter(|it| it.kind() == "identifier")?,
            node,
        ),
        "variable_declarator" | "public_field_definition" | "field_definition" => {
            let name = node.field("name").or(node.field("property"));
            let name = name.filter(|name| name.kind().ends_with("identifier"))?;
            (name, function("value").unwrap_or(node))
        }
        // `exports.parse = function () {}` and `{ parse: () => {} }`
        "assignment_expression" => (node.field("left")?, function("right")?),
        "pair" if node.language().is_script() => (node.field("key")?, function("value")?),
        _ => return None,
    })
}

fn signature(node: Node, definition: Node) -> Option<String> {
    let statement = statement_of(node);
    let start = statement.bytes().start;
    let mut fields = ["body", "value", "right"].into_iter();
    let body = fields.find_map(|name| definition.field(name));
    let mut header: String = match body {
        Some(body) => node
            .source()
            .slice(start..body.bytes().start.max(start))
            .into(),
        None if is_declaration(node) && node.kind() != "macro_definition" => {
            statement.text().into()
        }
        None => statement.text().lines().next()?.into(),
    };
    let parts = definition
        .descendants()
        .take_while(|part| Some(*part) != body);
    for comment in parts.filter(|part| part.is_comment()) {
        header = header.replacen(&*comment.text(), "", 1);
    }
    let header = header.split_whitespace().join(" ");
    Some(header.trim_end_matches([':', '=', ';', '{', ' ']).into())
}

/// The statement that holds nothing but this definition, with its `const` or `export`.
fn statement_of(mut node: Node) -> Node {
    while let Some(parent) = node.parent()
        && matches!(
            parent.kind(),
            "export_statement"
                | "expression_statement"
                | "lexical_declaration"
                | "variable_declaration"
                | "const_declaration"
                | "var_declaration"
                | "type_declaration"
                | "field_declaration"
                | "constant_declaration"
        )
        && parent
            .children()
            .filter(|child| child.kind() == node.kind())
            .nth(1)
            .is_none()
    {
        node = parent;
    }
    node
}

impl Node<'_> {
    /// The names of the types and inline modules that a definition belongs to, outermost first.
    pub(super) fn owners(self) -> Vec<String> {
        let type_name = |node: Node| {
            let name = node.descendants().find(|it| it.kind() == "type_identifier");
            name.unwrap_or(node).text().into_owned()
        };
        if self.language() == Language::Go
            && let Some(receiver) = self.field("receiver")
        {
            return vec![type_name(receiver)];
        }
        let owner = |above: Node| match above.kind() {
            "impl_item" => above.field("type").map(type_name),
            kind if is_type(above) || matches!(kind, "mod_item" | "internal_module" | "class") => {
                above.name().map(String::from)
            }
            _ => None,
        };
        let mut owners: Vec<String> = self.ancestors().filter_map(owner).collect();
        owners.reverse();
        owners
    }
}
