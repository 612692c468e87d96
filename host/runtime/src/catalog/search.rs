//! Finding tools by what they do, ranked by BM25 over stemmed words.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Tool;

/// How many words of a query count.
const MAX_QUERY_WORDS: usize = 32;
/// Longer words are not English, and stemming them could be slow.
const LONGEST_STEMMED: usize = 64;
/// What a word counts for in a name, in a description and among the arguments.
const FIELD_WEIGHTS: [f32; 3] = [5.0, 2.0, 1.0];
// BM25's usual settings: how soon repeating a word stops helping, and how much a long text is
// marked down.
const K1: f32 = 1.2;
const B: f32 = 0.75;

pub(super) struct Index {
    /// For each stem, the positions of the tools that have it, each with the weight of its uses.
    postings: HashMap<String, Vec<(usize, f32)>>,
    /// How many words each tool has, as a multiple of the mean.
    lengths: Vec<f32>,
}

impl Index {
    pub fn new(tools: &[Arc<Tool>]) -> Self {
        Self::of(tools.iter().map(|tool| {
            let properties = tool
                .input_schema()
                .get("properties")
                .and_then(|properties| properties.as_object())
                .into_iter()
                .flatten();
            let arguments: Vec<_> = properties
                .flat_map(|(name, schema)| {
                    [name, schema["description"].as_str().unwrap_or_default()]
                })
                .collect();
            [
                tool.name(),
                &tool.manifest().description,
                &arguments.join(" "),
            ]
            .map(folded)
        }))
    }

    fn of(tools: impl Iterator<Item = [String; 3]>) -> Self {
        let mut postings = HashMap::<_, Vec<_>>::new();
        let mut lengths = Vec::new();

        for (position, texts) in tools.enumerate() {
            let mut length = 0.0;
            for (text, weight) in texts.iter().zip(FIELD_WEIGHTS) {
                for stem in stems(text) {
                    length += 1.0;
                    let postings = postings.entry(stem).or_default();
                    match postings.last_mut() {
                        Some((last, sum)) if *last == position => *sum += weight,
                        _ => postings.push((position, weight)),
                    }
                }
            }
            lengths.push(length);
        }

        let mean = lengths.iter().sum::<f32>() / lengths.len() as f32;
        Self {
            postings,
            lengths: lengths.into_iter().map(|length| length / mean).collect(),
        }
    }

    /// The positions of the tools that have any word of `query`, best first. Only those that are
    /// taken are sorted.
    pub fn search(&self, query: &str) -> impl Iterator<Item = usize> + use<> {
        let mut scores = vec![0.0_f32; self.lengths.len()];
        for postings in stems(&folded(query))
            .take(MAX_QUERY_WORDS)
            .filter_map(|stem| self.postings.get(&stem))
        {
            let rarity = ((scores.len() as f32 + 1.0) / (postings.len() as f32 + 0.5)).ln();
            for &(position, weight) in postings {
                scores[position] +=
                    rarity * weight / (weight + K1 * (1.0 - B + B * self.lengths[position]));
            }
        }

        // The bits of positive floats are in the same order as their values.
        let found = scores
            .into_iter()
            .enumerate()
            .filter(|&(_, score)| score > 0.0);
        let mut ranked: BinaryHeap<_> = found
            .map(|(position, score)| (score.to_bits(), Reverse(position)))
            .collect();
        std::iter::from_fn(move || ranked.pop().map(|(_, Reverse(position))| position))
    }
}

/// `text` in lower case, without accents.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfd()
        .filter(|&c| !is_combining_mark(c))
        .flat_map(char::to_lowercase)
        .collect()
}

fn stems(text: &str) -> impl Iterator<Item = String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(move |word| {
        if word.len() > LONGEST_STEMMED {
            word.into()
        } else {
            stemmer.stem(word).into()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(tools: &[[&str; 3]], query: &str) -> Vec<usize> {
        Index::of(tools.iter().map(|texts| texts.map(folded)))
            .search(query)
            .collect()
    }

    #[test]
    fn a_name_outranks_a_description_which_outranks_an_argument() {
        let tools = [
            ["a", "b", "mail"],
            ["a", "b", "c"],
            ["a", "mail", "c"],
            ["mail", "b", "c"],
            ["a", "mail", "c"],
        ];
        assert_eq!(found(&tools, "mail"), [3, 2, 4, 0]);
    }

    #[test]
    fn a_rare_word_and_a_short_text_count_for_more() {
        assert_eq!(
            found(
                &[["a", "file", ""], ["b", "file", ""], ["c", "zip", ""]],
                "zip file"
            ),
            [2, 0, 1]
        );
        assert_eq!(
            found(&[["a", "file and more", ""], ["b", "file", ""]], "file"),
            [1, 0]
        );
    }

    #[test]
    fn case_accents_and_endings_do_not_matter() {
        let tools = [
            ["send_messages", "", ""],
            ["a", "Reads a RÉSUMÉ, or 日本語.", ""],
        ];
        for (query, position) in [
            ("Sending", 0),
            ("message", 0),
            ("resumes", 1),
            ("日本語", 1),
        ] {
            assert_eq!(found(&tools, query), [position], "{query}");
        }
        assert!(found(&[], "send").is_empty());
    }
}
