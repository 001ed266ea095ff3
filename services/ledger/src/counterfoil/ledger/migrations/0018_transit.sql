-- A cache: the payouts and refunds with money in transit, by each account that they debited. It
-- covers each in-transit account up to its version in `transit_watermark`. See operations/transit.py.
CREATE TABLE transit_payment (
    account   integer,
    operation uuid,
    PRIMARY KEY (account, operation)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX ON transit_payment (operation);

CREATE TABLE transit_watermark (
    account integer PRIMARY KEY,
    version bigint NOT NULL
);

-- Makes the cache again. Nothing may write to the books meanwhile.
CREATE FUNCTION rebuild_transit() RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM transit_payment;
    DELETE FROM transit_watermark;
    INSERT INTO transit_watermark
    SELECT a.id, p.version FROM account a JOIN position p ON p.account = a.id
    WHERE starts_with(a.code, 'liability.in_transit.');
    INSERT INTO transit_payment
    SELECT DISTINCT debit.account, taken.operation_id
    FROM journal taken JOIN entry debit ON debit.journal = taken.number
    WHERE debit.debit AND taken.owner = 'payments' AND taken.kind IN ('payout', 'refund')
      AND taken.operation_id IN (
          SELECT j.operation_id
          FROM transit_watermark t JOIN entry e USING (account) JOIN journal j ON j.number = e.journal
          WHERE j.owner = 'payments'
          GROUP BY j.operation_id, e.account
          HAVING sum(CASE WHEN e.debit THEN -e.amount ELSE e.amount END) <> 0
      );
END;

SELECT rebuild_transit();
