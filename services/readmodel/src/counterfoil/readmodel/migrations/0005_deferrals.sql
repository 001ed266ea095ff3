-- What an account had posted that was dated in the future, at a version and on a business day.
-- A row whose version is behind its account's balance no longer applies. See projections/deferrals.py.
CREATE TABLE deferral (
    generation integer,
    code       text COLLATE "C",
    version    bigint NOT NULL,
    day        date NOT NULL,
    amount     numeric NOT NULL,
    PRIMARY KEY (generation, code)
);
