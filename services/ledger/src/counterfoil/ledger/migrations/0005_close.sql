-- Each closing and reopening. Its trigger is the only thing that moves `books.closed_through`.
CREATE TABLE period_change (
    id             uuid PRIMARY KEY,
    number         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    recorded_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The last closed day after this change, and before it.
    closed_through date,
    was            date,
    action         text NOT NULL CHECK (action IN ('closed', 'reopened')),
    actor          text NOT NULL,
    reason         text CONSTRAINT reopened_for_a_reason
                   CHECK (action = 'closed' OR coalesce(reason, '') <> ''),
    fingerprint    bytea NOT NULL,
    CONSTRAINT moves_as_it_says CHECK (CASE action
        WHEN 'closed' THEN coalesce(closed_through, '-infinity') > coalesce(was, '-infinity')
        ELSE coalesce(closed_through, '-infinity') < coalesce(was, '-infinity') END)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON period_change
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE FUNCTION change_period() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('business day'));
    IF NEW.closed_through >= (SELECT min(day) FROM business_day WHERE finished_at IS NULL) THEN
        RAISE EXCEPTION '% has not finished', NEW.closed_through;
    END IF;
    UPDATE books SET closed_through = NEW.closed_through
    WHERE closed_through IS NOT DISTINCT FROM NEW.was;
    IF NOT FOUND THEN RAISE EXCEPTION 'the books were not closed through %', NEW.was; END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER change_period AFTER INSERT ON period_change
    FOR EACH ROW EXECUTE FUNCTION change_period();
CREATE TRIGGER by_trigger_only
    BEFORE UPDATE OF closed_through, region OR DELETE OR TRUNCATE ON books
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();

CREATE FUNCTION refuse_closed_period() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET jit = off AS $$
DECLARE
    closed date;
BEGIN
    -- The writer holds this already. It makes a closing wait for any other transaction too.
    PERFORM pg_advisory_xact_lock_shared(hashtext('business day'));
    IF current_setting('transaction_isolation') = 'read committed' THEN
        SELECT closed_through INTO closed FROM books;
    ELSE
        -- Its snapshot may be from before a closing, and then this fails to serialise.
        SELECT closed_through INTO closed FROM books FOR SHARE;
    END IF;
    IF closed IS NOT NULL THEN
        IF EXISTS (SELECT FROM added WHERE effective_date <= closed) THEN
            RAISE EXCEPTION 'a journal is dated in the period that is closed through %', closed;
        END IF;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER refuse_closed_period AFTER INSERT ON journal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_closed_period();

-- A manual journal. It is `approved` only until the writer has posted or refused it.
CREATE TABLE proposal (
    id             uuid PRIMARY KEY,
    number         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    proposed_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    proposed_by    text NOT NULL,
    fingerprint    bytea NOT NULL,
    reason         text NOT NULL,
    effective_date date,
    reverses       uuid,
    entries        jsonb NOT NULL,
    metadata       jsonb NOT NULL,
    status         text NOT NULL DEFAULT 'pending',
    decided_at     timestamptz,
    decided_by     text,
    note           text,
    refusal_code   text,
    refusal_detail text,
    CHECK (num_nulls(decided_at, decided_by) = CASE status WHEN 'pending' THEN 2 ELSE 0 END),
    CHECK (num_nulls(refusal_code, refusal_detail) = CASE status WHEN 'refused' THEN 0 ELSE 2 END),
    CONSTRAINT decided_by_another CHECK ((decided_by = proposed_by) = (status = 'withdrawn'))
);
CREATE INDEX ON proposal (status, number);
CREATE INDEX ON proposal (proposed_by, number);

CREATE FUNCTION guard_proposal() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    may_change text[] := CASE
        WHEN OLD.status = 'pending' AND NEW.status IN ('approved', 'rejected', 'withdrawn')
            THEN ARRAY['status', 'decided_at', 'decided_by', 'note']
        WHEN OLD.status = 'approved' AND NEW.status IN ('posted', 'refused')
            THEN ARRAY['status', 'refusal_code', 'refusal_detail']
    END;
BEGIN
    IF may_change IS NULL OR to_jsonb(OLD) - may_change <> to_jsonb(NEW) - may_change THEN
        RAISE EXCEPTION 'a proposal is decided once, and is never edited';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER guard_proposal BEFORE UPDATE ON proposal
    FOR EACH ROW EXECUTE FUNCTION guard_proposal();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON proposal
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- For the reserve report, which also needs the reserves that have ended.
CREATE INDEX ON accrual (account) WHERE is_reserve;
