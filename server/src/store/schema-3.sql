-- Version 3 of the job store: jobs that have rows, and the batch engine.

ALTER TABLE jobs ADD COLUMN engine TEXT NOT NULL DEFAULT 'gates';
-- On the batch engine, the batch key that was current when the job was queued.
ALTER TABLE jobs ADD COLUMN batch_key TEXT NOT NULL DEFAULT '';
-- The job takes as long as this many gates, which `done` counts too. Zero if it is older than this.
ALTER TABLE jobs ADD COLUMN gates BIGINT NOT NULL DEFAULT 0;

-- A job that has rows never has an owner. Each claim on it starts its next group instead, so it is
-- 'queued' while `claim` is below `groups_open`, and its `done` counts the groups that have ended.
ALTER TABLE jobs ADD COLUMN group_count BIGINT NOT NULL DEFAULT 0;
-- How many groups may start. The others wait for the results of these.
ALTER TABLE jobs ADD COLUMN groups_open BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN groups_done BIGINT NOT NULL DEFAULT 0;

-- From its start to its end, a group is a job of its own, which tenants do not see.
ALTER TABLE jobs ADD COLUMN parent TEXT;
ALTER TABLE jobs ADD COLUMN group_number BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;
CREATE INDEX groups_by_tenant ON jobs (tenant, parent) WHERE parent IS NOT NULL;

-- With `expires` second, SQLite took this index to find a holder's blobs, and read all the tenant's.
DROP INDEX blobs_by_size;
CREATE INDEX blobs_by_size ON blobs (tenant, size, expires);

-- The batch key that new jobs under the key take.
ALTER TABLE keys ADD COLUMN batch_key TEXT NOT NULL DEFAULT '';

-- A batch key stays for as long as its key or an unfinished job names it.
CREATE TABLE batch_keys (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    key_id TEXT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
