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

impl Call<'_> {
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
        if self.is_macro() {
            let inner = self.list.tokens().last_group().map(|(_, inner)| inner);
            return inner.unwrap_or_default().items();
        }
        if self.list.kind() == "generator_expression" {
            return vec![self.list.tokens()];
        }
        self.list.children().map(Node::tokens).collect()
    }

    pub(crate) fn first_argument(&self) -> Tokens {
        self.arguments().into_iter().next().unwrap_or_default()
    }

    /// Whether one of `names` is on the path.
    pub(crate) fn is_through(&self, names: &[&str]) -> bool {
        self.path.iter().any(|name| names.contains(&name.as_str()))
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
                let is_definition = self.preceding().next().is_some_and(|it| it.kind() == "fn");
                (list.kind() == "token_tree" && !is_definition).then_some((self, list))?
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
        let callee = |node: Node| node.as_call()?.path.pop();
        self.nodes_in(bytes).filter_map(callee).unique().collect()
    }
}
