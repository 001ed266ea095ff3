-- A file is identified by its debtors' accounts and its message id, whoever sends it.
ALTER TABLE file
    DROP CONSTRAINT file_status_check,
    ADD CONSTRAINT file_status_check CHECK (status IN ('paying', 'done', 'refused', 'interrupted')),
    -- Digests of its payments that leave out what differs between a CSV and a pain.001.
    ADD dated_digest text,
    ADD undated_digest text,
    -- It was stored when identity went by sender, so its id and its marks include the sender.
    ADD legacy boolean NOT NULL DEFAULT true,
    -- Whether `file_debtor` has its accounts. A legacy file's are inside MessagePack, which SQL
    -- cannot read, so the service copies them out when it first needs them.
    ADD indexed boolean NOT NULL DEFAULT false,
    -- It came back from its events after a restore, and has not been sent again since.
    ADD recovered boolean NOT NULL DEFAULT false;
ALTER TABLE file ALTER legacy SET DEFAULT false, ALTER indexed SET DEFAULT true;

CREATE INDEX file_by_digest ON file (digest) WHERE status <> 'refused';
CREATE INDEX file_by_dated_digest ON file (dated_digest) WHERE status <> 'refused';
CREATE INDEX file_by_undated_digest ON file (undated_digest) WHERE status <> 'refused';
CREATE INDEX file_to_index ON file (coalesce(message_id, ''), turn)
    WHERE NOT indexed AND status <> 'refused';
CREATE INDEX file_interrupted ON file (turn) WHERE status = 'interrupted';

-- The accounts that each accepted file debits. Several legacy files may share an account and a
-- message id, so locks keep new ones apart, and not the key.
CREATE TABLE file_debtor (
    -- Empty for a file that has none.
    message_id text NOT NULL,
    account    text NOT NULL,
    file       uuid NOT NULL REFERENCES file,
    PRIMARY KEY (message_id, account, file)
);
CREATE INDEX ON file_debtor (file);

-- Files that a restore lost, whose payments came back although no event describes the file itself.
CREATE TABLE file_lost (
    id      uuid PRIMARY KEY,
    sender  text NOT NULL,
    -- One of the accounts that it debited.
    account text NOT NULL
);

-- The SHA-256 of the bytes that were read, against which the file is checked before it is filed.
ALTER TABLE file_claim ADD checksum text;
