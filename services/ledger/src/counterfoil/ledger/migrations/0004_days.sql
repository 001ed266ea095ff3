-- A row for each business day that has begun. It is finished once its interest has been posted.
CREATE TABLE business_day (
    day           date PRIMARY KEY,
    started_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at   timestamptz,
    -- In millionths. It is kept, so that a new setting does not change the past.
    reserve_ratio integer NOT NULL
);

-- In the sandbox, how far ahead of the calendar each request has moved the business day.
CREATE TABLE clock_move (
    id     uuid PRIMARY KEY,
    day    date NOT NULL,
    ahead  integer NOT NULL,
    actor  text NOT NULL,
    moved_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- A cache: debits less credits by effective date, of the journals up to `folded.through`.
-- A heading's position at the end of a day is the sum up to that day. See days/totals.py.
CREATE TABLE day_total (
    heading  text COLLATE "C",
    day      date,
    currency text COLLATE "C" NOT NULL,
    net      numeric NOT NULL,
    PRIMARY KEY (heading, day)
);
CREATE TABLE folded (
    through  bigint NOT NULL,
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
INSERT INTO folded VALUES (0);

CREATE TABLE product (
    code       text COLLATE "C" PRIMARY KEY,
    kind       text NOT NULL CHECK (kind IN ('deposit', 'loan', 'reserve')),
    cycle      text NOT NULL CHECK (cycle IN ('daily', 'monthly', 'annual')),
    day_count  text NOT NULL CHECK (day_count IN ('actual/365', 'actual/360'))
);

-- The first is made with its product, under the product's id. Of two from one day, the later holds.
CREATE TABLE product_rate (
    id          uuid PRIMARY KEY,
    number      bigint GENERATED ALWAYS AS IDENTITY,
    set_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    starts      date NOT NULL,
    product     text COLLATE "C" NOT NULL REFERENCES product,
    annual_rate text NOT NULL,
    actor       text NOT NULL,
    fingerprint bytea NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON product
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON product_rate
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- An account that earns or pays interest. Every row is updated each day, on its own page.
CREATE TABLE accrual (
    -- Its entries up to this version are in `balance` or in `accrual_ahead`.
    seen     bigint NOT NULL DEFAULT 0,
    account  integer PRIMARY KEY,
    -- The first day that it earns for, and the last that has been accrued.
    since    date NOT NULL,
    day      date NOT NULL,
    is_reserve boolean NOT NULL,
    -- Its account has been seen closed, and it accrues no more.
    ended    boolean NOT NULL DEFAULT false,
    product  text COLLATE "C" NOT NULL,
    currency text COLLATE "C" NOT NULL,
    -- The closing balance of the day after `day`, so far, with all interest that has fallen due.
    balance  numeric NOT NULL DEFAULT 0,
    -- In minor units.
    posted   numeric NOT NULL DEFAULT 0,
    -- Not yet due, in parts of a minor unit: see interest/rules.py.
    accrued  numeric NOT NULL DEFAULT 0
) WITH (fillfactor = 45);
CREATE UNIQUE INDEX one_reserve_a_currency ON accrual (currency) WHERE is_reserve AND NOT ended;

-- Entries whose effective date its accrual has not come to.
CREATE TABLE accrual_ahead (
    day     date NOT NULL,
    account integer NOT NULL,
    net     numeric NOT NULL
);
CREATE INDEX ON accrual_ahead (day, account);

-- Interest that has been decided and awaits its journal, whose id follows from this row.
CREATE TABLE interest_due (
    number  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account integer NOT NULL,
    day     date NOT NULL,
    kind    text NOT NULL CHECK (kind IN ('interest', 'interest_adjustment')),
    amount  numeric NOT NULL CHECK (amount <> 0)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

-- What is accrued on a date is the sum, up to it, of `earned` and `restated` less `posted`.
CREATE TABLE interest_day (
    day      date,
    product  text COLLATE "C",
    currency text COLLATE "C",
    -- For this day, and for earlier days by what was backdated. In parts of a minor unit.
    earned   numeric NOT NULL DEFAULT 0,
    restated numeric NOT NULL DEFAULT 0,
    -- In minor units.
    posted   numeric NOT NULL DEFAULT 0,
    PRIMARY KEY (day, product, currency)
);
