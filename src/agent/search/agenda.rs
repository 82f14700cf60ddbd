//! The questions that may be put to the model, and which of them comes next.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use super::changes::{self, Changes};
use super::climb::{Candidate, Rung};
use super::graft;
use super::sampler::Sampler;
use crate::agent::excerpt::Excerpt;

/// Room for a reply of a line or two, in tokens.
const FRAGMENT: u64 = 100;
/// Room for what a reply adds to the code that it copies.
const ADDED: u64 = 220;

pub struct Question<'a> {
    /// The draft that the answer is set into.
    pub rung: Rung<'a>,
    pub target: Excerpt,
    /// Where it asks for a line or two, and not for all of the target: the line that they replace
    /// or go before.
    pub line: Option<u32>,
    pub prompt: String,
    /// How promising it is, beside the others.
    pub weight: f64,
}

pub struct Agenda<'a> {
    /// With how often each has been asked.
    questions: Vec<(Question<'a>, u32)>,
    replies: HashSet<String>,
}

impl<'a> FromIterator<Question<'a>> for Agenda<'a> {
    fn from_iter<I: IntoIterator<Item = Question<'a>>>(questions: I) -> Self {
        let questions = questions.into_iter().map(|question| (question, 0));
        Self {
            questions: questions.collect(),
            replies: HashSet::new(),
        }
    }
}

impl<'a> Agenda<'a> {
    /// Asks the next question, so that each gets samples in proportion to its weight, and returns
    /// what can be made of the reply. None when there is no question or no call left.
    pub fn ask(&mut self, sampler: &mut Sampler) -> Result<Option<Vec<Candidate<'a>>>> {
        let due = |(question, asked): &(Question, u32)| f64::from(asked + 1) / question.weight;
        let questions = self.questions.iter_mut();
        let Some((question, asked)) = questions.min_by(|a, b| due(a).total_cmp(&due(b))) else {
            return Ok(None);
        };

        let max_output = match question.line {
            Some(_) => FRAGMENT,
            None => graft::without_docstring(&question.target).0.len() as u64 / 3 + ADDED,
        };
        let about = question.target.name();
        let Some(reply) = sampler.draw(about, &question.prompt, max_output, *asked)? else {
            return Ok(None);
        };
        // A question that gets an old answer has less to give.
        *asked += if self.replies.insert(reply.clone()) {
            1
        } else {
            2
        };
        Ok(Some(question.candidates(&reply)))
    }
}

impl<'a> Question<'a> {
    /// A sample often holds one right line among needless or wrong ones, so its parts are
    /// candidates too. All of it comes last.
    fn candidates(&self, reply: &str) -> Vec<Candidate<'a>> {
        let target = &self.target;
        let file = self.rung.draft.show(&target.path).unwrap_or_default();
        let is_whole = target.function.is_some() || self.line.is_none();
        let whole = graft::apply(&file, target, reply).filter(|_| is_whole);
        let versions = match whole {
            Some(whole) => {
                let changes = Changes::between(&file, &whole);
                let parts = changes.parts().into_iter();
                parts.chain([changes.applied(|_| true)]).collect_vec()
            }
            None => changes::with_fragment(&file, target, self.line, reply),
        };
        let versions = versions.into_iter().unique();
        versions
            .map(|text| Candidate::new(&self.rung, target, text))
            .collect()
    }
}
