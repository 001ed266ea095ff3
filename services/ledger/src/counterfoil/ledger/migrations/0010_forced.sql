-- A forced journal books money that has already moved outside, and took an account under its floor.
ALTER TABLE journal ADD COLUMN forced boolean NOT NULL DEFAULT false;
-- No stored journal is forced, so NOT VALID only saves a scan of the table.
ALTER TABLE journal ADD CONSTRAINT only_payments_forces
    CHECK (NOT forced OR owner IS NOT DISTINCT FROM 'payments') NOT VALID;
