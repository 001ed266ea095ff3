-- The numbers of accounts and loans that others have opened in the ledger, as far as its events
-- have told. See accounts/numbers.py.
CREATE TABLE taken_number (number integer PRIMARY KEY);
