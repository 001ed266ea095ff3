-- How each `counterfoil verify` ended. It is a note for operators, and no part of the books.
CREATE TABLE verification (
    began_at timestamptz PRIMARY KEY,
    ended_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    accounts bigint NOT NULL,
    journals bigint NOT NULL,
    faults   bigint NOT NULL
);
