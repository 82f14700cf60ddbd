//! Settings from the environment.

/// A variable's value, trimmed. An empty one is unset, which is how CI systems pass a missing secret.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
