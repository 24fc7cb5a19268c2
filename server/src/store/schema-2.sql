-- Version 2 of the job store: fenced claims, checkpoints that name their circuit, and an identity.

-- Counts the job's claims. A write for a running job names the number that it was claimed under.
ALTER TABLE jobs ADD COLUMN claim BIGINT NOT NULL DEFAULT 0;
-- A queued job that could not start is not claimed again before this time.
ALTER TABLE jobs ADD COLUMN not_before BIGINT NOT NULL DEFAULT 0;
-- 1 if the caller named no arithmetic version, so that `arithmetic` is only its checkpoint's.
ALTER TABLE jobs ADD COLUMN any_arithmetic BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET any_arithmetic = 1 WHERE arithmetic = '' AND ended IS NULL;
-- The fingerprint of the circuit whose state the job's checkpoint holds.
ALTER TABLE jobs ADD COLUMN circuit TEXT NOT NULL DEFAULT '';
-- The bytes that the job's result will take. They count against its tenant until it ends.
ALTER TABLE jobs ADD COLUMN reserved BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_reservation ON jobs (tenant, reserved, ended) WHERE ended IS NULL;

CREATE INDEX sources_by_source ON sources (source);

-- One row. The blob store holds the same id in its object `identity`, once `written` is 1.
CREATE TABLE store_identity (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
    id TEXT NOT NULL,
    written BIGINT NOT NULL
);

-- Workers that were outvoted on a checked job, and get no more tasks.
CREATE TABLE set_aside (
    worker TEXT PRIMARY KEY,
    job TEXT NOT NULL
);

-- No blob is swept while a backup's lease runs.
CREATE TABLE backups (
    id TEXT PRIMARY KEY,
    lease_end BIGINT NOT NULL
);
