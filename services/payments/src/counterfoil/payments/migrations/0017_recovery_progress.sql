-- The restores for which `recover` has brought every payment up to its events.
CREATE TABLE restore_caught_up (restore uuid PRIMARY KEY);

-- A notice that has met its announcement keeps its row, so that recovery can tell it from a lost one.
ALTER TABLE bank_early_notice ADD used boolean NOT NULL DEFAULT false;
