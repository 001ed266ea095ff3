-- For the audit trail. No journal or hold is in any of these.
CREATE INDEX ON account_change (recorded_at, id) WHERE cause = 'control';
CREATE INDEX ON proposal (proposed_at, id);
CREATE INDEX ON proposal (decided_at, id) WHERE decided_at IS NOT NULL;
CREATE INDEX ON period_change (recorded_at, id);
CREATE INDEX ON product_rate (set_at, id);
