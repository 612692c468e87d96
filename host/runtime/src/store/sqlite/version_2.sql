-- A question about a changed plugin names the grants that it showed, so each grant has an id.
ALTER TABLE grants ADD COLUMN id TEXT NOT NULL DEFAULT '';
UPDATE grants SET id = lower(hex(randomblob(6)));
CREATE UNIQUE INDEX grants_by_id ON grants (id);

-- Such a question in version 1 has only the capabilities that it showed.
UPDATE questions SET question = json_set(question, '$.topic.changed.grant_ids', json((
    SELECT json_group_array(grants.id) FROM grants
    WHERE grants.plugin = questions.question ->> 'plugin' AND grants.capability ->> '$' IN (
        SELECT value FROM json_each(questions.question, '$.topic.changed.inherits')
    )
))) WHERE json_valid(question) AND question ->> '$.topic.changed' IS NOT NULL;

-- The limits on questions count for each caller.
ALTER TABLE questions ADD COLUMN caller TEXT NOT NULL DEFAULT '';
ALTER TABLE questions ADD COLUMN size INTEGER NOT NULL DEFAULT 0; -- of its row in `proposals`
UPDATE questions SET caller = coalesce(question ->> 'caller', ''), size = coalesce((
    SELECT length(changes) + octet_length(reply) FROM proposals WHERE proposals.question = questions.id
), 0) WHERE json_valid(question);

DROP INDEX questions_answered;
CREATE INDEX questions_by_expiry ON questions (expires);
-- This has every column that the limits need, so that checking them reads no question.
CREATE INDEX questions_by_caller ON questions (caller, expires, answered_by, size, call)
