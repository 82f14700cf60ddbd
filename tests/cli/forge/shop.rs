//! The sample project, its ticket, and what the scripted model answers.

use crate::support::model::Say;

pub const POLICY: &str = "test = \"python3 -m unittest\"\n";

pub const PRICE: &str = "\
def apply_discount(price, percent):
    discount = price * percent / 100
    return price - discount
";

pub const PRICE_TESTS: &str = "\
import unittest

from src.price import apply_discount


class PriceTest(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(apply_discount(200, 10), 180)
";

pub const FILES: [(&str, &str); 5] = [
    (".gitignore", "__pycache__/\n"),
    ("src/__init__.py", ""),
    ("src/price.py", PRICE),
    ("tests/__init__.py", ""),
    ("tests/test_price.py", PRICE_TESTS),
];

pub const TITLE: &str = "Never discount below zero";

pub const TICKET: &str = "\
## Context
A discount of more than 100% gives a negative price.

## Acceptance criteria
- `apply_discount(50, 120)` is 0

## Constraints
- Files in scope: src/price.py, tests/test_price.py
";

pub fn broken_price() -> String {
    PRICE.replace("price - discount", "discount")
}

/// Settles the ticket, with this expression as the price.
pub fn solution(expression: &str) -> Say {
    let tests = format!(
        "{PRICE_TESTS}\n    def test_floor(self):\n        self.assertEqual(apply_discount(50, 120), 0)\n"
    );
    let price = PRICE.replace("price - discount", expression);
    Say::change(
        &[("src/price.py", &price), ("tests/test_price.py", &tests)],
        &[&["test_floor"]],
    )
}

pub fn first_solution() -> Say {
    solution("max(0, price - discount)")
}
