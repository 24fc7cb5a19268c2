-- Version 1 of the job store, for SQLite and PostgreSQL alike.
-- Times are milliseconds since 1970 on the database's clock, which the view `clock` reads.

CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    created BIGINT NOT NULL,
    revoked BIGINT
);

-- A row is written before its object, and deleted after it. While `expires` is null the blob
-- belongs to its holder; otherwise it is being written, or waits to be swept.
CREATE TABLE blobs (
    name TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    size BIGINT NOT NULL,
    holder TEXT NOT NULL,
    role TEXT NOT NULL,
    place BIGINT NOT NULL,
    expires BIGINT
);
CREATE INDEX blobs_by_holder ON blobs (tenant, holder, role, place);
CREATE INDEX blobs_by_size ON blobs (tenant, expires, size);
CREATE INDEX blobs_by_expiry ON blobs (expires) WHERE expires IS NOT NULL;

CREATE TABLE keys (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    info TEXT NOT NULL,
    size BIGINT NOT NULL,
    created BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    request_id TEXT,
    fingerprint TEXT NOT NULL,
    key_id TEXT NOT NULL,
    summary TEXT NOT NULL,
    size_class BIGINT NOT NULL,
    quorum BIGINT NOT NULL,
    arithmetic TEXT NOT NULL,
    state TEXT NOT NULL,
    owner TEXT,
    done BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    created BIGINT NOT NULL,
    ended BIGINT,
    UNIQUE (tenant, request_id)
);
CREATE INDEX jobs_by_tenant ON jobs (tenant, id);
CREATE INDEX jobs_by_turn ON jobs (state, tenant, size_class, id);
CREATE INDEX jobs_by_end ON jobs (ended) WHERE ended IS NOT NULL;

-- Apart from `jobs`, which is read and written far more often.
CREATE TABLE specs (
    job TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    spec TEXT NOT NULL
);

-- The earlier jobs whose results an unfinished job takes as parts.
CREATE TABLE sources (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    source TEXT NOT NULL,
    PRIMARY KEY (job, source)
);

-- A coordinator owns its jobs until its lease ends.
CREATE TABLE coordinators (
    id TEXT PRIMARY KEY,
    lease_end BIGINT NOT NULL,
    workers TEXT NOT NULL
);
