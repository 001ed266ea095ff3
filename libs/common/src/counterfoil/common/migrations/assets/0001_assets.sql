CREATE TABLE asset (
    code          text COLLATE "C" PRIMARY KEY,
    decimals      smallint NOT NULL CHECK (decimals BETWEEN 0 AND 18),
    -- NULL for the currencies of ISO 4217.
    actor         text,
    registered_at timestamptz NOT NULL DEFAULT now()
);

-- Plain numeric, because numeric(78, 0) would round a fraction instead of refusing it.
CREATE DOMAIN minor_units AS numeric CHECK (scale(VALUE) = 0 AND VALUE > -1e78 AND VALUE < 1e78);
