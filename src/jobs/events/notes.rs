//! The agent's comments, which are also its memory of what it has answered.
//!
//! A comment is a run of notes, each opened by a hidden line. Only the token's own comments are
//! read, so a marker that someone else writes means nothing.

use anyhow::{Result, bail};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::desk::{Desk, LONGEST_TEXT};
use crate::forge::{self, Comment, Kind, Thread};

/// The number is the version of this format.
const OPENING: &str = "<!-- deputy:1 ";

/// The state of a note whose request needs nothing more.
pub(super) const ANSWERED: &str = "answered";
const LONGEST_JOB: SignedDuration = SignedDuration::from_hours(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Note {
    pub flow: String,
    /// What it is about. A note replaces the one in its comment that has the same key.
    pub key: String,
    pub state: String,
    /// Markdown.
    pub text: String,
}

/// One comment of the agent's.
pub(super) struct Sheet {
    pub id: u64,
    pub created: Timestamp,
    pub notes: Vec<Note>,
}

/// A thread's comments, as one flow sees them.
pub(super) struct Notes<'a> {
    desk: &'a Desk,
    thread: Thread,
    flow: &'static str,
    pub sheets: Vec<Sheet>,
    /// What everyone wrote.
    pub comments: Vec<Comment>,
}

impl<'a> Notes<'a> {
    pub fn read(desk: &'a Desk, thread: Thread, flow: &'static str) -> Result<Self> {
        let comments = desk.forge.comments(thread)?;
        let own = comments
            .iter()
            .filter(|comment| comment.author.is(&desk.me.login));
        let sheets = own.map(|comment| Sheet {
            id: comment.id,
            created: comment.created,
            notes: parse(&comment.body),
        });
        let sheets = sheets
            .filter(|sheet| sheet.notes.first().is_some_and(|note| note.flow == flow))
            .collect();
        Ok(Self {
            desk,
            thread,
            flow,
            sheets,
            comments,
        })
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = (&Sheet, &Note)> {
        self.sheets
            .iter()
            .flat_map(|sheet| sheet.notes.iter().map(move |note| (sheet, note)))
    }

    /// Whether a job that an event started may still be at work on what this comment acknowledges.
    /// On GitLab every run is a poll, and they take turns.
    pub fn may_be_in_hand(&self, sheet: &Sheet) -> bool {
        self.desk.address.kind != Kind::Gitlab && Timestamp::now() < sheet.created + LONGEST_JOB
    }

    pub fn find(&self, key: &str) -> Option<&Note> {
        self.all()
            .map(|(_, note)| note)
            .find(|note| note.key == key)
    }

    /// Puts a note in the flow's one comment. Another job may have written to it meanwhile.
    pub fn keep(&mut self, key: &str, state: &str, text: &str) -> Result<()> {
        *self = Self::read(self.desk, self.thread, self.flow)?;
        self.put(self.sheets.first().map(|sheet| sheet.id), key, state, text)
            .map(drop)
    }

    /// Puts a note in the comment `into`, or in a new one, and returns the comment's id.
    pub fn put(&mut self, into: Option<u64>, key: &str, state: &str, text: &str) -> Result<u64> {
        let note = Note {
            flow: self.flow.into(),
            key: key.into(),
            state: state.into(),
            text: text.trim().into(),
        };
        self.write(into, note)
    }

    fn write(&mut self, into: Option<u64>, note: Note) -> Result<u64> {
        let Some(sheet) = self.sheets.iter_mut().find(|sheet| Some(sheet.id) == into) else {
            return self.post(note);
        };
        if !sheet.notes.contains(&note) {
            sheet.notes.retain(|old| old.key != note.key);
            sheet.notes.insert(0, note);
            let body = self.desk.outgoing(&render(&sheet.notes));
            self.desk.forge.edit_comment(self.thread, sheet.id, &body)?;
        }
        Ok(sheet.id)
    }

    fn post(&mut self, note: Note) -> Result<u64> {
        let (desk, thread) = (self.desk, self.thread);
        let body = desk.outgoing(&render(std::slice::from_ref(&note)));
        let posted = desk.forge.add_comment(thread, &body)?;
        if !posted.author.is(&desk.me.login) {
            // No run would know it for its own, so each would add another.
            desk.forge.delete_comment(thread, posted.id)?;
            bail!(
                "the token comments as {0}, not as {1}: set `account = \"{0}\"` under [forge] in deputy.toml",
                posted.author.login,
                desk.me.login
            );
        }
        // Two jobs can both find no comment. The one that came second takes its own back.
        let known = self.sheets.iter().map(|sheet| sheet.id).max();
        *self = Self::read(desk, thread, self.flow)?;
        let mut ids = self.sheets.iter().map(|sheet| sheet.id);
        let Some(first) = ids.find(|&id| Some(id) > known && id < posted.id) else {
            return Ok(posted.id);
        };
        desk.forge.delete_comment(thread, posted.id)?;
        self.write(Some(first), note)
    }
}

fn render(notes: &[Note]) -> String {
    // The shortest get their room first, and the longer ones share what is left.
    let mut room = LONGEST_TEXT;
    let by_size = notes
        .iter()
        .enumerate()
        .sorted_by_key(|(_, note)| note.text.len());
    let written = by_size.enumerate().map(|(done, (place, note))| {
        let fields = [&note.flow, &note.key, &note.state]
            .map(|field| utf8_percent_encode(field, NON_ALPHANUMERIC));
        let marker = format!("{OPENING}{} -->\n\n", fields.iter().join(" "));
        // A quoted log may hold a line that looks like a marker.
        let text = note.text.replace(OPENING, "<!-- deputy:\u{200b}1 ");
        let share = (room / (notes.len() - done)).saturating_sub(marker.len() + 2);
        let written = marker + &forge::fit(&text, share);
        room = room.saturating_sub(written.len() + 2);
        (place, written)
    });
    written.sorted().map(|(_, text)| text).join("\n\n")
}

fn parse(body: &str) -> Vec<Note> {
    let read = |part: &str| {
        let (marker, text) = part.split_once(" -->")?;
        let fields = marker
            .split(' ')
            .map(|field| percent_decode_str(field).decode_utf8_lossy().into_owned());
        let (flow, key, state) = fields.collect_tuple()?;
        Some(Note {
            flow,
            key,
            state,
            text: text.trim().to_owned(),
        })
    };
    body.strip_prefix(OPENING)
        .into_iter()
        .flat_map(|rest| rest.split(OPENING))
        .filter_map(read)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(key: &str, text: &str) -> Note {
        Note {
            flow: "triage".into(),
            key: key.into(),
            state: "red 1".into(),
            text: text.into(),
        }
    }

    #[test]
    fn notes_read_back_and_quoted_text_adds_none() {
        let notes = [
            note("test (3.12) -->", "A longer one"),
            note("lint", "Short"),
        ];
        assert_eq!(parse(&render(&notes)), notes);
        assert_eq!(parse(&render(&[note("test", &render(&notes))])).len(), 1);
    }

    #[test]
    fn long_notes_share_the_room_and_all_keep_their_marker() {
        let long = "A line.\n\n".repeat(10_000);
        let body = render(&[note("a", &long), note("b", "Short"), note("c", &long)]);
        assert!((LONGEST_TEXT - 100..=LONGEST_TEXT).contains(&body.len()));
        assert_eq!(parse(&body).len(), 3);
    }
}
