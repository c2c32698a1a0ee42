-- Heats, measurement requests, renamed and merged samples, and the state `unmeasured`.
-- No view is added to `main`: its name could be that of an existing campaign.

-- A sample's latest row applies.
CREATE TABLE history.heats (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    heat VARCHAR NOT NULL,
    inferred BOOLEAN NOT NULL   -- from equal compositions; otherwise stated by a table or a proposal
);
-- The latest row of a sample and property applies.
CREATE TABLE history.requests (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    requested BOOLEAN NOT NULL  -- false cancels the request
);
CREATE TABLE history.names (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    is_alias BOOLEAN NOT NULL   -- an additional name for ingest; otherwise it replaces the sample's name
);
-- The tests of a merged sample are reassigned. A test's latest row applies.
CREATE TABLE history.reassignments (event INTEGER NOT NULL, test_id INTEGER NOT NULL, sample_id INTEGER NOT NULL);

CREATE TABLE derived.costs (
    campaign VARCHAR NOT NULL,
    round INTEGER NOT NULL,
    heats INTEGER NOT NULL,
    spent DOUBLE NOT NULL,
    committed DOUBLE NOT NULL,
    total_spent DOUBLE NOT NULL
);
CREATE TABLE derived.progress (
    campaign VARCHAR NOT NULL,
    round INTEGER NOT NULL,
    total_spent DOUBLE NOT NULL,
    property VARCHAR NOT NULL,
    best DOUBLE
);
CREATE TABLE derived.requests (
    campaign VARCHAR NOT NULL,
    round INTEGER NOT NULL,
    sample VARCHAR NOT NULL,
    heat VARCHAR NOT NULL,
    property VARCHAR NOT NULL,
    cost DOUBLE NOT NULL
);

CREATE VIEW live.names AS
SELECT s.event, s.sample_id, coalesce(renamed.sample, s.sample) AS sample, s.round
FROM history.samples s LEFT JOIN (
    SELECT sample_id, arg_max(sample, event) AS sample
    FROM history.names JOIN live.events USING (event) WHERE NOT is_alias GROUP BY sample_id
) renamed USING (sample_id);

CREATE VIEW live.tests AS
SELECT t.event, t.test_id, coalesce(reassigned.sample_id, t.sample_id) AS sample_id, t.piece
FROM history.tests t LEFT JOIN (
    SELECT test_id, arg_max(sample_id, event) AS sample_id
    FROM history.reassignments JOIN live.events USING (event) GROUP BY test_id
) reassigned USING (test_id);

CREATE OR REPLACE VIEW live.samples AS
SELECT e.campaign, s.sample_id, s.sample, s.round
FROM live.names s JOIN live.events e USING (event)
ANTI JOIN (SELECT * FROM history.states JOIN live.events USING (event) WHERE state = 'withdrawn') USING (sample_id);

CREATE OR REPLACE VIEW live.standing_readings AS
SELECT r.*, t.sample_id
FROM live.readings r JOIN live.tests t USING (test_id) ANTI JOIN live.fates USING (reading_id)
WHERE r.copy_of IS NULL OR r.copy_of IN (SELECT reading_id FROM live.fates);

-- Must agree with `History.sample_states`. history.states may now also hold 'pending'.
CREATE OR REPLACE VIEW samples AS
WITH stated AS (
    SELECT sample_id, last(state ORDER BY event) AS state
    FROM history.states JOIN live.events USING (event) GROUP BY sample_id
), formulas AS (
    SELECT sample_id, last(formula ORDER BY event) AS formula
    FROM history.recipes JOIN live.events USING (event) GROUP BY sample_id
), noted AS (
    SELECT sample_id, last(notes ORDER BY event) AS notes
    FROM history.notes JOIN live.events USING (event) GROUP BY sample_id
)
SELECT s.campaign, s.sample, s.round,
    CASE
        WHEN stated.state IN ('failed', 'cancelled') THEN stated.state
        WHEN s.sample_id IN (SELECT sample_id FROM live.standing_readings) THEN 'measured'
        WHEN s.round > 0 OR stated.state = 'pending' THEN 'pending'
        ELSE 'unmeasured'
    END AS state,
    formulas.formula, noted.notes
FROM live.samples s
LEFT JOIN stated USING (sample_id) LEFT JOIN formulas USING (sample_id) LEFT JOIN noted USING (sample_id)
ORDER BY s.sample_id;

CREATE OR REPLACE VIEW retired_measurements AS
SELECT r.campaign, s.sample, r.name AS property, r.value, nullif(r.unit, '') AS unit,
    coalesce(ingested.file, ingested.origin) AS source_file, r.source_row, retired.fate, e.reason, retired.event
FROM history.retirements retired JOIN live.events e USING (event)
JOIN live.readings r USING (reading_id) JOIN live.events ingested ON ingested.event = r.event
JOIN live.tests t USING (test_id) JOIN live.names s USING (sample_id)
WHERE r.copy_of IS NULL
ORDER BY retired.event, r.reading_id;

-- Replacing a view drops its comments.
COMMENT ON VIEW samples IS 'One row a sample';
COMMENT ON COLUMN samples.campaign IS 'The campaign''s name';
COMMENT ON COLUMN samples.sample IS 'The sample''s id or name';
COMMENT ON COLUMN samples.round IS 'The round that proposed it; 0 if none did';
COMMENT ON COLUMN samples.state IS 'pending, measured, failed, cancelled or unmeasured';
COMMENT ON COLUMN samples.formula IS 'The nominal composition, as a formula';
COMMENT ON COLUMN samples.notes IS 'The cells that ingest did not use, as a JSON object';
COMMENT ON VIEW retired_measurements IS 'One row a reading that counts no more';
COMMENT ON COLUMN retired_measurements.campaign IS 'The campaign''s name';
COMMENT ON COLUMN retired_measurements.sample IS 'The sample''s id or name';
COMMENT ON COLUMN retired_measurements.property IS 'The property''s name';
COMMENT ON COLUMN retired_measurements.value IS 'The reading';
COMMENT ON COLUMN retired_measurements.unit IS 'The campaign''s unit for it';
COMMENT ON COLUMN retired_measurements.source_file IS 'The file that brought it';
COMMENT ON COLUMN retired_measurements.source_row IS 'Its row in that file';
COMMENT ON COLUMN retired_measurements.fate IS 'excluded, superseded or withdrawn';
COMMENT ON COLUMN retired_measurements.reason IS 'The reason that was given';
COMMENT ON COLUMN retired_measurements.event IS 'The event that retired it';
