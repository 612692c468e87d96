//! Stored questions and their answers.

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use toolpen_files::{ChangeSet, ReadSet};

use super::changes::{change_set, with_checksum};
use super::{Json, Transaction, json};
use crate::call::Outcome;
use crate::state::StateChanges;
use crate::types::error::Error;
use crate::types::question::{Answer, Question};

pub(crate) struct Answered {
    pub question: Question,
    pub answer: Answer,
    pub by: String,
}

/// The reply of a call whose changes wait for approval, or got it while the caller was away.
#[derive(Deserialize, Serialize)]
pub(crate) struct HeldReply {
    pub outcome: Outcome,
    /// The files that the reply is true of.
    pub witness: ReadSet,
    /// What the call did to its plugin's state, until that is committed with its files.
    pub state: Option<StateChanges>,
    /// Filled in once its changes have been committed.
    pub receipt: Receipt,
}

/// What the audit entry of a call says of changes that a person approved.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Receipt {
    pub question: String,
    pub by: String,
    pub written: Vec<String>,
}

impl Transaction<'_> {
    /// Stores `question` and returns it, unless an identical call has the same one waiting: then returns that.
    pub fn ask(&self, call: &str, question: Question, capacity: u16) -> Result<Question, Error> {
        self.execute(
            "DELETE FROM questions WHERE expires <= ?",
            [question.asked.as_millisecond()],
        )?;
        let sql = "SELECT question FROM questions WHERE call = ? AND answer IS NULL";
        let waiting = self
            .query(sql, [call], |row| json::<Question>(row, 0))?
            .pop();
        if let Some(waiting) = waiting.filter(|waiting| {
            waiting.topic == question.topic && waiting.effects == question.effects
        }) {
            return Ok(waiting);
        }
        self.execute(
            "INSERT OR REPLACE INTO questions (id, call, expires, question) VALUES (?, ?, ?, ?)",
            params![
                question.id,
                call,
                question.expires.as_millisecond(),
                Json(&question)
            ],
        )?;
        self.execute(
            "DELETE FROM questions WHERE rowid <= (SELECT rowid FROM questions ORDER BY rowid DESC LIMIT 1 OFFSET ?)",
            [capacity],
        )?;
        Ok(question)
    }

    pub fn waiting_questions(&self, now: Timestamp) -> Result<Vec<Question>, Error> {
        let sql =
            "SELECT question FROM questions WHERE answer IS NULL AND expires > ? ORDER BY rowid";
        self.query(sql, [now.as_millisecond()], |row| json(row, 0))
    }

    /// A waiting question, and the hash of the call that asked it.
    pub fn waiting_question(
        &self,
        id: &str,
        now: Timestamp,
    ) -> Result<Option<(Question, String)>, Error> {
        let sql =
            "SELECT question, call FROM questions WHERE id = ? AND answer IS NULL AND expires > ?";
        Ok(self
            .query(sql, params![id, now.as_millisecond()], |row| {
                Ok((json(row, 0)?, row.get(1)?))
            })?
            .pop())
    }

    pub fn remove_question(&self, id: &str) -> Result<(), Error> {
        self.execute("DELETE FROM questions WHERE id = ?", [id])
            .map(drop)
    }

    /// Stores what a question is about. Older questions are dropped until their changes fit in `capacity` bytes.
    pub fn propose(
        &self,
        question: &str,
        reply: &HeldReply,
        changes: Vec<u8>,
        capacity: u64,
    ) -> Result<(), Error> {
        let changes = with_checksum(changes);
        self.execute(
            "INSERT OR REPLACE INTO proposals VALUES (?, ?, ?)",
            params![question, Json(reply), changes],
        )?;
        self.execute(
            "DELETE FROM questions WHERE id != ?1 AND id IN (
                 SELECT question FROM (
                     SELECT question, sum(length(changes) + octet_length(reply)) OVER (ORDER BY rowid DESC) AS size
                     FROM proposals
                 ) WHERE size > ?2
             )",
            params![question, i64::try_from(capacity).unwrap_or(i64::MAX)],
        )
        .map(drop)
    }

    pub fn proposal(&self, question: &str) -> Result<Option<(HeldReply, ChangeSet)>, Error> {
        let sql = "SELECT reply, changes FROM proposals WHERE question = ?";
        Ok(self
            .query(sql, [question], |row| {
                Ok((json(row, 0)?, change_set(row, 1)?))
            })?
            .pop())
    }

    pub fn keep_reply(
        &self,
        call: &str,
        reply: &HeldReply,
        expires: Timestamp,
    ) -> Result<(), Error> {
        self.execute(
            "DELETE FROM replies WHERE expires <= ?",
            [Timestamp::now().as_millisecond()],
        )?;
        let sql = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?)";
        self.execute(sql, params![call, expires.as_millisecond(), Json(reply)])
            .map(drop)
    }

    /// Removes the reply that was kept for this call, and returns it unless it has expired.
    pub fn take_reply(&self, call: &str, now: Timestamp) -> Result<Option<HeldReply>, Error> {
        let sql = "DELETE FROM replies WHERE call = ? AND expires > ? RETURNING reply";
        Ok(self
            .query(sql, params![call, now.as_millisecond()], |row| json(row, 0))?
            .pop())
    }

    pub fn save_answer(&self, id: &str, answer: &Answer, by: &str) -> Result<(), Error> {
        self.execute("DELETE FROM proposals WHERE question = ?", [id])?;
        self.execute(
            "UPDATE questions SET answer = ?, answered_by = ? WHERE id = ?",
            params![Json(answer), by, id],
        )
        .map(drop)
    }

    /// Whether an answer or a reply waits for any call at all.
    pub fn has_any_news(&self, now: Timestamp) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM questions WHERE answer IS NOT NULL AND expires > ?1
                   UNION ALL SELECT 1 FROM replies WHERE expires > ?1 LIMIT 1";
        Ok(!self
            .query(sql, [now.as_millisecond()], |_| Ok(()))?
            .is_empty())
    }

    /// Whether an answer or a reply waits for this call. Unlike taking one, asking locks nobody out.
    pub fn has_news(&self, call: &str) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM questions WHERE call = ?1 AND answer IS NOT NULL
                   UNION ALL SELECT 1 FROM replies WHERE call = ?1";
        Ok(!self.query(sql, [call], |_| Ok(()))?.is_empty())
    }

    /// Removes the answer to this call's question, and returns it unless it has expired. An answer works once.
    pub fn take_answer(&self, call: &str, now: Timestamp) -> Result<Option<Answered>, Error> {
        let sql = "DELETE FROM questions WHERE call = ? AND answer IS NOT NULL RETURNING question, answer, answered_by";
        let taken = self.query(sql, [call], |row| {
            Ok(Answered {
                question: json(row, 0)?,
                answer: json(row, 1)?,
                by: row.get(2)?,
            })
        });
        Ok(taken?
            .pop()
            .filter(|answered| answered.question.expires > now))
    }
}
