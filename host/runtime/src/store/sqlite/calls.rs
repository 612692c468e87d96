//! Questions, their answers and held replies.

use rusqlite::{Row, params};

use super::SqliteTransaction;
use super::columns::{Json, change_set, change_set_bytes, json, now, time};
use crate::store::database::CallRows;
use crate::store::rows::{Answered, CallState, ProposedChanges, WaitingQuestion};
use crate::types::error::Error;
use crate::types::question::Question;

impl CallRows for SqliteTransaction<'_> {
    fn has_call_states(&self, caller: &str) -> Result<bool, Error> {
        // A reply does not say whose it is. Replies are few and short-lived, so any one counts.
        let sql = "SELECT 1 FROM questions WHERE caller = ?1 AND expires > ?2
                   UNION ALL SELECT 1 FROM replies WHERE expires > ?2 LIMIT 1";
        self.has_row(sql, params![caller, now()])
    }

    fn call_state(&self, call: &str) -> Result<CallState, Error> {
        let sql = "SELECT reply, expires FROM replies WHERE call = ? AND expires > ?";
        let applied = |row: &Row<'_>| {
            Ok(CallState::Applied {
                reply: json(row, 0)?,
                expires: time(row, 1)?,
            })
        };
        if let Some(applied) = self.query_one(sql, params![call, now()], applied)? {
            return Ok(applied);
        }

        let sql = "SELECT question, answer, answered_by, expires FROM questions WHERE call = ? AND expires > ?";
        Ok(self
            .query_one(sql, params![call, now()], waiting_or_answered)?
            .unwrap_or_default())
    }

    fn set_call_state(&self, call: &str, state: &CallState) -> Result<(), Error> {
        self.execute(
            "DELETE FROM questions WHERE call = ? OR expires <= ?",
            params![call, now()],
        )?;
        self.execute(
            "DELETE FROM replies WHERE call = ? OR expires <= ?",
            params![call, now()],
        )?;

        let (question, answered) = match state {
            CallState::Idle => return Ok(()),
            CallState::Applied { reply, expires } => {
                let sql = "INSERT INTO replies (call, expires, reply) VALUES (?, ?, ?)";
                return self.execute(sql, params![call, expires.as_millisecond(), Json(reply)]);
            }
            CallState::Waiting(question) => (&**question, None),
            CallState::Answered(answered) => (&answered.question, Some(answered)),
        };

        let expires = answered.map_or(question.expires, |answered| answered.expires);
        let answer = answered.map(|answered| Json(&answered.answer));
        let by = answered.map(|answered| &answered.by);
        self.execute(
            "INSERT INTO questions (id, call, caller, expires, question, answer, answered_by)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![
                question.id,
                call,
                question.caller,
                expires.as_millisecond(),
                Json(question),
                answer,
                by
            ],
        )
    }

    fn waiting_question(&self, id: &str) -> Result<Option<(Question, String)>, Error> {
        let sql =
            "SELECT question, call FROM questions WHERE id = ? AND answer IS NULL AND expires > ?";
        self.query_one(sql, params![id, now()], question_and_call)
    }

    fn waiting_questions(&self) -> Result<Vec<(Question, String)>, Error> {
        let sql = "SELECT question, call FROM questions WHERE answer IS NULL AND expires > ? ORDER BY rowid";
        self.query(sql, [now()], question_and_call)
    }

    fn questions_of(&self, caller: &str) -> Result<Vec<WaitingQuestion>, Error> {
        let sql = "SELECT call, size FROM questions INDEXED BY questions_by_caller
                   WHERE caller = ? AND expires > ? AND answered_by IS NULL ORDER BY rowid";
        self.query(sql, params![caller, now()], |row| {
            Ok(WaitingQuestion {
                call: row.get(0)?,
                bytes: row.get::<_, i64>(1)?.unsigned_abs(),
            })
        })
    }

    fn proposed_changes(&self, question: &str) -> Result<Option<ProposedChanges>, Error> {
        let sql = "SELECT reply, changes FROM proposals WHERE question = ?";
        self.query_one(sql, [question], |row| {
            Ok(ProposedChanges {
                reply: json(row, 0)?,
                changes: change_set(row, 1)?,
            })
        })
    }

    fn set_proposed_changes(
        &self,
        question: &str,
        proposed: &ProposedChanges,
    ) -> Result<(), Error> {
        self.execute(
            "INSERT OR REPLACE INTO proposals (question, reply, changes) VALUES (?, ?, ?)",
            params![
                question,
                Json(&proposed.reply),
                change_set_bytes(&proposed.changes)
            ],
        )?;

        self.execute(
            "UPDATE questions SET size = (
                 SELECT length(changes) + octet_length(reply) FROM proposals WHERE proposals.question = ?1
             ) WHERE id = ?1",
            [question],
        )
    }
}

fn waiting_or_answered(row: &Row<'_>) -> rusqlite::Result<CallState> {
    let question: Question = json(row, 0)?;
    let Some(Json(answer)) = row.get(1)? else {
        return Ok(CallState::Waiting(question.into()));
    };

    let answered = Answered {
        question,
        answer,
        by: row.get(2)?,
        expires: time(row, 3)?,
    };
    Ok(CallState::Answered(answered.into()))
}

fn question_and_call(row: &Row<'_>) -> rusqlite::Result<(Question, String)> {
    Ok((json(row, 0)?, row.get(1)?))
}
