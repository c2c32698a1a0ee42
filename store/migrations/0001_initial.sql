-- `history` is append-only: each row points to the event that added it, and an undo is an event too.
-- `derived` is rebuilt in the transaction that changes it. `live` and the views in `main` only read.
CREATE SCHEMA history;
CREATE SCHEMA derived;
CREATE SCHEMA live;

CREATE TABLE history.migrations (version INTEGER PRIMARY KEY, applied TIMESTAMP NOT NULL);

CREATE TABLE history.events (
    event INTEGER PRIMARY KEY,
    command INTEGER NOT NULL,  -- the first event of its transaction: these are undone together
    campaign VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,     -- revision, ingest, repeat, round, tuning, cancel, exclude, undo
    time TIMESTAMP NOT NULL,   -- UTC
    summary VARCHAR NOT NULL,
    reason VARCHAR,
    source VARCHAR,            -- NULL for a table with no name, which is a source of its own
    file VARCHAR,
    digest VARCHAR,
    details VARCHAR            -- JSON
);
CREATE TABLE history.undone (event INTEGER NOT NULL, target INTEGER PRIMARY KEY);
CREATE TABLE history.files (digest VARCHAR PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE history.revisions (event INTEGER PRIMARY KEY, text VARCHAR NOT NULL);
CREATE TABLE history.units (event INTEGER NOT NULL, name VARCHAR NOT NULL, unit VARCHAR NOT NULL);
CREATE TABLE history.rounds (event INTEGER PRIMARY KEY, round INTEGER NOT NULL, seed VARCHAR NOT NULL);

CREATE TABLE history.samples (
    event INTEGER NOT NULL,
    sample_id INTEGER PRIMARY KEY,
    sample VARCHAR NOT NULL,
    round INTEGER NOT NULL     -- 0 if it was not proposed
);

-- In the next five tables a sample's latest row holds.
CREATE TABLE history.states (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    state VARCHAR              -- failed, cancelled, withdrawn, or NULL to take one of them back
);
CREATE TABLE history.recipes (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    basis VARCHAR,             -- the one that its composition came in
    formula VARCHAR
);
CREATE TABLE history.amounts (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    analysed BOOLEAN NOT NULL, -- measured, not nominal
    element VARCHAR,           -- NULL takes an analysis back
    wt_pct DOUBLE,
    at_pct DOUBLE
);
CREATE TABLE history.settings (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    value DOUBLE,              -- with no choice either, the setting is blank again
    choice VARCHAR,
    unit VARCHAR NOT NULL
);
CREATE TABLE history.notes (event INTEGER NOT NULL, sample_id INTEGER NOT NULL, notes VARCHAR);

CREATE TABLE history.tests (
    event INTEGER NOT NULL,
    test_id INTEGER PRIMARY KEY,
    sample_id INTEGER NOT NULL,
    piece BOOLEAN NOT NULL     -- one row of a long table, which joins the others at its conditions
);
CREATE TABLE history.conditions (
    event INTEGER NOT NULL,
    test_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    value DOUBLE,
    choice VARCHAR,
    unit VARCHAR NOT NULL
);
CREATE TABLE history.readings (
    event INTEGER NOT NULL,
    reading_id INTEGER PRIMARY KEY,
    test_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    value DOUBLE NOT NULL,
    sd DOUBLE,
    bound TINYINT NOT NULL,    -- -1 for <value, 1 for >value
    unit VARCHAR NOT NULL,
    sheet VARCHAR,
    source_row INTEGER NOT NULL,
    copy_of INTEGER            -- an earlier reading, repeated beside a new one: it counts once
);
CREATE TABLE history.retirements (
    event INTEGER NOT NULL,
    reading_id INTEGER NOT NULL,
    fate VARCHAR NOT NULL      -- excluded, superseded (by a correction) or withdrawn (by its source)
);
-- The event's source gives a reading that another brought, or (`gives` false) gives one no longer.
CREATE TABLE history.citations (event INTEGER NOT NULL, reading_id INTEGER NOT NULL, gives BOOLEAN NOT NULL);

CREATE TABLE history.forecasts (
    event INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    pred DOUBLE,
    lo DOUBLE,
    hi DOUBLE,
    unit VARCHAR NOT NULL
);
CREATE TABLE history.advice (event INTEGER NOT NULL, sample_id INTEGER PRIMARY KEY, advice VARCHAR NOT NULL);

-- From a stored unit to the present one: scale * x + shift, or scale / x.
CREATE TABLE derived.conversions (
    campaign VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    stored VARCHAR NOT NULL,
    unit VARCHAR NOT NULL,
    scale DOUBLE NOT NULL,
    shift DOUBLE NOT NULL,
    reciprocal BOOLEAN NOT NULL
);

-- Rounded to 12 digits, so that 1173.15 K is 900 °C and not 900.0000000000001.
CREATE MACRO live.converted(x, scale, shift, reciprocal) AS CASE
    WHEN scale IS NULL THEN x
    ELSE printf('%.12g', CASE WHEN reciprocal THEN scale / x ELSE scale * x + shift END)::DOUBLE
END;

CREATE VIEW live.events AS
SELECT *, coalesce(source, 'table ' || event) AS origin
FROM history.events ANTI JOIN history.undone ON events.event = undone.target;

CREATE VIEW live.readings AS
SELECT e.campaign, r.event, r.reading_id, r.test_id, r.name,
    live.converted(r.value, c.scale, c.shift, c.reciprocal) AS value,
    live.converted(CASE WHEN c.reciprocal THEN r.value * r.value / r.sd ELSE r.sd END, c.scale, 0, c.reciprocal) AS sd,
    CASE WHEN c.reciprocal THEN -r.bound ELSE r.bound END AS bound,
    coalesce(c.unit, r.unit) AS unit, r.sheet, r.source_row, r.copy_of
FROM history.readings r JOIN live.events e USING (event)
LEFT JOIN derived.conversions c ON (c.campaign = e.campaign AND c.name = r.name AND c.stored = r.unit);

CREATE VIEW live.settings AS
SELECT e.campaign, s.event, s.sample_id, s.name,
    live.converted(s.value, c.scale, c.shift, c.reciprocal) AS value, s.choice, coalesce(c.unit, s.unit) AS unit
FROM history.settings s JOIN live.events e USING (event)
LEFT JOIN derived.conversions c ON (c.campaign = e.campaign AND c.name = s.name AND c.stored = s.unit);

CREATE VIEW live.conditions AS
SELECT e.campaign, s.event, s.test_id, s.name,
    live.converted(s.value, c.scale, c.shift, c.reciprocal) AS value, s.choice, coalesce(c.unit, s.unit) AS unit
FROM history.conditions s JOIN live.events e USING (event)
LEFT JOIN derived.conversions c ON (c.campaign = e.campaign AND c.name = s.name AND c.stored = s.unit);

CREATE VIEW live.forecasts AS
SELECT e.campaign, f.event, f.sample_id, f.name,
    live.converted(f.pred, c.scale, c.shift, c.reciprocal) AS pred,
    live.converted(CASE WHEN c.reciprocal THEN f.hi ELSE f.lo END, c.scale, c.shift, c.reciprocal) AS lo,
    live.converted(CASE WHEN c.reciprocal THEN f.lo ELSE f.hi END, c.scale, c.shift, c.reciprocal) AS hi,
    coalesce(c.unit, f.unit) AS unit
FROM history.forecasts f JOIN live.events e USING (event)
LEFT JOIN derived.conversions c ON (c.campaign = e.campaign AND c.name = f.name AND c.stored = f.unit);

CREATE VIEW live.fates AS
SELECT reading_id, arg_max(fate, event) AS fate
FROM history.retirements JOIN live.events USING (event) GROUP BY reading_id;

CREATE VIEW live.samples AS
SELECT e.campaign, s.sample_id, s.sample, s.round
FROM history.samples s JOIN live.events e USING (event)
ANTI JOIN (SELECT * FROM history.states JOIN live.events USING (event) WHERE state = 'withdrawn') USING (sample_id);

CREATE VIEW live.standing_readings AS
SELECT r.*, t.sample_id
FROM live.readings r JOIN history.tests t USING (test_id) ANTI JOIN live.fates USING (reading_id)
WHERE r.copy_of IS NULL OR r.copy_of IN (SELECT reading_id FROM live.fates);

CREATE VIEW samples AS
WITH marks AS (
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
    coalesce(
        marks.state,
        CASE WHEN s.sample_id IN (SELECT sample_id FROM live.standing_readings) THEN 'measured' ELSE 'pending' END
    ) AS state,
    formulas.formula, noted.notes
FROM live.samples s
LEFT JOIN marks USING (sample_id) LEFT JOIN formulas USING (sample_id) LEFT JOIN noted USING (sample_id)
ORDER BY s.sample_id;

CREATE VIEW compositions AS
WITH latest AS (
    SELECT a.* FROM history.amounts a JOIN live.events USING (event)
    QUALIFY a.event = max(a.event) OVER (PARTITION BY sample_id, analysed)
)
SELECT s.campaign, s.sample, element,
    coalesce(max(wt_pct) FILTER (NOT analysed), 0) AS wt_pct,
    coalesce(max(at_pct) FILTER (NOT analysed), 0) AS at_pct,
    max(wt_pct) FILTER (analysed) AS measured_wt_pct,
    max(at_pct) FILTER (analysed) AS measured_at_pct
FROM latest JOIN live.samples s USING (sample_id)
WHERE element IS NOT NULL
GROUP BY s.campaign, s.sample, s.sample_id, element
ORDER BY s.sample_id, element;

CREATE VIEW processing AS
WITH latest AS (
    SELECT * FROM live.settings QUALIFY event = max(event) OVER (PARTITION BY sample_id, name)
)
SELECT s.campaign, s.sample, name AS parameter, value, choice, nullif(unit, '') AS unit
FROM latest JOIN live.samples s USING (sample_id)
WHERE value IS NOT NULL OR choice IS NOT NULL
ORDER BY s.sample_id, name;

CREATE VIEW measurements AS
WITH tested AS (
    SELECT test_id, to_json(map_from_entries(
        list((name, coalesce(to_json(value), to_json(choice))) ORDER BY name)
    )) AS conditions
    FROM live.conditions GROUP BY test_id
)
SELECT s.campaign, s.sample, r.name AS property, r.value, r.sd,
    CASE r.bound WHEN -1 THEN '<' WHEN 1 THEN '>' END AS qualifier,
    nullif(r.unit, '') AS unit, coalesce(tested.conditions, '{}'::JSON) AS conditions,
    coalesce(e.file, e.origin) AS source_file, r.source_row, r.sheet AS source_sheet,
    e.origin AS source, r.test_id AS test, r.event
FROM live.standing_readings r JOIN live.samples s USING (sample_id) JOIN live.events e USING (event)
LEFT JOIN tested USING (test_id)
ORDER BY r.reading_id;

CREATE VIEW predictions AS
SELECT s.campaign, s.sample, s.round, f.name AS property, f.pred, f.lo, f.hi, nullif(f.unit, '') AS unit
FROM live.forecasts f JOIN live.samples s USING (sample_id)
ORDER BY s.sample_id, f.name;

CREATE VIEW retired_measurements AS
SELECT r.campaign, s.sample, r.name AS property, r.value, nullif(r.unit, '') AS unit,
    coalesce(brought.file, brought.origin) AS source_file, r.source_row, gone.fate, e.reason, gone.event
FROM history.retirements gone JOIN live.events e USING (event)
JOIN live.readings r USING (reading_id) JOIN live.events brought ON brought.event = r.event
JOIN history.tests t USING (test_id) JOIN history.samples s USING (sample_id)
WHERE r.copy_of IS NULL
ORDER BY gone.event, r.reading_id;

CREATE VIEW events AS
SELECT e.campaign, e.event, e.time, e.kind, e.source, e.summary, e.reason, u.event AS undone_by
FROM history.events e LEFT JOIN history.undone u ON u.target = e.event
ORDER BY e.event;

COMMENT ON VIEW samples IS 'One row a sample';
COMMENT ON COLUMN samples.campaign IS 'The campaign''s name';
COMMENT ON COLUMN samples.sample IS 'The sample''s id or name';
COMMENT ON COLUMN samples.round IS 'The round that proposed it; 0 if none did';
COMMENT ON COLUMN samples.state IS 'pending, measured, failed or cancelled';
COMMENT ON COLUMN samples.formula IS 'The nominal composition, as a formula';
COMMENT ON COLUMN samples.notes IS 'The cells that ingest did not use, as a JSON object';

COMMENT ON VIEW compositions IS 'One row an element of a sample';
COMMENT ON COLUMN compositions.campaign IS 'The campaign''s name';
COMMENT ON COLUMN compositions.sample IS 'The sample''s id or name';
COMMENT ON COLUMN compositions.element IS 'The element''s symbol';
COMMENT ON COLUMN compositions.wt_pct IS 'Nominal amount, wt%';
COMMENT ON COLUMN compositions.at_pct IS 'Nominal amount, at%';
COMMENT ON COLUMN compositions.measured_wt_pct IS 'Analysed amount, wt%';
COMMENT ON COLUMN compositions.measured_at_pct IS 'Analysed amount, at%';

COMMENT ON VIEW processing IS 'One row a process parameter of a sample';
COMMENT ON COLUMN processing.campaign IS 'The campaign''s name';
COMMENT ON COLUMN processing.sample IS 'The sample''s id or name';
COMMENT ON COLUMN processing.parameter IS 'The parameter''s name';
COMMENT ON COLUMN processing.value IS 'Its value, if it is a number';
COMMENT ON COLUMN processing.choice IS 'Its value, if it is a choice';
COMMENT ON COLUMN processing.unit IS 'The campaign''s unit for it';

COMMENT ON VIEW measurements IS 'One row a live reading';
COMMENT ON COLUMN measurements.campaign IS 'The campaign''s name';
COMMENT ON COLUMN measurements.sample IS 'The sample''s id or name';
COMMENT ON COLUMN measurements.property IS 'The property''s name';
COMMENT ON COLUMN measurements.value IS 'The reading, or its bound';
COMMENT ON COLUMN measurements.sd IS 'Its stated standard deviation';
COMMENT ON COLUMN measurements.qualifier IS '< or > for a bound';
COMMENT ON COLUMN measurements.unit IS 'The campaign''s unit for it';
COMMENT ON COLUMN measurements.conditions IS 'The test''s conditions, as a JSON object';
COMMENT ON COLUMN measurements.source_file IS 'The file that brought it';
COMMENT ON COLUMN measurements.source_row IS 'Its row in that file';
COMMENT ON COLUMN measurements.source_sheet IS 'Its sheet in that file';
COMMENT ON COLUMN measurements.source IS 'The file''s name, or what --source said';
COMMENT ON COLUMN measurements.test IS 'Shared by the readings of one test';
COMMENT ON COLUMN measurements.event IS 'The ingest that brought it';

COMMENT ON VIEW predictions IS 'One row a property of a proposed sample';
COMMENT ON COLUMN predictions.campaign IS 'The campaign''s name';
COMMENT ON COLUMN predictions.sample IS 'The sample''s id or name';
COMMENT ON COLUMN predictions.round IS 'The round that proposed it; 0 if none did';
COMMENT ON COLUMN predictions.property IS 'The property''s name';
COMMENT ON COLUMN predictions.pred IS 'The prediction when it was proposed';
COMMENT ON COLUMN predictions.lo IS 'Low end of the 90% interval';
COMMENT ON COLUMN predictions.hi IS 'High end of the 90% interval';
COMMENT ON COLUMN predictions.unit IS 'The campaign''s unit for it';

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

COMMENT ON VIEW events IS 'One row a change';
COMMENT ON COLUMN events.campaign IS 'The campaign''s name';
COMMENT ON COLUMN events.event IS 'Its number, in order';
COMMENT ON COLUMN events.time IS 'When it happened, in UTC';
COMMENT ON COLUMN events.kind IS 'revision, ingest, repeat, round, tuning, cancel, exclude or undo';
COMMENT ON COLUMN events.source IS 'The source of an ingest';
COMMENT ON COLUMN events.summary IS 'What it changed';
COMMENT ON COLUMN events.reason IS 'The reason that was given';
COMMENT ON COLUMN events.undone_by IS 'The undo that took it back';
