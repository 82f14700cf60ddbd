//! Calls of functions, methods, constructors and macros.

use std::ops::Range;

use itertools::Itertools;

use super::{Node, Source, Tokens};

/// One call.
#[derive(Clone)]
pub struct Call<'a> {
    pub node: Node<'a>,
    /// The names that lead to the callee: `expect(x).not.toBe(1)` has `expect`, `not`, `toBe`.
    pub path: Vec<String>,
    /// The argument list with its brackets.
    pub list: Node<'a>,
}

impl<'a> Call<'a> {
    /// The last name of the path.
    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// The first name of the path.
    pub fn head(&self) -> &str {
        self.path.first().map_or("", String::as_str)
    }

    /// Each argument's tokens. This also reads a macro, whose arguments have no tree.
    pub fn arguments(&self) -> Vec<Tokens> {
        if self.list.kind() == "token_tree" {
            let inner = self.list.tokens().last_group().map(|(_, inner)| inner);
            return inner.unwrap_or_default().split(&[","]);
        }
        if self.list.kind() == "generator_expression" {
            return vec![self.list.tokens()];
        }
        self.list.children().map(Node::tokens).collect()
    }

    pub fn is_macro(&self) -> bool {
        self.list.kind() == "token_tree"
    }
}

impl<'a> Node<'a> {
    pub fn as_call(self) -> Option<Call<'a>> {
        let (callee, list) = match self.kind() {
            "call" | "call_expression" => (self.field("function")?, self.field("arguments")?),
            "new_expression" => (self.field("constructor")?, self.field("arguments")?),
            "object_creation_expression" => (self.field("type")?, self.field("arguments")?),
            "method_invocation" => (self, self.field("arguments")?),
            "macro_invocation" => (self.field("macro")?, self.children().last()?),
            // Inside a macro's arguments, a call is a name, perhaps a `!`, and a bracketed group.
            "identifier" if self.parent()?.kind() == "token_tree" => {
                let list = self.following().find(|next| next.kind() != "!")?;
                let is_definition = self
                    .preceding()
                    .next()
                    .is_some_and(|before| before.kind() == "fn");
                (
                    self,
                    Some(list).filter(|list| list.kind() == "token_tree" && !is_definition)?,
                )
            }
            _ => return None,
        };
        Some(Call {
            node: self,
            path: callee.name_path(),
            list,
        })
    }

    /// The names along a chain of member accesses and calls, without the arguments.
    pub fn name_path(self) -> Vec<String> {
        // Nobody writes a longer chain by hand, and each link of it is asked for its own path.
        const LONGEST: usize = 64;
        let mut path = Vec::new();
        let mut next = Some(self);
        while let Some(node) = next.filter(|_| path.len() < LONGEST) {
            let field = |names: &[&str]| names.iter().find_map(|name| node.field(name));
            if node.parts().next().is_none() {
                path.push(node.text().into_owned());
            } else if let Some(name) = field(&["attribute", "property", "field", "name"]) {
                path.push(name.text().into_owned());
            } else if let Some(key) = field(&["index", "subscript"]).and_then(Node::string) {
                path.push(key);
            }
            next = field(&[
                "object", "operand", "path", "scope", "function", "macro", "value",
            ])
            .or_else(|| {
                let is_wrapper = matches!(
                    node.kind(),
                    "generic_type" | "parenthesized_expression" | "await_expression"
                );
                node.children().next().filter(|_| is_wrapper)
            });
            // A literal or an operation has no name, yet its method is no free function.
            if next.is_none() && node.parts().next().is_some() && node.kind() != "method_invocation"
            {
                path.push(String::new());
            }
        }
        path.reverse();
        path
    }

    /// The calls in and below this node, in source order.
    pub fn calls(self) -> impl Iterator<Item = Call<'a>> {
        self.descendants().filter_map(Node::as_call)
    }
}

impl Source {
    /// The last name of everything called within `bytes`, once each, in order of appearance.
    pub fn calls_in(&self, bytes: Range<usize>) -> Vec<String> {
        let within =
            |node: &Node| bytes.start <= node.bytes().start && node.bytes().end <= bytes.end;
        let calls = self
            .root()
            .descendants()
            .filter(within)
            .filter_map(Node::as_call);
        calls
            .filter_map(|mut call| call.path.pop())
            .unique()
            .collect()
    }
}
