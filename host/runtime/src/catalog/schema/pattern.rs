//! Estimates the size of a regular expression, without compiling it.
//!
//! A schema's patterns are ECMA 262, which the validator rewrites into the `regex` crate's syntax.
//! The two mostly agree, and a pattern that they could read differently gets no estimate.
//!
//! The estimate comes from the syntax tree, and not from the HIR. Building the HIR expands Unicode
//! classes and folds case, which is the slow work that the estimate is meant to avoid. It also
//! merges branches by what `\d` and `\w` mean in Rust, which could hide branches that ECMA 262
//! keeps apart.

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{
    Ast, ClassSet, ClassSetItem, Flag, Flags, LiteralKind, RepetitionKind, RepetitionRange,
};

/// What a class such as `\p{L}` counts for, since it compiles to a large table.
const UNICODE_CLASS: usize = 500;
/// How many times more a pattern with flags counts for, since folding case also builds tables.
const FLAGS_FACTOR: usize = 100;
/// How many items of a bracketed class count for one position.
const ITEMS_PER_POSITION: usize = 16;
const LOOKAROUNDS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];

/// At least the number of characters and classes in `pattern`, with its counted repetitions written
/// out. Gives `None` if that is over `limit`, or cannot be told.
///
/// This takes time in proportion to `limit` at most.
pub(super) fn positions(pattern: &str, limit: usize) -> Option<usize> {
    if pattern.len() > limit {
        return None;
    }

    // Lookaround is measured as a plain group, so that the validator gets to say what it makes of
    // it.
    let plain = LOOKAROUNDS
        .iter()
        .fold(pattern.to_owned(), |plain, opening| {
            plain.replace(opening, "(?:")
        });
    let ast = Parser::new().parse(&plain).ok()?;

    let mut measure = Measure { factor: 1 };
    let positions = measure.ast(&ast)?.max(pattern.len());
    positions
        .checked_mul(measure.factor)
        .filter(|&positions| positions <= limit)
}

struct Measure {
    factor: usize,
}

impl Measure {
    /// The parser's limit on nesting bounds this recursion.
    fn ast(&mut self, ast: &Ast) -> Option<usize> {
        match ast {
            Ast::Empty(_)
            | Ast::Literal(_)
            | Ast::Dot(_)
            | Ast::Assertion(_)
            | Ast::ClassPerl(_) => Some(1),
            Ast::ClassUnicode(_) => Some(UNICODE_CLASS),
            Ast::ClassBracketed(class) => match &class.kind {
                ClassSet::Item(item) => Some(1 + class_item(item)?),
                // ECMA 262 reads `&&`, `--` and `~~` as characters.
                ClassSet::BinaryOp(_) => None,
            },
            Ast::Flags(set) => {
                self.flags(&set.flags)?;
                Some(1)
            }
            Ast::Group(group) => {
                if let Some(flags) = group.flags() {
                    self.flags(flags)?;
                }
                self.ast(&group.ast)?.checked_add(1)
            }
            Ast::Repetition(repetition) => self
                .ast(&repetition.ast)?
                .checked_mul(copies(&repetition.op.kind))?
                .checked_add(1),
            Ast::Alternation(alternation) => self.sum(&alternation.asts),
            Ast::Concat(concat) => self.sum(&concat.asts),
        }
    }

    fn sum(&mut self, asts: &[Ast]) -> Option<usize> {
        asts.iter()
            .try_fold(0, |sum, ast| self.ast(ast)?.checked_add(sum))
    }

    fn flags(&mut self, flags: &Flags) -> Option<()> {
        // A comment could hide a bracket from this parser, and not from the validator's rewriting.
        if flags.flag_state(Flag::IgnoreWhitespace).is_some() {
            return None;
        }

        if !flags.items.is_empty() {
            self.factor = FLAGS_FACTOR;
        }
        Some(())
    }
}

/// What `item` adds to the one position of its class.
fn class_item(item: &ClassSetItem) -> Option<usize> {
    match item {
        // In ECMA 262 classes do not nest, and the first `]` ends one. What this parser takes for
        // the rest of the class could be a vast repetition.
        ClassSetItem::Bracketed(_) | ClassSetItem::Ascii(_) => None,
        ClassSetItem::Literal(literal)
            if literal.c == ']' && literal.kind == LiteralKind::Verbatim =>
        {
            None
        }
        ClassSetItem::Unicode(_) => Some(UNICODE_CLASS),
        ClassSetItem::Union(union) => {
            let tables: usize = union.items.iter().map(class_item).sum::<Option<_>>()?;
            Some(tables + union.items.len() / ITEMS_PER_POSITION)
        }
        ClassSetItem::Empty(_)
        | ClassSetItem::Literal(_)
        | ClassSetItem::Range(_)
        | ClassSetItem::Perl(_) => Some(0),
    }
}

/// How many copies of its operand a repetition compiles to.
fn copies(kind: &RepetitionKind) -> usize {
    let RepetitionKind::Range(range) = kind else {
        return 1;
    };

    let (RepetitionRange::Exactly(count)
    | RepetitionRange::AtLeast(count)
    | RepetitionRange::Bounded(_, count)) = *range;
    usize::try_from(count.max(1)).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    fn positions(pattern: &str) -> Option<usize> {
        super::positions(pattern, 20_000)
    }

    #[test]
    fn ordinary_patterns_are_cheap() {
        for pattern in [
            r"^\d{4}-\d{2}$",
            r"^[\w.-]+$",
            r"^[a-f]{8}-x{2,12}$",
            r"^https?:\/\/[^\s\]]+$",
            r"^(?<year>\d{4})(?:-\d\d){0,2}$",
            r"^(?!\.)[a-z.]+$",
        ] {
            assert!(
                positions(pattern).is_some_and(|count| count < 50),
                "{pattern}"
            );
        }
    }

    #[test]
    fn repetitions_add_up_and_multiply_when_nested() {
        assert_eq!(positions("a{100}b{2,200}"), Some(302));
        assert!(positions("(a{100}){100}") >= Some(10_000));
        assert!(positions("a{100}{100}") >= Some(10_000));
    }

    #[test]
    fn a_large_pattern_gets_no_estimate() {
        for pattern in [
            "a{99999999999999999999}",
            "a{4000000000}{4000000000}{4000000000}",
            r"\p{L}{50}",
            r"[a\p{L}]{50}",
            "(?i)a{999}",
            "(?=(a{999}){999})",
            &"a".repeat(20_001),
            &"(".repeat(5000),
            &format!("a{}", "?".repeat(10_000)),
            &format!("{}{}", "(".repeat(5000), ")".repeat(5000)),
        ] {
            assert_eq!(positions(pattern), None, "{pattern:.50}");
        }
    }

    #[test]
    fn a_pattern_that_ecma_262_reads_differently_gets_no_estimate() {
        for pattern in [
            "[[a](a{999}){999}]",
            "[](a{999}){999}]",
            "[^](a{999}){999}]",
            "[a&&[b](a{999}){999}]",
            "(?x)#[\n[(a{999}){999}]",
            r"\cA",
        ] {
            assert_eq!(positions(pattern), None, "{pattern}");
        }
    }
}
