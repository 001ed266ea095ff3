-- A process keeps the rates in memory, and reads the newest row to learn whether they have changed.
CREATE INDEX term_newest_rate ON term (number) WHERE starts_with(name, 'rate ');
