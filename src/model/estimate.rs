//! An upper bound on a prompt's tokens, with no tokenizer.
//!
//! A token is at least one byte, so a prompt's length bounds it. That is some four times too
//! high, which would strand the end of a small budget. But prompts mostly repeat or extend earlier
//! ones, and what the server billed for an earlier prompt bounds all that the two share.

use parking_lot::Mutex;

/// For the chat template around each message.
const PER_MESSAGE: u64 = 16;
/// For the instructions that a server adds on its own.
const PER_PROMPT: u64 = 64;
const PER_PROMPT_WITH_TOOLS: u64 = 512;
const REMEMBERED: usize = 16;

#[derive(Default)]
pub(super) struct Estimator {
    billed: Mutex<Vec<Billed>>,
}

struct Billed {
    prompt: String,
    messages: usize,
    tokens: u64,
}

impl Billed {
    fn exceeds_length(&self) -> bool {
        self.tokens > self.prompt.len() as u64 + PER_PROMPT_WITH_TOOLS
    }
}

impl Estimator {
    pub fn bound(&self, prompt: &str, messages: usize) -> u64 {
        let preamble = if prompt.contains(r#""tools":[]"#) {
            PER_PROMPT
        } else {
            PER_PROMPT_WITH_TOOLS
        };
        let by_length = prompt.len() as u64 + messages as u64 * PER_MESSAGE + preamble;
        let billed = self.billed.lock();
        let from = |earlier: &Billed| {
            let shared = earlier
                .prompt
                .bytes()
                .zip(prompt.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            let new_messages = messages.saturating_sub(earlier.messages) as u64;
            earlier
                .tokens
                .saturating_add((prompt.len() - shared) as u64 + (new_messages + 1) * PER_MESSAGE)
        };
        let excess = billed.iter().rfind(|earlier| earlier.exceeds_length());
        excess.map_or_else(|| billed.iter().map(from).fold(by_length, u64::min), from)
    }

    /// A server that has billed more than a prompt's length allows is believed, and no estimate is.
    pub fn was_exceeded(&self) -> bool {
        self.billed.lock().iter().any(Billed::exceeds_length)
    }

    pub fn learn(&self, prompt: &str, messages: usize, tokens: u64) {
        // Older Ollama servers leave cached tokens out, and such a count bounds nothing.
        if tokens < prompt.len() as u64 / 8 {
            return;
        }
        let mut billed = self.billed.lock();
        if billed.len() == REMEMBERED {
            billed.remove(0);
        }
        billed.push(Billed {
            prompt: prompt.to_owned(),
            messages,
            tokens,
        });
    }
}
