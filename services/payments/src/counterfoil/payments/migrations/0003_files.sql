-- A payment file. The id of one that was not refused follows from its sender and message id.
CREATE TABLE file (
    id            uuid PRIMARY KEY,
    -- Files are paid in this order.
    turn          bigint GENERATED ALWAYS AS IDENTITY,
    received_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    ended_at      timestamptz,
    status        text NOT NULL CHECK (status IN ('paying', 'done', 'refused')),
    sender        text NOT NULL,
    door          text NOT NULL CHECK (door IN ('upload', 'sftp')),
    name          text,
    format        text NOT NULL,
    message_id    text,
    -- Of its payments, so the same however the file was saved.
    digest        text NOT NULL,
    rail          text NOT NULL,
    lines         integer NOT NULL,
    totals        jsonb NOT NULL,
    problems      jsonb NOT NULL,
    problem_count integer NOT NULL,
    traceparent   text NOT NULL,
    erased        boolean NOT NULL DEFAULT false
);
CREATE INDEX file_by_time ON file (received_at, id);
CREATE INDEX file_paying ON file (turn) WHERE status = 'paying';
CREATE INDEX file_to_erase ON file (received_at) WHERE NOT erased;

-- Up to a thousand consecutive lines. A row for each line would cost as much as its payment.
CREATE TABLE file_chunk (
    file      uuid NOT NULL REFERENCES file,
    first     integer NOT NULL,
    size      integer NOT NULL,
    -- MessagePack. `names` has all that is personal, and is erased after its retention.
    lines     bytea NOT NULL,
    names     bytea,
    -- Set when its payments have been begun: each line's id, whether it waits for a later day, and
    -- why any line made no payment.
    begun_at  timestamptz,
    payments  uuid[],
    scheduled boolean[],
    refusals  jsonb,
    -- The span of its payments' `created_at`, by which an index finds those with some status.
    made_from timestamptz,
    made_to   timestamptz,
    -- The last of them to go to the ledger, until the ledger has answered it.
    in_flight uuid,
    -- Counted from the payments, again at `count_at` while any is unfinished.
    count_at  timestamptz,
    awaited   integer NOT NULL,
    completed integer NOT NULL DEFAULT 0,
    failed    integer NOT NULL DEFAULT 0,
    attention integer NOT NULL DEFAULT 0,
    PRIMARY KEY (file, first)
);
-- Compressing these would take longer than reading the file.
ALTER TABLE file_chunk
    ALTER lines SET STORAGE EXTERNAL, ALTER names SET STORAGE EXTERNAL,
    ALTER payments SET STORAGE EXTERNAL;
CREATE INDEX file_chunk_to_count ON file_chunk (count_at) WHERE count_at IS NOT NULL;

-- A digest of each line of the files that have no message id, and the file that had it.
-- They are kept for good: without its marks, a corrected copy of an old list would pay again.
CREATE TABLE file_mark (
    mark bytea PRIMARY KEY,
    file uuid NOT NULL
);

-- Which file lies under a name in a sender's `working` folder. The id follows from the two.
CREATE TABLE file_claim (
    id   uuid PRIMARY KEY,
    file uuid NOT NULL REFERENCES file
);
