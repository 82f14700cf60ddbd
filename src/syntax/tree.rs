//! A parsed file, and the nodes of its syntax tree.
//!
//! The tree is copied into one vector in source order. A node's descendants are then a slice and
//! its parent is an index, so no walk recurses and deeply nested input cannot exhaust the stack.

use std::borrow::Cow;
use std::collections::HashMap;
use std::iter::successors;
use std::ops::{Range, RangeInclusive};

use super::Language;

/// One file in a language that deputy can read.
pub struct Source {
    path: String,
    language: Language,
    bytes: Vec<u8>,
    /// The names of node kinds and fields, which entries refer to by position.
    names: Vec<String>,
    entries: Vec<Entry>,
    has_errors: bool,
}

/// There is one for every few bytes of a file, so the numbers are narrow.
struct Entry {
    kind: u16,
    field: u16,
    named: bool,
    parent: Option<u32>,
    previous: Option<u32>,
    /// The position after the last descendant.
    end: u32,
    bytes: Range<u32>,
    lines: (u32, u32),
}

impl Source {
    /// Generated bundles and tables are larger than this. Code that people review is not.
    pub const LARGEST: usize = 2 << 20;

    /// Parses a file, or returns `None` for an unknown language and for a file that is too large.
    /// Syntax errors are tolerated.
    pub fn parse(path: &str, bytes: &[u8]) -> Option<Self> {
        (bytes.len() <= Self::LARGEST).then(|| Self::parse_any_size(path, bytes))?
    }

    pub(super) fn parse_any_size(path: &str, bytes: &[u8]) -> Option<Self> {
        let language = Language::of(path)?;
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&language.grammar(path)).ok()?;
        let tree = parser.parse(bytes, None)?;
        let (names, entries) = flatten(&tree);
        let has_errors = tree.root_node().has_error();
        Some(Self {
            path: path.to_owned(),
            language,
            bytes: bytes.to_vec(),
            names,
            entries,
            has_errors,
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn language(&self) -> Language {
        self.language
    }

    /// Whether some part of the file did not fit the grammar.
    pub fn has_errors(&self) -> bool {
        self.has_errors
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub(super) fn node(&self, index: usize) -> Node<'_> {
        Node {
            source: self,
            index,
        }
    }

    fn siblings(&self, first: usize, end: usize) -> impl Iterator<Item = Node<'_>> {
        let within = move |index| (index < end).then(|| self.node(index));
        successors(within(first), move |node| within(node.end()))
    }

    /// The named nodes that lie wholly within `bytes`, in source order.
    pub(crate) fn nodes_in(&self, bytes: Range<usize>) -> impl Iterator<Item = Node<'_>> {
        let is_within =
            move |node: &Node| bytes.start <= node.bytes().start && node.bytes().end <= bytes.end;
        self.root().descendants().filter(is_within)
    }

    /// Whether `text` stands anywhere in the file.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(&self.bytes, text.as_bytes()).is_some()
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes[range])
    }
}

fn flatten(tree: &tree_sitter::Tree) -> (Vec<String>, Vec<Entry>) {
    let mut names = Vec::new();
    let mut known = HashMap::new();
    let mut intern = |name| {
        *known.entry(name).or_insert_with(|| {
            names.push(str::to_owned(name));
            names.len() as u16 - 1
        })
    };
    let mut entries: Vec<Entry> = Vec::new();
    let mut cursor = tree.walk();
    let (mut parent, mut previous) = (None, None);
    loop {
        let node = cursor.node();
        let (start, end) = (node.start_position(), node.end_position());
        // A node that ends with its line break does not reach into the next line.
        let last_row = end.row - usize::from(end.column == 0 && end.row > start.row);
        let mut index = entries.len() as u32;
        entries.push(Entry {
            kind: intern(node.kind()),
            field: intern(cursor.field_name().unwrap_or_default()),
            named: node.is_named(),
            parent,
            previous,
            end: index + 1,
            bytes: node.start_byte() as u32..node.end_byte() as u32,
            lines: (start.row as u32 + 1, last_row as u32 + 1),
        });
        if cursor.goto_first_child() {
            (parent, previous) = (Some(index), None);
            continue;
        }
        while !cursor.goto_next_sibling() {
            let Some(above) = parent else {
                entries.shrink_to_fit();
                return (names, entries);
            };
            cursor.goto_parent();
            entries[above as usize].end = entries.len() as u32;
            (index, parent) = (above, entries[above as usize].parent);
        }
        previous = Some(index);
    }
}

/// A place in a syntax tree. Kinds and fields are those of the language's tree-sitter grammar.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    source: &'a Source,
    pub(super) index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.source.entries[self.index]
    }

    pub fn source(self) -> &'a Source {
        self.source
    }

    pub fn language(self) -> Language {
        self.source.language
    }

    pub fn kind(self) -> &'a str {
        &self.source.names[usize::from(self.entry().kind)]
    }

    /// The name of the field that this node fills in its parent, or nothing.
    pub fn role(self) -> &'a str {
        &self.source.names[usize::from(self.entry().field)]
    }

    pub fn bytes(self) -> Range<usize> {
        let bytes = &self.entry().bytes;
        bytes.start as usize..bytes.end as usize
    }

    pub fn lines(self) -> RangeInclusive<u32> {
        self.line()..=self.entry().lines.1
    }

    pub fn line(self) -> u32 {
        self.entry().lines.0
    }

    pub fn text(self) -> Cow<'a, str> {
        self.source.slice(self.bytes())
    }

    pub(crate) fn first_line(self) -> String {
        self.text().lines().next().unwrap_or_default().trim().into()
    }

    /// The text of the field `name`, which most definitions have.
    pub fn name(self) -> Option<Cow<'a, str>> {
        self.field("name").map(Self::text)
    }

    pub fn is_comment(self) -> bool {
        matches!(self.kind(), "comment" | "line_comment" | "block_comment")
    }

    /// Whether this node is a function of any form, with or without a name.
    pub fn is_function(self) -> bool {
        self.entry().named
            && matches!(
                self.kind(),
                "function_definition"
                    | "lambda"
                    | "function_item"
                    | "closure_expression"
                    | "function_declaration"
                    | "generator_function_declaration"
                    | "generator_function"
                    | "function_expression"
                    | "arrow_function"
                    | "method_definition"
                    | "method_declaration"
                    | "func_literal"
                    | "constructor_declaration"
                    | "lambda_expression"
            )
    }

    pub(super) fn is_loop(self) -> bool {
        matches!(
            self.kind(),
            "for_statement"
                | "for_in_statement"
                | "for_expression"
                | "enhanced_for_statement"
                | "range_clause"
                | "while_statement"
                | "while_expression"
                | "loop_expression"
        )
    }

    /// Whether this expression is a statement by itself.
    pub(super) fn stands_alone(self) -> bool {
        self.parent()
            .is_some_and(|parent| parent.kind() == "expression_statement")
    }

    pub fn parent(self) -> Option<Self> {
        self.entry()
            .parent
            .map(|index| self.source.node(index as usize))
    }

    /// The enclosing nodes, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |node| node.parent())
    }

    /// This node, and then those that enclose it.
    pub(super) fn upwards(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |node| node.parent())
    }

    /// The siblings before this node, nearest first, punctuation and comments included.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        let before = |node: &Self| {
            node.entry()
                .previous
                .map(|index| node.source.node(index as usize))
        };
        successors(before(&self), before)
    }

    /// The siblings after this node, punctuation and comments included.
    pub fn following(self) -> impl Iterator<Item = Self> {
        let end = self.parent().map_or(0, Self::end);
        self.source.siblings(self.end(), end)
    }

    /// Every child, punctuation and comments included.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        self.source.siblings(self.index + 1, self.end())
    }

    /// The children that carry meaning: no punctuation, keywords or comments.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.parts()
            .filter(|node| node.entry().named && !node.is_comment())
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.parts().find(|node| node.role() == name)
    }

    /// This node and the named nodes below it, in source order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.end())
            .map(|index| self.source.node(index))
            .filter(|node| node.entry().named)
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.end()).contains(&other.index)
    }

    pub(super) fn end(self) -> usize {
        self.entry().end as usize
    }

    /// The decorators, attributes or annotations of a definition, in source order.
    pub fn decorations(self) -> Vec<Self> {
        let is_decoration = |node: &Self| {
            matches!(
                node.kind(),
                "decorator" | "attribute_item" | "annotation" | "marker_annotation"
            )
        };
        let mut found: Vec<Self> = self
            .preceding()
            .filter(|node| !node.is_comment())
            .take_while(is_decoration)
            .collect();
        found.reverse();
        let holder = self.children().find(|node| node.kind() == "modifiers");
        let own = holder.or(Some(self).filter(|_| self.language().is_script()));
        found.extend(
            own.into_iter()
                .flat_map(Self::children)
                .filter(is_decoration),
        );
        found
    }

    /// The bytes and lines of a definition together with its decorations.
    pub fn extent(self) -> (Range<usize>, RangeInclusive<u32>) {
        let first = self.decorations().into_iter().next();
        let first = first.filter(|it| it.index < self.index).unwrap_or(self);
        (
            first.bytes().start..self.bytes().end,
            first.line()..=*self.lines().end(),
        )
    }
}
